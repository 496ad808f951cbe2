"""A seeded state machine mixes every writing command, and a naive model says what each must do."""

import dataclasses
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from msgspec.structs import asdict, replace

from ledger import Ledger
from ledger.errors import Quarantined, Refused
from ledger.model.feeds.feed import Keys
from ledger.model.feeds.toml import load_feed
from tests.support.effort import EFFORT, SEED
from tests.support.model import identified, key_of, unmatched_keys
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, hash_of, manifested, plain_file, to_csv

# Few awards and few values, so that reversions and ties happen.
CONTENT = st.tuples(
    st.sampled_from(["1.00", "1", "-2.50", "", "1e3"]), st.sampled_from(["S", "T", ""]), st.sampled_from(["", "x"])
)
OWN_ROWS = st.dictionaries(st.sampled_from("ABC"), CONTENT, max_size=3).map(
    lambda rows: [award(key, *rows[key]) for key in rows]
)
# Only for a list that keeps unmatched rows. They have details, since a row with only an amount seems a total.
EXTRA_ROWS = st.lists(
    st.builds(
        award,
        st.sampled_from(["A", "B", "", "?"]),
        st.sampled_from(["1", "7"]),
        st.sampled_from("ST"),
        st.sampled_from("xy"),
        is_extra=st.just(True),
    ),
    max_size=3,
)
ROWS = st.builds(list.__add__, OWN_ROWS, EXTRA_ROWS)
LACKING = st.sampled_from([(), (), ("note",), ("supplier",), ("amount", "note")])  # where there is no manifest
PICK = st.integers(0, 99)
OFTEN = st.sampled_from([True, True, False])


def day(number):
    return f"2026-03-{number + 1:02d}"


def lacking_keys(old, new):
    """The keys of the own awards among some rows that no other row has."""
    return {row["id"] for row in old if key_of(row["id"]) == row["id"]} - {key_of(row["id"]) for row in new}


class Row(dict):
    unhashed = ()  # the columns that were bookkeeping when its release was last read


class Published(NamedTuple):
    edition: str
    path: Path
    rows: list
    header: frozenset
    unhashed: frozenset = frozenset()


@dataclass
class Known:
    """What the ledger should know after a checkpoint."""

    version: int = 1
    ledger_hashes: bool = False
    supplier_column: str = "supplier"
    says: str | None = None  # the feed's `releases`
    bookkeeping: tuple = ()
    placeholders: tuple | None = None  # None unless the feed keeps unmatched rows
    releases: dict = field(default_factory=dict)  # by edition
    gaps: dict = field(default_factory=dict)  # before: (after, skipped)

    @property
    def history(self):
        return {edition: self.rows_of(release) for edition, release in self.releases.items()}

    def rows_of(self, release):
        if self.placeholders is None:
            return release.rows
        return [*map(Row, identified(release.rows, self.bookkeeping, self.placeholders))]

    @property
    def is_snapshot(self):
        return self.says == "snapshot"

    @property
    def kind(self):
        return {
            name: getattr(self, name) for name in ("supplier_column", "is_snapshot", "ledger_hashes", "bookkeeping")
        }

    @property
    def feed(self):
        feed = load_feed(PLAIN if self.ledger_hashes else MANIFESTED)
        return replace(
            feed,
            releases=self.says,
            keys=Keys() if self.placeholders is None else Keys(repeated="keep", placeholders=self.placeholders),
            columns=replace(feed.columns, supplier_id=self.supplier_column),
            values=replace(feed.values, bookkeeping=self.bookkeeping, hash_recipe=2),
        )

    def copy(self, **changes):
        return dataclasses.replace(self, releases={**self.releases}, gaps={**self.gaps}, **changes)

    @property
    def settings(self):
        return {name: getattr(self, name) for name in ("supplier_column", "says", "bookkeeping", "placeholders")}

    def read(self, release):
        rows = [*map(Row, release.rows)]
        for row in rows:
            row.unhashed = self.bookkeeping
        return release._replace(rows=rows, unhashed=release.header & {*self.bookkeeping})

    def take(self, release, known):
        """Put in a release that was read under the feed of `known`. It is read again only where it must be."""
        has_repeats = [row["id"] for row in known.rows_of(release)] != [row["id"] for row in release.rows]
        is_stale = (
            release.unhashed - {*self.bookkeeping}
            or self.placeholders != known.placeholders
            or (has_repeats and self.bookkeeping != known.bookkeeping)
        )
        self.releases[release.edition] = self.read(release) if is_stale else release

    def is_update(self, old, new):
        if not self.ledger_hashes:
            return hash_of(old) != hash_of(new)
        names = (old.keys() & new.keys()) - {*self.bookkeeping, *old.unhashed, *new.unhashed}
        return any(old[name].removesuffix(".00") != new[name].removesuffix(".00") for name in names)


UNMATCHED = {"FEEDS": ("plain",), "RELEASES": ("snapshot",), "PLACEHOLDERS": (("?",), ())}


class Machine(RuleBasedStateMachine):
    FEEDS = ("manifested", "plain")
    RELEASES = (None, "snapshot")  # what the feed may say; it starts with the first
    PLACEHOLDERS = (None,)  # likewise. For unmatched rows, use UNMATCHED

    def __init__(self):
        super().__init__()
        self.folder = Path(mkdtemp())
        self.publisher = Publisher(self.folder / "published")
        self.published = []  # reissues too
        self.days = 0
        self.checkpoints = []
        self.lasting = []  # (checkpoint, edition, release, gap): what a restore keeps
        self.accepted = {}  # by path
        self.failures = set()  # (edition, path, cause)
        self.in_quarantine = set()  # (edition, path), as is the next
        self.settled = set()
        self.set_aside = set()
        self.undone = {}  # the checkpoint of each undo, and of the revision that it undid

    def check_revision(self, before, after, outcomes):
        """For a machine that also reads, as is the next."""

    def check_checkpoint(self, ledger, checkpoint, known):
        pass

    @property
    def now(self):
        return self.checkpoints[-1]

    @initialize(pick=PICK, first=ROWS, second=ROWS, lacking=LACKING)
    def start(self, pick, first, second, lacking):
        self.checkpoints = [Known(ledger_hashes=self.FEEDS[pick % len(self.FEEDS)] == "plain", says=self.RELEASES[0])]
        self.now.placeholders = self.PLACEHOLDERS[0]
        self.ledger = Ledger.init(self.folder / "ledger", self.now.feed)
        self.publish_and_append(first, (), False, True)
        self.publish_and_append(second, lacking, False, True)

    @rule(rows=ROWS, lacking=LACKING)
    def miss_a_day(self, rows, lacking):
        self.publish(rows, lacking)

    @rule(rows=ROWS, lacking=LACKING, accept_gap=st.booleans(), waive=OFTEN)
    def publish_and_append(self, rows, lacking, accept_gap, waive):
        self.load("append", self.publish(rows, lacking), waive, accept_gap)

    @rule(pick=PICK, rows=ROWS, lacking=LACKING, label=st.sampled_from([None, None, "new", "updated"]), waive=OFTEN)
    def reissue_and_replace(self, pick, rows, lacking, label, waive):
        edition, reissuer = day(pick % self.days), Publisher(self.folder / f"reissue-{len(self.published)}")
        for earlier in sorted(each for each in self.now.history if each < edition and not self.now.ledger_hashes):
            self.label(reissuer, self.now.history[earlier])
        rows = [row | {"label": label} for row in rows] if label else rows
        self.load("replace", self.write(reissuer, edition, rows, lacking), waive)

    @rule(pick=PICK, verb=st.sampled_from(["append", "replace", "backfill"]), accept_gap=st.booleans(), waive=OFTEN)
    def load_any_release(self, pick, verb, accept_gap, waive):
        self.load(verb, self.published[pick % len(self.published)], waive, accept_gap)

    @precondition(lambda self: any(each.edition not in self.now.releases for each in self.published))
    @rule(pick=PICK, accept_gap=st.booleans(), closes_gap=st.booleans(), waive=OFTEN)
    def backfill(self, pick, accept_gap, closes_gap, waive):
        lacking = [each for each in self.published if each.edition not in self.now.releases]
        self.load("backfill", lacking[pick % len(lacking)], waive, accept_gap, closes_gap)

    @rule(pick=PICK)
    def withdraw(self, pick):
        edition, after = day(pick % self.days), self.now.copy()
        held = {folder for each, folder in self.in_quarantine if each == edition}
        if edition not in after.releases and not held:
            if edition in self.set_aside:
                return self.expect(None, self.ledger.withdraw(edition, reason="a test"))
            with pytest.raises(Refused):
                self.ledger.withdraw(edition, reason="a test")
            return None
        if not after.releases.pop(edition, None):
            after.gaps[edition] = (self.previous(edition), True)
            self.lasting.append((len(self.checkpoints), edition, None, after.gaps[edition]))
        self.set_aside.add(edition)
        self.resolve(edition)
        return self.expect(after, self.ledger.withdraw(edition, reason="a test"))

    @precondition(lambda self: len(self.now.releases) > 1)
    @rule(pick=PICK, supplier=st.sampled_from("UV"), verb=st.sampled_from(["withdraw", "replace"]))
    def revise_two_editions(self, pick, supplier, verb):
        editions, after = sorted(self.now.releases), self.now.copy()
        editions = editions[pick % (len(editions) - 1) :][:2]
        if verb == "withdraw":
            after.releases = {each: release for each, release in after.releases.items() if each not in editions}
            self.set_aside |= {*editions}
            outcomes = self.ledger.withdraw(*editions, reason="a test")
        else:
            reissuer = Publisher(self.folder / f"reissue-{len(self.published)}")
            for old in map(self.now.releases.get, editions):
                if not self.now.ledger_hashes or self.now.placeholders is not None or "supplier" not in old.header:
                    return
                rows = [award("") | row | {"supplier": supplier} for row in old.rows]
                new = self.write(reissuer, old.edition, rows, award("").keys() - old.header)
                if new.path == old.path or self.waivable_fault(new):
                    return
                after.releases[old.edition] = after.read(new)
            self.accepted |= {after.releases[each].path: after.releases[each] for each in editions}
            first, second = self.ledger.replace(*(after.releases[each].path for each in editions), reason="a test")
            assert first.checkpoint == second.checkpoint
            outcomes = [second]
        for edition in editions:
            self.resolve(edition)
        self.expect(after, outcomes)

    def touched_by(self, at):
        """The editions and the settings that a checkpoint changed."""
        before, after = self.checkpoints[at - 1 : at + 1]
        old, new = (
            {each.edition: each.path for each in side.releases.values()} | side.settings for side in (before, after)
        )
        skipped = {edition for when, edition, release, _ in self.lasting if when == at and not release}
        return {name for name in old | new if old.get(name) != new.get(name)} | skipped

    @precondition(lambda self: self.now.version > 1)
    @rule(pick=PICK)
    def undo(self, pick):
        revisions = [
            at for at, known in enumerate(self.checkpoints) if known.version > self.checkpoints[at - 1].version
        ]
        at = revisions[pick % len(revisions)]
        before, then, touched = self.checkpoints[at - 1], self.checkpoints[at], self.touched_by(at)
        if not touched or any(skipped for _, skipped in [*before.gaps.values(), *then.gaps.values()]):
            return None  # test_corrections.py has editions that were only in quarantine

        def call():
            return self.ledger.restore(undo=at, reason="a test")

        standing = [each for each in revisions if each >= at]
        for undo in reversed(revisions):
            if undo in standing and self.undone.get(undo, 0) >= at:
                standing = [each for each in standing if each not in (undo, self.undone[undo])]
        if at not in standing:
            return self.expect(None, call())
        if any(touched & self.touched_by(later) for later in standing[1:]):
            with pytest.raises(Refused, match="cannot be undone alone"):
                call()
            return None
        after = self.now.copy(**{name: value for name, value in before.settings.items() if name in touched})
        for edition, release in self.now.releases.items():
            after.take(release, self.now)
            old = before.releases.get(edition)
            if old and old.path == release.path and before.settings == after.settings != self.now.settings:
                after.take(old, before)
        for edition in touched - before.settings.keys():
            after.releases.pop(edition, None)
            if edition in before.releases:
                after.take(before.releases[edition], before)
        after.gaps = {end: gap for end, gap in after.gaps.items() if end in before.gaps or end not in then.gaps}
        after.gaps |= dict(before.gaps.items() - then.gaps.items())
        self.set_aside = (self.set_aside | {*self.now.releases}) - {*after.releases}
        self.undone[len(self.checkpoints)] = at
        return self.expect(after, call())

    @rule(pick=PICK)
    def restore(self, pick):
        version = 1 + pick % self.now.version
        end = max(at for at, known in enumerate(self.checkpoints) if known.version == version)
        after, since = self.checkpoints[end].copy(), [each for each in self.lasting if each[0] > end]
        for at, _, release, _ in since:
            if release:
                after.take(release, self.checkpoints[at])
        kept = {
            edition: gap for _, edition, release, gap in since if gap and (release or edition not in after.releases)
        }
        beyond = {
            edition for edition, (_, skipped) in kept.items() if skipped and edition > max(after.releases, default="")
        }
        after.gaps = {edition: gap for edition, gap in kept.items() if edition not in beyond} | after.gaps
        earlier_skips = {edition for at, edition, release, _ in self.lasting if at <= end and not release}
        ever_accepted = {release.edition for release in self.accepted.values()}
        reopened = (beyond & self.set_aside) - ever_accepted - (earlier_skips & self.checkpoints[end].gaps.keys())
        self.set_aside -= reopened
        self.in_quarantine |= {(edition, path) for edition, path, _ in self.failures if edition in reopened}
        self.settled = {each for each in self.settled if each[0] not in reopened}
        is_same = (after.releases, after.feed) == (self.now.releases, self.now.feed)
        self.set_aside = (self.set_aside | {*self.now.releases}) - {*after.releases}
        self.expect(
            None if is_same and not reopened else after, self.ledger.restore(history_version=version, reason="a test")
        )

    @rule(
        column=st.sampled_from(["supplier", "note"]), pick=PICK, noisy=st.sampled_from([(), ("note",), ("supplier",)])
    )
    def correct_feed(self, column, pick, noisy):
        says, bookkeeping = self.RELEASES[pick % len(self.RELEASES)], noisy if self.now.ledger_hashes else ()
        after = self.now.copy(supplier_column=column, says=says, bookkeeping=bookkeeping)
        after.placeholders = self.PLACEHOLDERS[pick % len(self.PLACEHOLDERS)]
        for release in self.now.releases.values():
            after.take(release, self.now)
        headers = [release.header for release in after.releases.values()]
        if headers and column != self.now.supplier_column and not any(column in header for header in headers):
            with pytest.raises(Refused, match="which no edition has"):
                self.ledger.correct_feed(after.feed, reason="a test")
        else:
            self.expect(None if after == self.now else after, self.ledger.correct_feed(after.feed, reason="a test"))

    @rule(delete_index=st.booleans())
    def reopen(self, delete_index):
        if delete_index:
            shutil.rmtree(self.folder / "ledger" / "index", ignore_errors=True)
        self.ledger = Ledger(self.folder / "ledger")

    def publish(self, rows, lacking):
        self.days += 1
        return self.write(self.publisher, day(self.days - 1), rows, lacking)

    def label(self, publisher, rows):
        """A publisher of whole lists forgets what has left."""
        labelled = publisher.label(rows)
        if self.now.is_snapshot:
            publisher.seen = {row["id"]: hash_of(row) for row in rows}
        return labelled

    def write(self, publisher, edition, rows, lacking):
        rows = [row for row in rows if self.now.placeholders is not None or "is_extra" not in row]
        if self.now.ledger_hashes:
            header = [name for name in award("") if name not in lacking]
            rows = [Row({name: row[name].replace("1e3", "7") for name in header}) for row in rows]
            data = to_csv(rows, header)
            for each in self.published:
                if (each.edition, each.path.read_bytes()) == (edition, data):
                    return each
            path = plain_file(publisher.folder, edition, data)
        else:
            header, rows = award(""), [*map(Row, self.label(publisher, rows))]
            path = manifested(publisher.folder, edition, rows, issue=len(self.published))
        self.published.append(Published(edition, path, rows, frozenset(header)))
        return self.published[-1]

    def load(self, verb, release, waive, accept_gap=False, closes_gap=False):
        edition, path, release = release.edition, release.path, self.now.read(release)
        options = {
            "pins": None if self.now.ledger_hashes else path.parent / "pins.toml",
            "accept_gap": f"gap {len(self.checkpoints)}" if accept_gap else None,
            **dict.fromkeys(
                ("accept_schema", "accept_truncated"), f"change {len(self.checkpoints)}" if waive else None
            ),
        }
        options |= {} if verb == "append" else {"reason": "a test"}
        options |= {"closes_gap": True} if closes_gap else {}

        def call():
            return getattr(self.ledger, verb)(path, **options)

        after = self.now.copy()
        standing = after.releases.get(edition)
        is_known = path in self.accepted or (edition, path) in self.settled
        if (standing and standing.path == path) or (
            is_known and (verb == "append" or (verb == "backfill" and standing))
        ):
            return self.expect(None, call())
        closable = [
            before for before, (_, skipped) in after.gaps.items() if before > edition or (skipped and before == edition)
        ]
        is_wrong_verb = verb == ("backfill" if standing else "replace")
        cause = (verb == "append" and self.misplaced(edition)) or (not waive and self.waivable_fault(release))
        if is_wrong_verb or (closes_gap and not closable and not cause):
            with pytest.raises(Refused) as refusal:
                call()
            assert not isinstance(refusal.value, Quarantined)
            return None
        if closes_gap and closable:
            del after.gaps[min(closable)]
        if accept_gap:
            after.gaps[edition] = (self.previous(edition), False)
        if cause := cause or self.label_fault(release, after.gaps):
            with pytest.raises(Quarantined) as refusal:
                call()
            assert refusal.value.cause == cause
            if (edition, path, cause) not in self.failures:
                self.failures.add((edition, path, cause))
                self.in_quarantine.add((edition, path))
                self.checkpoints.append(self.now.copy())
            return None
        outcomes = call()
        assert asdict(outcomes[0].labels) == self.label_counts(release)
        after.releases[edition] = self.accepted[path] = release
        self.set_aside.discard(edition)
        self.resolve(edition)
        if verb == "append":
            self.lasting.append((len(self.checkpoints), edition, release, accept_gap and after.gaps[edition]))
        return self.expect(after, outcomes, is_revision=verb != "append")

    def misplaced(self, edition):
        if edition in self.now.releases:
            return "reissued"
        return (
            "withdrawn"
            if edition in self.set_aside
            else "older"
            if edition < max(self.now.releases, default="")
            else None
        )

    def waivable_fault(self, release):
        edition, standing = release.edition, self.now.releases
        around = edition, self.previous(edition), min((each for each in standing if each > edition), default=None)
        neighbours = [standing[each] for each in around if each in standing] or [*self.accepted.values()][-1:]
        if neighbours and all(each.header != release.header for each in neighbours):
            return "schema"
        former = [known.releases[edition] for known in self.checkpoints if edition in known.releases][-1:]
        if self.now.is_snapshot and self.previous(edition):
            former.append(standing[self.previous(edition)])
        new = self.now.rows_of(release)
        for old in map(self.now.rows_of, former):
            shrinkage = len(old) - len(new)
            lacking = max(len(lacking_keys(old, new)), shrinkage)
            if 2 * lacking > len(old):
                return "truncated" if 2 * shrinkage > lacking else "turnover"
        return None

    def labels(self, release):
        """Each row with its award's last edition, its label, whether it returns, and if the publisher disagrees."""
        earlier = sorted(each for each in self.now.releases if each < release.edition)
        last = {row["id"]: (each, row) for each in earlier for row in self.now.history[each]}
        for row in self.now.rows_of(release):
            edition, old = last.get(row["id"], ("", None))
            label = "new" if not old else "updated" if self.now.is_update(old, row) else "unchanged"
            returns = bool(self.now.is_snapshot and old and edition != earlier[-1])
            published = row.get("label", label)
            yield row, edition, label, returns, published != label and not (returns and published == "new")

    def label_counts(self, release):
        found, preceding = [*self.labels(release)], self.now.history.get(self.previous(release.edition), [])
        counts = {label: sum(each[2] == label for each in found) for label in ("new", "unchanged", "updated")}
        returned = {row["id"] for row, _, _, returns, _ in found if returns and key_of(row["id"]) == row["id"]}
        moves = {
            "left": len(lacking_keys(preceding, self.now.rows_of(release))),
            "returned": len(returned - unmatched_keys(preceding)),
        }
        counts["disagreements"] = sum(each[4] for each in found)
        return counts | (moves if self.now.is_snapshot else dict.fromkeys(moves))

    def label_fault(self, release, gaps):
        edition, causes = release.edition, set()
        for row, last, _, _, disagrees in self.labels(release):
            if not disagrees or any(last <= each < edition for each in self.revised_for(row)):
                continue
            if row["label"] == "new" and not self.now.is_snapshot:
                causes.add("known-award-labelled-new")
            elif not any(last < end and self.is_missing_before(edition, end, *gap) for end, gap in gaps.items()):
                causes.add("unexplained-labels")
        return min(causes, default=None)

    def revised_for(self, row):
        """The editions in which this award is not as it was appended."""
        appended = {edition: release.rows for _, edition, release, _ in self.lasting if release}
        for edition in appended | self.now.history:
            old, new = (
                [hash_of(each) for each in side.get(edition, []) if each["id"] == row["id"]]
                for side in (appended, self.now.history)
            )
            had_left = self.now.is_snapshot and row["label"] == "new" and edition not in self.now.releases
            if old != new or had_left:
                yield edition

    def is_missing_before(self, edition, before, after, skipped):
        if edition > before or (edition == before and not skipped):
            return True
        return after is None or any(
            after < day(n) < edition and day(n) not in self.now.releases for n in range(self.days)
        )

    def previous(self, edition):
        return max((each for each in self.now.releases if each < edition), default=None)

    def resolve(self, edition):
        self.settled |= {each for each in self.in_quarantine if each[0] == edition}
        self.in_quarantine = {each for each in self.in_quarantine if each[0] != edition}

    def expect(self, after, outcomes, is_revision=True):
        assert [outcome.status for outcome in outcomes] == ["committed" if after else "unchanged"]
        if after is None:
            return
        before = self.now
        after.version = before.version + is_revision
        self.checkpoints.append(after)
        undo = self.ledger.way_back(outcomes, reason="a test")
        assert (undo and undo.history_version) == (before.version if is_revision else None)
        if is_revision:
            self.check_revision(before, after, outcomes)

    def teardown(self):
        if self.checkpoints:
            self.check_log(Ledger(self.folder / "ledger"))
        shutil.rmtree(self.folder)

    def check_log(self, ledger):
        assert ledger.state().checkpoint + 1 == len(self.checkpoints)
        for checkpoint, known in enumerate(self.checkpoints):
            state = ledger.state(checkpoint=checkpoint)
            assert (state.history_version, state.feed) == (known.version, known.feed)
            assert {gap.before: (gap.after, gap.skipped) for gap in state.gaps.values()} == known.gaps
            assert state.releases.keys() == known.releases.keys()
            for edition, release in known.releases.items():
                assert Path(state.releases[edition].files[0].url).is_relative_to(release.path)
                segments = [self.folder / "ledger" / each.key for each in state.releases[edition].segments]
                stored = [each for path in segments for each in pq.read_table(path)["award_id"].to_pylist()]
                assert sorted(stored) == sorted(row["id"] for row in known.rows_of(release))
            self.check_checkpoint(ledger, checkpoint, known)
        assert ledger.verify(deep=True).ok


def explore(machine, salt, examples, steps):
    options = settings(
        max_examples=examples * EFFORT,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # a failure replays from its seed; shrinking it would take many minutes
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED + salt)(lambda: machine()), settings=options)

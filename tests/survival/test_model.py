"""A seeded state machine mixes every writing command, and a naive model says what each must do."""

import shutil
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from msgspec.structs import replace

from ledger.api import Ledger
from ledger.errors import Quarantined, Refused
from ledger.model.feeds.feed import load_feed
from projections.diff import impact
from projections.views import Views
from tests.support import model
from tests.support.effort import EFFORT, SEED
from tests.support.releases import MANIFESTED, Publisher, award, hash_of, manifested

# Few awards and few values, so that reversions and ties happen.
CONTENT = st.tuples(
    st.sampled_from(["1.00", "1", "-2.50", "", "1e3"]), st.sampled_from(["S", "T", ""]), st.sampled_from(["", "x"])
)
ROWS = st.dictionaries(st.sampled_from("ABC"), CONTENT, max_size=3).map(
    lambda rows: [award(key, *rows[key]) for key in rows]
)
PICK = st.integers(0, 99)
FEED = load_feed(MANIFESTED)


def day(number):
    return f"2026-03-{number + 1:02d}"


@dataclass
class Known:
    """What the ledger should know after a checkpoint."""

    version: int = 1
    supplier_column: str = "supplier"
    releases: dict = field(default_factory=dict)  # edition: (folder, rows)
    gaps: dict = field(default_factory=dict)  # before: (after, skipped)

    @property
    def history(self):
        return {edition: rows for edition, (_, rows) in self.releases.items()}


class Machine(RuleBasedStateMachine):
    compares_views = False

    def __init__(self):
        super().__init__()
        self.folder = Path(mkdtemp())
        self.ledger = Ledger.init(self.folder / "ledger", FEED)
        self.publisher = Publisher(self.folder / "published")
        self.published = []  # (edition, folder, rows), reissues too
        self.days = 0
        self.checkpoints = [Known()]
        self.lasting = []  # (checkpoint, edition, release, gap): what a restore keeps
        self.accepted, self.failures, self.in_quarantine, self.dismissed, self.set_aside = (
            set(),
            set(),
            set(),
            set(),
            set(),
        )

    @property
    def now(self):
        return self.checkpoints[-1]

    @initialize(first=ROWS, second=ROWS)
    def start(self, first, second):
        self.publish_and_append(first, False)
        self.publish_and_append(second, False)

    @rule(rows=ROWS)
    def miss_a_day(self, rows):
        self.publish(rows)

    @rule(rows=ROWS, accept_gap=st.booleans())
    def publish_and_append(self, rows, accept_gap):
        self.load("append", self.publish(rows), accept_gap)

    @rule(pick=PICK, rows=ROWS, label=st.sampled_from([None, None, "new", "updated"]))
    def reissue_and_replace(self, pick, rows, label):
        edition, reissuer = day(pick % self.days), Publisher(self.folder)
        for earlier in sorted(each for each in self.now.history if each < edition):
            reissuer.label(self.now.history[earlier])
        rows = reissuer.label([row | {"label": label} for row in rows] if label else rows)
        folder = manifested(self.folder / f"reissue-{len(self.published)}", edition, rows, issue=len(self.published))
        self.published.append((edition, folder, rows))
        self.load("replace", self.published[-1])

    @rule(pick=PICK, verb=st.sampled_from(["append", "replace"]), accept_gap=st.booleans())
    def load_any_release(self, pick, verb, accept_gap):
        self.load(verb, self.published[pick % len(self.published)], accept_gap)

    @precondition(lambda self: any(each[0] not in self.now.releases for each in self.published))
    @rule(pick=PICK, accept_gap=st.booleans(), closes_gap=st.booleans())
    def backfill(self, pick, accept_gap, closes_gap):
        lacking = [each for each in self.published if each[0] not in self.now.releases]
        self.load("backfill", lacking[pick % len(lacking)], accept_gap, closes_gap)

    @rule(pick=PICK)
    def withdraw(self, pick):
        edition, after = day(pick % self.days), deepcopy(self.now)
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

    @rule(pick=PICK)
    def restore(self, pick):
        version = 1 + pick % self.now.version
        end = max(at for at, known in enumerate(self.checkpoints) if known.version == version)
        after, since = deepcopy(self.checkpoints[end]), [each for each in self.lasting if each[0] > end]
        after.releases |= {edition: release for _, edition, release, _ in since if release}
        kept = {
            edition: gap for _, edition, release, gap in since if gap and (release or edition not in after.releases)
        }
        beyond = {
            edition for edition, (_, skipped) in kept.items() if skipped and edition > max(after.releases, default="")
        }
        after.gaps = {edition: gap for edition, gap in kept.items() if edition not in beyond} | after.gaps
        earlier_skips = {edition for at, edition, release, _ in self.lasting if at <= end and not release}
        ever_accepted = {folder.name for folder in self.accepted}
        reopened = (beyond & self.set_aside) - ever_accepted - (earlier_skips & self.checkpoints[end].gaps.keys())
        self.set_aside -= reopened
        self.in_quarantine |= {(folder.name, folder) for folder, _ in self.failures if folder.name in reopened}
        self.dismissed = {folder for folder in self.dismissed if folder.name not in reopened}
        is_same = (after.releases, after.supplier_column) == (self.now.releases, self.now.supplier_column)
        self.set_aside = (self.set_aside | {*self.now.releases}) - {*after.releases}
        self.expect(
            None if is_same and not reopened else after, self.ledger.restore(history_version=version, reason="a test")
        )

    @rule(column=st.sampled_from(["supplier", "note"]))
    def correct_feed(self, column):
        after = deepcopy(self.now)
        after.supplier_column = column
        feed = replace(FEED, columns=replace(FEED.columns, supplier_id=column))
        self.expect(None if after == self.now else after, self.ledger.correct_feed(feed, reason="a test"))

    @rule(delete_index=st.booleans())
    def reopen(self, delete_index):
        if delete_index:
            shutil.rmtree(self.folder / "ledger" / "index", ignore_errors=True)
        self.ledger = Ledger(self.folder / "ledger")

    def publish(self, rows):
        rows, edition = self.publisher.label(rows), day(self.days)
        self.days += 1
        self.published.append((edition, manifested(self.publisher.folder, edition, rows), rows))
        return self.published[-1]

    def load(self, verb, release, accept_gap=False, closes_gap=False):
        edition, folder, rows = release
        options = {
            "pins": folder.parent / "pins.toml",
            "accept_gap": f"gap {len(self.checkpoints)}" if accept_gap else None,
        }
        is_whole = len(self.checkpoints) % 3 > 0
        options |= {"accept_truncated": "a test"} if is_whole else {}
        options |= {} if verb == "append" else {"reason": "a test"}
        options |= {"closes_gap": True} if closes_gap else {}

        def call():
            return getattr(self.ledger, verb)(folder, **options)

        after = deepcopy(self.now)
        standing = after.releases.get(edition)
        if (standing and standing[0] == folder) or (verb == "append" and folder in self.accepted | self.dismissed):
            return self.expect(None, call())
        closable = [
            before for before, (_, skipped) in after.gaps.items() if before > edition or (skipped and before == edition)
        ]
        if (verb == "replace" and not standing) or (closes_gap and not closable):
            with pytest.raises(Refused) as refusal:
                call()
            assert not isinstance(refusal.value, Quarantined)
            return None
        if closes_gap:
            del after.gaps[min(closable)]
        if accept_gap:
            after.gaps[edition] = (self.previous(edition), False)
        cause = (verb == "append" and self.misplaced(edition)) or (not is_whole and self.truncation(edition, rows))
        if cause := cause or self.label_fault(edition, rows, after.gaps):
            with pytest.raises(Quarantined) as refusal:
                call()
            assert refusal.value.cause == cause
            if (folder, cause) not in self.failures:
                self.failures.add((folder, cause))
                self.in_quarantine.add((edition, folder))
                self.checkpoints.append(deepcopy(self.now))
            return None
        after.releases[edition] = (folder, rows)
        self.accepted.add(folder)
        self.set_aside.discard(edition)
        self.resolve(edition)
        if verb == "append":
            self.lasting.append((len(self.checkpoints), edition, (folder, rows), accept_gap and after.gaps[edition]))
        return self.expect(after, call(), is_revision=verb != "append")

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

    def truncation(self, edition, rows):
        stood = [known.history[edition] for known in self.checkpoints if edition in known.releases]
        former = {row["id"] for row in stood[-1]} if stood else set()
        return "truncated" if 2 * len(former - {row["id"] for row in rows}) > len(former) else None

    def label_fault(self, edition, rows, gaps):
        earlier = {each: kept for each, kept in self.now.history.items() if each < edition}
        unexplained = []
        for row in model.memberships(earlier | {edition: rows}, "supplier"):
            if row["edition"] != edition or row["change_type"] == row["reconstructed_change"]:
                continue
            last = row["previous_edition"] or ""
            by_gap = any(
                last < before and self.is_missing_before(edition, before, *gap) for before, gap in gaps.items()
            )
            by_revision = any(
                last <= revised < edition and row["award_id"] in awards for revised, awards in self.touched()
            )
            if not by_revision and not (by_gap and row["change_type"] != "new"):
                unexplained.append(row["change_type"])
        return "known-award-labelled-new" if "new" in unexplained else "unexplained-labels" if unexplained else None

    def touched(self):
        """(edition, awards) wherever the history differs from what was appended."""
        appended = {edition: release[1] for _, edition, release, _ in self.lasting if release}
        for edition in appended | self.now.history:
            old, new = (
                {(row["id"], hash_of(row)) for row in each.get(edition, [])} for each in (appended, self.now.history)
            )
            yield edition, {key for key, _ in old ^ new}

    def is_missing_before(self, edition, before, after, skipped):
        if edition > before or (edition == before and not skipped):
            return True
        return after is None or any(
            after < day(n) < edition and day(n) not in self.now.releases for n in range(self.days)
        )

    def previous(self, edition):
        return max((each for each in self.now.releases if each < edition), default=None)

    def resolve(self, edition):
        self.dismissed |= {folder for each, folder in self.in_quarantine if each == edition}
        self.in_quarantine = {each for each in self.in_quarantine if each[0] != edition}

    def expect(self, after, outcomes, is_revision=True):
        assert [outcome.status for outcome in outcomes] == ["committed" if after else "unchanged"]
        if after is None:
            return
        before = self.now
        after.version = before.version + is_revision
        self.checkpoints.append(after)
        if not is_revision:
            return
        if self.compares_views:
            self.check_impact(before, after, impact(self.ledger, outcomes))

    def check_impact(self, before, after, found):
        seen = [model.memberships(known.history, known.supplier_column) for known in (before, after)]
        old, new = (
            {row["award_id"]: (row["content_hash"], row["supplier_id"]) for row in model.latest(each)} for each in seen
        )
        altered = sum(old[key] != new[key] for key in old.keys() & new.keys())
        assert (found.added, found.dropped, found.altered) == (len(new.keys() - old), len(old.keys() - new), altered)
        was, now = ({(row["edition"], row["award_id"]): row["reconstructed_change"] for row in each} for each in seen)
        assert found.labels_changed == sum(was[key] != now[key] for key in was.keys() & now.keys())
        movement = found.totals["obligated"]
        for total, each in zip((movement.before, movement.after), seen, strict=True):
            assert (total.total, total.nonblank, total.parsed) == model.total(model.latest(each))

    def teardown(self):
        ledger = Ledger(self.folder / "ledger")
        assert ledger.state().checkpoint + 1 == len(self.checkpoints)
        for checkpoint, known in enumerate(self.checkpoints):
            state = ledger.state(checkpoint=checkpoint)
            assert state.history_version == known.version
            assert {gap.before: (gap.after, gap.skipped) for gap in state.gaps.values()} == known.gaps
            sources = {edition: Path(release.files[0].url).parent for edition, release in state.releases.items()}
            assert sources == {edition: folder for edition, (folder, _) in known.releases.items()}
            for edition in sorted(known.releases, reverse=True) or [None] if self.compares_views else ():
                history = {each: rows for each, rows in known.history.items() if each <= edition}
                with Views(ledger, checkpoint=checkpoint, edition=edition) as views:
                    model.assert_views_match(views, history, known.supplier_column)
        assert ledger.verify(deep=True).ok
        shutil.rmtree(self.folder)


class ViewMachine(Machine):
    compares_views = True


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


def test_every_command_is_accepted_or_refused_as_the_model_says():
    explore(Machine, 0, examples=60, steps=25)


@pytest.mark.parametrize("salt", [1, 2])
def test_every_view_matches_the_model_at_every_checkpoint_and_edition(salt):
    explore(ViewMachine, salt, examples=4, steps=12)

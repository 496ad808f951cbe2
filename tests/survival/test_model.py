"""The views, held against a naive model through all that the state machine does."""

import shutil

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule
from msgspec.structs import replace

from ledger import Ledger
from ledger.model.events import Accepted, Revised
from projections import Views
from tests.support import model
from tests.support.changelog import filled, netted, published_rows
from tests.support.command import all_views
from tests.support.effort import slow, slow_except
from tests.support.published import by_text
from tests.support.releases import award
from tests.support.scenario import with_key
from tests.survival.machine import PICK, UNMATCHED, Machine, explore


def side(known, edition=None):
    history = {each: rows for each, rows in known.history.items() if edition is None or each <= edition}
    return history, model.Kind(**known.kind)


def content(history, kind):
    """Of the model's latest view, by award."""
    texts = [name for name in ("amount", "supplier", "note") if name not in kind.bookkeeping]
    return {
        row["award_id"]: filled(
            {
                "id": model.key_of(row["award_id"]) or None,
                **model.pick(row, "award_id", "supplier_id", "obligated", *texts),
            }
        )
        for row in model.latest(model.memberships(history, kind), sorted(history), kind)
    }


class ViewMachine(Machine):
    """Each history is read three ways: step by step in one cache, from the ledger's parts, and from nothing."""

    def __init__(self):
        super().__init__()
        self.compared = None

    def reader(self, cache, *, is_empty=False):
        if is_empty:
            shutil.rmtree(self.folder / cache, ignore_errors=True)
        return Ledger(self.folder / "ledger", cache=self.folder / cache)

    @invariant()
    def the_head_matches_step_by_step_and_from_stored_parts(self):
        if self.checkpoints and self.compared != side(self.now):
            self.compared = side(self.now)
            for ledger in (self.reader("daily"), self.reader("new machine", is_empty=True)):
                with Views(ledger) as views:
                    model.assert_views_match(views, *side(self.now))
                    views.store_parts()
            if len(self.checkpoints) % 3:  # and so sometimes several checkpoints at once
                self.publish_changelog(self.reader("daily"))

    def publish_changelog(self, ledger):
        with Views(ledger) as views:
            views.publish(self.folder / "target", view="changelog")

    def check_log(self, ledger):
        self.publish_changelog(ledger)
        self.changelog = published_rows(self.folder / "target")
        with Views(self.reader("new machine", is_empty=True)) as views:
            assert views.verify_receipts(self.folder / "target").ok
            assert by_text(map(filled, views.rows("FROM changelog"))) == by_text(map(filled, self.changelog))
        super().check_log(ledger)

    def check_revision(self, before, after, outcomes):
        with Views(self.reader("daily")) as views:
            model.assert_difference_matches(views.impact(outcomes), side(before), side(after))

    def check_checkpoint(self, ledger, checkpoint, known):
        assert netted(self.changelog, checkpoint) == content(*side(known))
        if checkpoint == len(self.checkpoints) - 1:
            assert Views(ledger).verify(deep=True).ok
        elif side(known) == side(self.checkpoints[checkpoint + 1]):
            return
        with Views(ledger, checkpoint=checkpoint) as views:
            assert not any(views.rebuild().values())
            model.assert_views_match(views, *side(known))
        # One earlier edition of each checkpoint, and not the same one every time.
        if earlier := sorted(known.releases)[:-1]:
            edition, daily = earlier[checkpoint % len(earlier)], self.reader("daily")
            with Views(daily, checkpoint=checkpoint, edition=edition) as views:
                model.assert_views_match(views, *side(known, edition))
            with Views(daily, checkpoint=checkpoint) as views, views.diff(edition) as since:
                model.assert_difference_matches(since.difference(), side(known, edition), side(known))


@pytest.mark.parametrize(
    ("feed", "first", "examples", "steps"),
    [
        ("manifested", None, 2, 8),
        ("plain", "snapshot", 2, 8),
        *(slow(feed, first, 3, 12) for feed in ("manifested", "plain") for first in (None, "snapshot")),
    ],
)
def test_every_view_matches_the_model_however_it_was_built(feed, first, examples, steps):
    releases = ("snapshot", None) if first else (None, "snapshot")
    machine = type("ViewMachine", (ViewMachine,), {"FEEDS": (feed,), "RELEASES": releases})
    explore(machine, len(feed) + releases.index(None), examples, steps)


@pytest.mark.slow
def test_unmatched_rows_match_the_model_through_every_revision():
    explore(type("ViewMachine", (ViewMachine,), UNMATCHED), 1, examples=3, steps=10)


MISTAKES = {
    "key": lambda feed: with_key(feed, "id", "supplier"),
    "alias": lambda feed: replace(feed, aliases={"amount": "paid"}),
    "format": lambda feed: replace(feed, values=replace(feed.values, amount_format="1 234,56")),
}


class TwinMachine(Machine):
    """A twin begins with a mistake in its feed, and is given every commit.

    Now and then it is corrected, or made wrong again. While it is right, it reads as the ledger that always was.
    """

    FEEDS = ("plain",)

    def __init__(self):
        super().__init__()
        self.twin = None
        self.twins = {}  # for each checkpoint that was given to the twin, its own
        self.answers = {}  # by the twin's checkpoint

    def write(self, publisher, edition, rows, lacking):
        rows = [*(row for row in rows if row["id"] != "Z"), award("Z", "1,50")]  # which each mistake reads otherwise
        return super().write(publisher, edition, rows, [name for name in lacking if name == "note"])

    @rule(column=st.sampled_from(["supplier", "note"]), pick=PICK)
    def correct_feed(self, column, pick):
        """With no bookkeeping, since a file that is read again is hashed without it, and others keep their hashes."""
        super().correct_feed(column, pick, ())

    @rule()
    def correct_the_twin_or_repeat_its_mistake(self):
        self.twin.correct_feed(self.mistake(self.now.feed) if self.is_right else self.now.feed, reason="a test")

    @property
    def is_right(self):
        return self.twin.state().feed == self.now.feed

    @invariant()
    def the_twin_follows(self):
        if not self.checkpoints:
            return
        if not self.twin:
            self.twin = Ledger.init(self.folder / "twin", self.mistake(self.checkpoints[0].feed))
        for entry in self.ledger.entries()[len(self.twins) :]:
            self.repeat(entry)
            self.twins[entry.number] = self.twin.state().checkpoint
        self.answers.setdefault(self.twin.state().checkpoint, self.read(self.twin))
        if self.is_right:
            assert self.read(self.twin) == self.read(self.ledger)

    def repeat(self, entry):
        twin, why = self.twin, {"reason": "a test"}
        waivers = dict.fromkeys(("accept_schema", "accept_truncated"), f"change {entry.number}")
        match event := entry.event:
            case Accepted():
                twin.append(event.release.files[0].url, **waivers)
            case Revised(action="backfill" | "replace"):
                getattr(twin, event.action)(*(each.files[0].url for each in event.releases), **waivers, **why)
            case Revised(action="withdraw") if editions := event.editions.keys() & twin.state().releases.keys():
                twin.withdraw(*editions, **why)
            case Revised(action="correct-feed"):
                was_right = twin.state().feed == self.checkpoints[entry.number - 1].feed
                twin.correct_feed(event.feed if was_right else self.mistake(event.feed), **why)
            case Revised(action="restore", undoes=None):
                end = self.twins[self.ledger.state(history_version=event.version).checkpoint]
                twin.restore(history_version=twin.state(checkpoint=end).history_version, **why)
            case Revised(action="restore"):
                twin.restore(undo=self.twins[event.undoes], **why)

    def read(self, ledger, **point):
        with Views(ledger, **point) as views:
            return views.rows("FROM memberships ORDER BY ALL")

    def check_log(self, ledger):
        self.twin.correct_feed(self.now.feed, reason="a test")
        corrected, right = (all_views(each, provenance=False) for each in (self.twin, ledger))
        # Under a wrong key a list can seem cut short. The reason given then is a decision, which a correction keeps.
        for ours, theirs in zip(corrected["releases"], right["releases"], strict=True):
            if theirs["truncation_reason"] is None:
                ours["truncation_reason"] = None
        assert corrected == right
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        twin = Ledger(self.folder / "twin", cache=self.folder / "cache")
        with Views(twin) as views:
            changelog = views.rows("FROM changelog")
        assert netted(changelog, twin.state().checkpoint) == content(*side(self.now))
        assert {checkpoint: self.read(twin, checkpoint=checkpoint) for checkpoint in self.answers} == self.answers
        assert twin.verify(deep=True).ok


def twin_machine(mistake):
    return type("TwinMachine", (TwinMachine,), {"mistake": staticmethod(MISTAKES[mistake])})


@pytest.mark.parametrize("mistake", slow_except(MISTAKES, "key"))
def test_a_corrected_ledger_reads_as_one_that_was_right_from_the_start_and_keeps_its_past(mistake):
    machine, rows = twin_machine(mistake)(), [award("A", "1"), award("B", "2", "T")]
    correct = machine.correct_the_twin_or_repeat_its_mistake
    steps = [
        lambda: machine.start(0, rows, [award("A", "1", "T")], ()),
        lambda: machine.reissue_and_replace(0, rows[:1], (), None, True),
        lambda: machine.withdraw(1),
        correct,
        lambda: machine.publish_and_append(rows, (), False, True),
        lambda: machine.undo(1),  # which brings back a release that was read wrongly
        lambda: machine.revise_two_editions(0, "U", "replace"),
        lambda: machine.restore(1),  # to before the correction, with a release that was appended after it
        lambda: machine.withdraw(0),
        lambda: machine.backfill(0, False, False, True),
        correct,
    ]
    for step in steps:
        step()
        machine.the_twin_follows()
    read_anew = [each["action"] for each in Views(machine.twin).log() if "read anew" in each["message"]]
    assert read_anew == ["correct-feed", "restore", "correct-feed"]
    assert len(machine.twin.revisions()) == len(steps) - 2
    machine.teardown()


@pytest.mark.slow
@pytest.mark.parametrize("mistake", MISTAKES)
def test_so_it_does_through_any_series_of_commands(mistake):
    explore(twin_machine(mistake), len(mistake), examples=4, steps=14)

"""The views, held against a naive model through all that the state machine does."""

import shutil

import pytest
from hypothesis.stateful import invariant

from ledger import Ledger
from projections import Views
from tests.support import model
from tests.support.changelog import filled, netted, published_rows
from tests.support.effort import slow
from tests.support.published import by_text
from tests.survival.machine import UNMATCHED, Machine, explore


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
    ("feed", "first"),
    [("manifested", None), ("plain", "snapshot"), slow("manifested", "snapshot"), slow("plain", None)],
)
def test_every_view_matches_the_model_however_it_was_built(feed, first):
    releases = ("snapshot", None) if first else (None, "snapshot")
    machine = type("ViewMachine", (ViewMachine,), {"FEEDS": (feed,), "RELEASES": releases})
    explore(machine, len(feed) + releases.index(None), examples=3, steps=12)


@pytest.mark.slow
def test_unmatched_rows_match_the_model_through_every_revision():
    explore(type("ViewMachine", (ViewMachine,), UNMATCHED), 1, examples=3, steps=10)

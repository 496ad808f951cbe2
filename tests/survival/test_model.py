"""The views, held against a naive model through all that the state machine does."""

import pytest

from projections.diff import impact
from projections.views import Views
from tests.support import model
from tests.survival.machine import Machine, explore


class ViewMachine(Machine):
    FEEDS = ("manifested",)
    RELEASES = (None,)

    def check_revision(self, before, after, outcomes):
        found = impact(self.ledger, outcomes)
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

    def check_checkpoint(self, ledger, checkpoint, known):
        for edition in sorted(known.releases, reverse=True) or [None]:
            history = {each: rows for each, rows in known.history.items() if each <= edition}
            with Views(ledger, checkpoint=checkpoint, edition=edition) as views:
                model.assert_views_match(views, history, known.supplier_column)


@pytest.mark.parametrize("salt", [1, 2])
def test_every_view_matches_the_model_at_every_checkpoint_and_edition(salt):
    explore(ViewMachine, salt, examples=4, steps=12)

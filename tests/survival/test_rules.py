"""The rules for accepting and refusing, held against the state machine's naive model."""

import pytest

from tests.support.effort import slow
from tests.survival.machine import UNMATCHED, Machine, explore


@pytest.mark.parametrize("share", [0.3, slow(1)])
@pytest.mark.parametrize(
    ("feed", "releases", "examples"),
    [("manifested", (None,), 30), ("manifested", ("snapshot", "window"), 25), ("plain", (None, "snapshot"), 25)],
    ids=["windows", "snapshots", "changing headers"],
)
def test_every_command_is_accepted_or_refused_as_the_model_says(feed, releases, examples, share):
    machine = type("Machine", (Machine,), {"FEEDS": (feed,), "RELEASES": releases})
    explore(machine, 0, examples=round(examples * share), steps=25)


@pytest.mark.parametrize("examples", [6, slow(25)])
def test_unmatched_rows_keep_their_ids_and_counts_through_every_revision(examples):
    explore(type("Machine", (Machine,), UNMATCHED), 0, examples=examples, steps=25)

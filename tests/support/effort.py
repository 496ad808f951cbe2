"""How hard the tests try. `scripts/soak` raises the effort and moves the seed, and CI adds the slow cases."""

import os

import pytest

EFFORT = int(os.environ.get("AWARD_LEDGER_EFFORT", 1))
SEED = int(os.environ.get("AWARD_LEDGER_SEED", 2026))


def slow(*values):
    """One case of a parametrized test, left out of the default run."""
    return pytest.param(*values, marks=pytest.mark.slow)


def slow_except(cases, *quick):
    """All the cases, of which only these are in the default run."""
    assert all(case in cases for case in quick)
    return [case if case in quick else slow(case) for case in cases]

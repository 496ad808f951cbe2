"""Changes that lasted: an alert that says nothing of flicker, and misses and repeats nothing."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from projections import Views
from projections.spans.span import Span
from tests.support import model
from tests.support.awards import WHY, Awards, march
from tests.support.effort import SEED, slow
from tests.support.releases import award


def told(ledger, start, end, lasted):
    """The signals that an alert between two checkpoints reports, less those that it takes back."""
    with Views(ledger, checkpoint=end) as views:
        span = Span.since(views.engine, f"checkpoint:{start}", lasted=lasted)
        reported, retracted = (
            Counter(views.engine.execute(f"SELECT award_id, unnest(signals) FROM {rows}").fetchall())
            for rows in (span.changes, span.retracted)
        )
    reported.subtract(retracted)
    return reported


@pytest.mark.parametrize(("releases", "lasted"), [("snapshot", 1), slow("snapshot", 2), slow("window", 1)])
def test_alerts_over_any_split_of_the_checkpoints_add_up_to_the_models(tmp_path, releases, lasted):
    chance, awards, history = random.Random(SEED), Awards(tmp_path, releases), {}
    kind = model.Kind(is_snapshot=releases == "snapshot", ledger_hashes=True)
    choices = {"amount": ["1", "2", "3", ""], "supplier": ["S", "T", ""], "end": ["2027-01-01", "2027-02-01", "TBD"]}
    state = {f"A{number}": {name: each[0] for name, each in choices.items()} for number in range(40)}
    is_listed = {key: chance.random() < 0.6 for key in state}

    def load(day, verb="append"):
        for key, cells in state.items():
            is_listed[key] ^= chance.random() < 0.3
            cells |= {name: chance.choice(each) for name, each in choices.items() if chance.random() < 0.35}
        history[march(day)] = [award(key, **cells) for key, cells in state.items() if is_listed[key]]
        awards.load(day, *history[march(day)], verb=verb)

    for day in range(1, 9):
        load(day)
    expected = model.lasted(history, kind, lasted)
    assert len({signal for _, signal, _ in expected}) >= 7
    for day in (3, 8):
        assert told(awards.ledger, day - 1, day, lasted) == Counter(
            each[:2] for each in expected if each[2] == march(day)
        )

    load(6, "replace")
    awards.ledger.withdraw(march(7), **WHY)
    del history[march(7)]
    load(9)
    total = Counter()
    for start, end in pairwise([0, *sorted(chance.sample(range(1, 8), 2)), 8, 9, 11]):
        total.update(told(awards.ledger, start, end, lasted))
    assert (
        total == told(awards.ledger, 0, 11, lasted) == Counter(each[:2] for each in model.lasted(history, kind, lasted))
    )

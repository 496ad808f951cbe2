"""Changes that lasted: an alert that says nothing of flicker, and misses and repeats nothing."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from projections import Views
from tests.support import model
from tests.support.awards import WHY, Awards, full, march
from tests.support.command import run
from tests.support.effort import SEED, slow
from tests.support.releases import NASA, award


def told(ledger, start, end, lasted):
    """The signals that an alert between two checkpoints reports of each award, and those that it takes back."""
    with Views(ledger, checkpoint=end) as views, views.diff(start, lasted=lasted) as news:
        rows = news.awards().select("award_id, signals, retracted").fetchall()
    return ({(row[0], signal) for row in rows for signal in row[side]} for side in (1, 2))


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
    known = {0: Counter()}  # the model's signals at each checkpoint
    known |= {day: Counter(each[:2] for each in expected if each[2] <= march(day)) for day in range(1, 9)}
    load(6, "replace")
    known[9] = Counter(each[:2] for each in model.lasted(history, kind, lasted))
    awards.ledger.withdraw(march(7), **WHY)
    del history[march(7)]
    load(9)
    known[11] = Counter(each[:2] for each in model.lasted(history, kind, lasted))

    for start, end in [*pairwise([0, *sorted(chance.sample(range(1, 7), 2)), 7, 8, 9, 11]), (0, 11)]:
        reported, retracted = told(awards.ledger, start, end, lasted)
        gained, lost = set(known[end] - known[start]), set(known[start] - known[end])
        # A signal that was corrected in size is both reported and taken back.
        assert gained <= reported <= gained | retracted
        assert lost <= retracted <= lost | reported
        assert not retracted or start >= 8


@pytest.mark.slow
def test_an_award_is_listed_with_the_change_that_lasted_though_the_ends_differ_otherwise(tmp_path):
    awards = Awards(tmp_path, "snapshot")
    for day in (1, 2):
        awards.load(day, full("cut", "100"), full("gone", "7"), full("flicker"))
    awards.load(3, full("cut", "1"), full("gone", "7"))
    for day in (4, 5):
        awards.load(day, full("cut", "60"), full("flicker", "10" if day == 4 else "3"))

    def listed(start):
        names = "change", "obligated_before", "obligated_after", "obligated_net_change", "left_in"
        result = awards.diff(start, "--lasted", 1, "--json").json
        rows = {row["award_id"]: [*map(row.get, names), len(row["fields"])] for row in result["awards"]}
        return rows, result["totals"]["obligated"]["net_change"]

    cut, gone = ["altered", "100.00", "60.00", "-40.00", None, 1], ["dropped", "7.00", None, "-7.00", march(4), 0]
    assert listed("checkpoint:4") == ({"cut": cut, "gone": gone}, "-7.00")
    assert listed(march(1))[0] == listed("checkpoint:1")[0] == {"cut": cut, "gone": gone}  # the first list is no news
    awards.ledger.withdraw(march(5), **WHY)
    assert listed("checkpoint:5")[0] == {
        "cut": ["altered", "60.00", "100.00", "40.00", None, 0],
        "gone": ["added", None, "7.00", "7.00", None, 0],
    }


def test_24_of_nasas_112_departures_lasted(samples, tmp_path):
    url = tmp_path / "ledger"
    (tmp_path / "feed.toml").write_text(f'releases = "snapshot"\n{NASA.read_text()}')
    run("init", url, "--feed", tmp_path / "feed.toml")
    run("append", url, samples / "real" / "nasa")
    with Views(url) as views, views.diff(0, signal="left", lasted=1) as news:
        assert views.summary()["awards_left"] == 112
        found = news.matching()
    assert (found.awards, found.unchanged, found.obligated_net_change) == (24, 24, 0)

"""A ledger is restored from a backup, or made again at its place, while a program holds it open."""

import os
import shutil
from decimal import Decimal

import pytest

from ledger import Ledger
from ledger.errors import Unavailable
from ledger.observer import Observer
from ledger.storage.opening import open_store
from projections import Views
from tests.support.releases import PLAIN, award, plain_file
from tests.support.scenario import copy_store


def day(folder, number, amount):
    return plain_file(folder / str(amount), f"2026-03-0{number}", [award("A", str(amount))])


def put_in_place(other, url):
    store = open_store(url)
    for item in store.list(""):
        store.delete(item.key)
    copy_store(open_store(other), store)


def total(ledger):
    with Views(ledger) as views:
        return views.summary()["obligated_latest"]


@pytest.fixture
def backup(tmp_path):
    Ledger.init(tmp_path / "backup", PLAIN).append(day(tmp_path, 1, 10))
    return tmp_path / "backup"


@pytest.fixture
def held(backup, url, tmp_path):
    copy_store(open_store(backup), open_store(url))
    ledger = Ledger(url)
    ledger.append(day(tmp_path, 2, 20))
    assert total(ledger) == 20
    return ledger


@pytest.mark.parametrize("later_days", [0, 1, 2], ids=["shorter", "as long", "longer"])
def test_a_held_ledger_follows_what_the_store_now_has(held, backup, url, tmp_path, later_days):
    for number in range(later_days):
        Ledger(backup).append(day(tmp_path, 2 + number, 500 + number))
    put_in_place(backup, url)
    assert total(held) == total(backup)
    (outcome,) = held.append(day(tmp_path, 5, 77))
    assert (outcome.checkpoint, outcome.labels.updated) == (2 + later_days, 1)
    assert Ledger(url).verify(deep=True)
    assert total(url) == 77


def test_a_load_stops_if_its_earlier_commits_are_gone(backup, url, tmp_path):
    class Restorer(Observer):
        def outcome(self, outcome):
            put_in_place(backup, url)

    copy_store(open_store(backup), open_store(url))
    with pytest.raises(Unavailable, match="restored from a backup"):
        Ledger(url, observer=Restorer()).append(day(tmp_path, 2, 20), day(tmp_path, 3, 30))
    assert Ledger(url).verify(deep=True)
    assert total(url) == 10


def test_open_views_neither_mix_two_logs_nor_hand_on_a_lost_checkpoint(held, backup, url, tmp_path):
    with Views(held) as views:
        views.export(tmp_path / "pack")
        Ledger(backup).append(day(tmp_path, 2, 500))
        copy_store(open_store(backup), open_store(url))  # which leaves the old segments there
        assert total(held) == 500
        assert views.diff(1).matching().obligated_net_change == Decimal(10)
        for hand_on in (views.publish, views.export, views.deliver):
            with pytest.raises(Unavailable, match="no longer has checkpoint 2"):
                hand_on(tmp_path / "output.duckdb")
    assert not Views(held).verify_receipts(tmp_path / "pack")


def test_open_views_name_the_restore_when_their_segments_are_gone(held, backup, url):
    with Views(held) as views:
        put_in_place(backup, url)
        shutil.rmtree(os.environ["AWARD_LEDGER_CACHE"])
        with pytest.raises(Unavailable, match="restored from a backup"):
            views.diff(1).difference()

"""Every store call of every write, under each fault. The ledger is then the old one or the new one."""

import shutil
from contextlib import suppress

import pytest

from ledger.api import Ledger
from ledger.errors import LedgerError, Quarantined
from ledger.log import snapshot
from ledger.log.entry import entry_key
from ledger.storage.local import LocalStore
from tests.support.faults import FAULTS, Died, FaultyStore
from tests.support.releases import MANIFESTED
from tests.support.scenario import VERBS, Scenario, outline


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    return Scenario(tmp_path_factory.mktemp("scenario"))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("verb", VERBS)
def test_a_write_happens_exactly_once_whichever_call_fails(scenario, tmp_path, monkeypatch, sweep, verb, fault):
    monkeypatch.setattr(snapshot, "EVERY", 1)  # so that writing it is among the calls

    def attempt(name, *how):
        folder = shutil.copytree(scenario.ledger, tmp_path / name)
        store = FaultyStore(LocalStore(folder), *how)
        try:
            with suppress(Quarantined):
                scenario.write(verb, Ledger(store, cache=tmp_path / f"cache {name}"))
        except (LedgerError, Died):
            return folder, store, False
        return folder, store, True

    folder, clean, _ = attempt("clean")
    old, new = outline(Ledger(scenario.ledger)), outline(Ledger(folder))
    assert new[0] == old[0] + 1
    cases = [(at, lasting) for at in range(len(clean.calls)) for lasting in (False, True)]
    commit = clean.calls.index(("create", entry_key(new[0])))
    at_the_commit = [case for case in cases if case[0] == commit]
    for at, lasting in at_the_commit + sweep((case for case in cases if case not in at_the_commit), 2):
        folder, store, succeeded = attempt(f"{at} {lasting}", at, fault, lasting)
        case = (clean.calls[at], lasting)
        assert outline(Ledger(folder)) in ((new,) if succeeded else (old, new)), case
        assert Ledger(folder).verify().ok, case
        if at % 2:
            store.settle()  # a late write lands before the rerun, or after it
        with suppress(Quarantined):
            scenario.write(verb, Ledger(folder))
        store.settle()
        assert outline(Ledger(folder)) == new, case
        assert Ledger(folder).verify().ok, case


@pytest.mark.parametrize("fault", FAULTS)
def test_a_rerun_finishes_a_batch_and_records_its_gap_once(scenario, tmp_path, sweep, fault):
    def load(store):
        Ledger.init(store, MANIFESTED).append(
            scenario.days[4], scenario.days[5], pins=scenario.pins, accept_gap="a test"
        )

    clean = FaultyStore(LocalStore(tmp_path / "clean"))
    load(clean)
    for at in sweep(range(len(clean.calls)), 5):
        store = FaultyStore(LocalStore(tmp_path / str(at)), at, fault, lasting=True)
        with suppress(LedgerError, Died):
            load(store)
        store.settle()
        load(tmp_path / str(at))
        assert outline(Ledger(tmp_path / str(at))) == outline(Ledger(tmp_path / "clean")), clean.calls[at]

from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.command import files_in, run
from tests.support.releases import MANIFESTED, Publisher, award


@pytest.fixture(autouse=True)
def _noon_on_the_third(github, monkeypatch):
    monkeypatch.setattr("ledger.sync.freshness.now", lambda: datetime(2026, 9, 3, 11, 59, 59, tzinfo=UTC))
    Path("feed.toml").write_text(MANIFESTED.read_text() + github.settings)
    run("init", "ledger", "--feed", "feed.toml")
    github.upload(Publisher(Path("upstream")).publish("2026-09-01", award("A")))


@pytest.mark.parametrize(("age", "code"), [("2d", 0), ("36h", 0), ("2159m", 1), ("1d", 1)])
def test_a_date_ages_from_the_end_of_its_day(age, code):
    synced = run("sync", "ledger", "--pin-new", "--max-age", age, "--json", expect=code).json
    before = files_in("ledger")
    found = run("fresh", "ledger", "--max-age", age, "--json", expect=code).json
    assert found == synced["freshness"]
    assert (found["fresh"], found["edition"], found["age_seconds"]) == (not code, "2026-09-01", 36 * 3600)
    assert files_in("ledger") == before


def test_a_ledger_with_no_edition_is_stale():
    assert "no edition" in run("fresh", "ledger", "--max-age", "2d", expect=1).err


@pytest.mark.parametrize("age", ["2", "-1d", "two days", "", "9999999999d"])
def test_a_bad_age_stops_a_sync_before_it_starts(github, age):
    assert "not an age" in run("sync", "ledger", "--pin-new", f"--max-age={age}", expect=2).err
    assert not github.requests

from datetime import UTC, datetime
from pathlib import Path

import pytest

from ledger import Ledger
from tests.support.command import files_in, run
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, to_csv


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


def test_a_ledger_is_stale_while_a_newer_release_is_in_quarantine():
    def append(edition, *rows, expect=0):
        Path("a.csv").write_bytes(to_csv(rows, [*award("A")]))
        run("append", "plain", "a.csv", "--edition", edition, expect=expect)

    run("init", "plain", "--feed", PLAIN)
    append("2026-09-01", award("A"))
    append("2026-09-02", award("A", "1"), award("A", "2"), expect=1)
    result = run("fresh", "plain", "--max-age", "9d", "--json", expect=1)
    assert (result.json["fresh"], result.json["quarantined"]) == (False, ["2026-09-02"])
    assert "2026-09-02" in result.err
    assert not Ledger("plain").fresh("9d")
    append("2026-09-02", award("A", "2"))
    append("2026-08-31", award("A", "3"), expect=1)
    assert Ledger("plain").state().in_quarantine
    assert run("fresh", "plain", "--max-age", "9d", "--json").json["quarantined"] == []

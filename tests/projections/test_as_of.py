"""Reading what the ledger knew at a time."""

import re
from datetime import UTC, date, datetime

import pytest

from ledger import Ledger
from ledger.errors import Refused, WrongUsage
from projections import Views
from tests.support.command import run
from tests.support.releases import PLAIN, award, plain_file

TIMES = ("2026-03-01T08:00", "2026-03-01T23:59:59", "2026-03-02T00:00", "2026-03-03T12:00")


def ledger_at(times, folder, monkeypatch):
    """Edition N comes in at checkpoint N."""
    clock = (datetime.fromisoformat(each).replace(tzinfo=UTC) for each in times)
    monkeypatch.setattr("ledger.log.log.commit_time", lambda: next(clock))
    ledger = Ledger.init(folder / "ledger", PLAIN)
    for number in range(1, len(times)):
        ledger.append(plain_file(folder, f"2026-02-0{number}", [award(f"A{number}")]))
    return ledger


def test_a_time_names_the_last_entry_by_then(tmp_path, monkeypatch):
    ledger = ledger_at(TIMES, tmp_path, monkeypatch)
    expected = {
        "2026-03-01T08:00": 0,
        "2026-03-01": 1,
        date(2026, 3, 1): 1,
        "2026-03-01 23:59:58Z": 0,
        "2026-03-01T19:00-05:00": 2,
        "2026-03-02T00:30+01:00": 0,
        datetime(2026, 3, 3, 12, tzinfo=UTC): 3,
        "9999-12-31": 3,
    }
    assert {time: ledger.state(as_of=time).checkpoint for time in expected} == expected
    assert len(Views(ledger, as_of="2026-03-02").log()) == 3
    with Views(ledger, as_of="2026-03-02") as views:
        assert views.history.edition == "2026-02-02"

    with pytest.raises(Refused, match="created at 2026-03-01 08:00:00Z"):
        ledger.history(as_of="2026-02-28")
    for wrong in ("yesterday", "", "03/01/2026", "0001-01-01T00:00+10:00"):
        with pytest.raises(WrongUsage, match="is not a time"):
            ledger.history(as_of=wrong)
    with pytest.raises(WrongUsage, match="only one of"):
        ledger.history(as_of="2026-03-02", checkpoint=0)


def test_commands_and_points_take_a_time(tmp_path, monkeypatch):
    url = ledger_at(TIMES, tmp_path, monkeypatch).url
    for command in (["summary", url], ["log", url], ["feed", "show", url], ["diff", url, "--from", "2026-02-01"]):
        assert run(*command, "--as-of", "2026-03-02") == run(*command, "--checkpoint", 2)
    found = run("diff", url, "--from", "as-of:2026-03-01", "--to", "as-of:2026-03-02T06:00", "--json").json
    assert (found["before"]["checkpoint"], found["after"]["checkpoint"], found["added"]) == (1, 2, 1)
    assert "earlier checkpoint" in run("transactions", url, "--as-of", "2026-03-02", expect=2).err


def test_an_entry_whose_clock_was_behind_brings_in_nothing_from_later(tmp_path, monkeypatch):
    url = ledger_at((*TIMES, "2026-03-01T09:00"), tmp_path, monkeypatch).url
    result = run("summary", url, "--as-of", "2026-03-02", "--json")
    assert result.json["checkpoint"] == 2
    assert "--as-of stops before checkpoint 3" in result.err
    assert run("summary", url, "--as-of", "2026-03-03", "--json").json["checkpoint"] == 4


def test_a_commit_later_in_the_same_second_is_left_out_and_the_time_in_the_log_includes_it(tmp_path, monkeypatch):
    ledger = ledger_at(("2026-03-01T08:00", "2026-03-01T09:00:00.2", "2026-03-01T09:00:01.7"), tmp_path, monkeypatch)
    expected = {"2026-03-01T09:00:00": 0, "2026-03-01T09:00:00.2": 1, "2026-03-01T09:00:01.5": 1}
    assert {time: Views(ledger, as_of=time).checkpoint for time in expected} == expected
    shown = re.findall(r"2026-03-01 [\d:]+Z", run("log", ledger.url).out)
    assert [Views(ledger, as_of=time).checkpoint for time in sorted(shown)] == [0, 1, 2]


def test_a_moment_between_two_commits_tells_them_apart(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    moments = []
    for day in (1, 2, 3):
        moments.append(datetime.now(UTC))
        ledger.append(plain_file(tmp_path, f"2026-02-0{day}", [award("A")]))
    assert [Views(ledger, as_of=moment).checkpoint for moment in moments] == [0, 1, 2]

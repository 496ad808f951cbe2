"""Reading an edition whose figures have been revised."""

import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace

from ledger import Ledger
from projections import Views
from tests.support.command import run
from tests.support.effort import slow
from tests.support.releases import PLAIN, award, plain_file

DAYS = ("2026-03-01", "2026-03-03", "2026-03-05")


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger.init(tmp_path / "a ledger", PLAIN)
    ledger.append(*(plain_file(tmp_path / "daily", day, [award(day)]) for day in DAYS))
    return ledger


@pytest.fixture
def mend(ledger, tmp_path):
    def mend(day, amount, reason):
        ledger.replace(plain_file(tmp_path / reason, day, [award(day, amount)]), reason=reason)

    return mend


def reasons(ledger, find=Views.since_first_reported, **at):
    with Views(ledger, **at) as views:
        revised = find(views)
    return revised and [each.reason for each in revised.revisions]


def test_summary_says_when_and_why_and_how_to_read_the_first_figure(ledger, mend):
    assert run("summary", ledger.url, "--json").json["revised"] is None
    mend(DAYS[1], "5.00", "a typo")
    result = run("summary", ledger.url, "--edition", DAYS[2], "--json")
    revised = result.json["revised"]
    assert (result.json["obligated_latest"], result.err) == ("7.00", "")
    assert revised["first_reported"]["totals"]["obligated"]["total"] == "3.00"
    assert [(each["checkpoint"], each["reason"]) for each in revised["revisions"]] == [(4, "a typo")]

    then = run(*shlex.split(revised["command"])[1:], "--json")
    assert (then.json["obligated_latest"], then.json["revised"]) == ("3.00", None)
    assert "has been revised since the checkpoint that you are reading" in then.err

    text = run("summary", ledger.url).out
    for told in (
        "replace of 2026-03-03 by tests: a typo",
        "First reported: 3 awards; obligated $3.00",
        revised["command"],
    ):
        assert told in text


@pytest.mark.parametrize(
    "command", [slow(["suppliers"]), slow(["award", DAYS[0]]), ["query", "FROM releases"], ["diff", "--from", DAYS[0]]]
)
def test_other_commands_say_it_on_standard_error(ledger, mend, command):
    mend(DAYS[1], "5.00", "a typo")
    verb, *rest = command
    assert "a typo\nTo read it as first reported" in run(verb, ledger.url, *rest, "--edition", DAYS[1]).err
    assert run(verb, ledger.url, *rest, "--edition", DAYS[0]).err == ""


def test_only_revisions_that_still_make_a_difference_are_told(ledger, mend, tmp_path):
    mend(DAYS[1], "5.00", "wrong")
    ledger.restore(history_version=1, reason="undo")
    assert reasons(ledger) is None
    assert reasons(ledger, Views.since_checkpoint, checkpoint=3) is None
    assert reasons(ledger, Views.since_checkpoint, checkpoint=4) == ["undo"]

    mend(DAYS[1], "6.00", "overtaken")
    mend(DAYS[1], "7.00", "right")
    ledger.withdraw(DAYS[1], reason="a slip")
    assert reasons(ledger, edition=DAYS[1]) == ["a slip"]
    ledger.restore(history_version=5, reason="undo")
    assert reasons(ledger) == ["right"]

    ledger.append(plain_file(tmp_path / "daily", "2026-03-07", [award("new")]))
    assert reasons(ledger) is None
    assert reasons(ledger, Views.since_checkpoint, checkpoint=1) is None


def test_a_backfill_revises_the_editions_after_it_until_it_is_undone(ledger, tmp_path):
    ledger.backfill(plain_file(tmp_path / "late", "2026-03-02", [award("late")]), reason="late")
    assert [reasons(ledger, edition=day) for day in (DAYS[0], "2026-03-02", DAYS[1])] == [None, None, ["late"]]
    ledger.restore(history_version=1, reason="undo")
    assert [reasons(ledger, edition=day) for day in ("2026-03-02", DAYS[1])] == [None, None]


def test_a_feed_correction_counts_only_if_figures_depend_on_it(ledger):
    ledger.correct_feed(replace(ledger.state().feed, caveats=("Mind the gap.",)), reason="wording")
    assert reasons(ledger) is None
    ledger.correct_feed(replace(ledger.state().feed, releases="snapshot"), reason="whole lists")
    assert reasons(ledger) == ["whole lists"]


def test_an_old_checkpoint_is_told_when_nothing_of_it_is_left(ledger):
    ledger.withdraw(DAYS[0], reason="bad")
    assert "No edition up to it is left" in run("summary", ledger.url, "--checkpoint", 1).err


def test_damage_to_a_replaced_release_does_not_stop_the_summary(ledger, mend):
    (segment,) = ledger.state().releases[DAYS[1]].segments
    mend(DAYS[1], "5.00", "a typo")
    Path(ledger.url, segment.key).unlink()
    result = run("summary", ledger.url, "--json")
    assert (result.json["obligated_latest"], result.json["revised"]["first_reported"]) == ("7.00", None)
    assert "first reported cannot be shown" in result.err

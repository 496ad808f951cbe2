"""A revision's impact on the edition itself and on every edition's totals, and the way back."""

import shlex

import pytest
from msgspec.structs import replace

from ledger import Ledger
from ledger.observer import Observer
from projections import Views
from tests.support.command import files_in, run
from tests.support.releases import PLAIN, award, plain_file

WHY = ("--reason", "a test")
FIRST = [award("A", "1.00"), award("B", "2.00"), award("C", "4.00")]
REISSUE = [award("A", "11.00", note="mended"), award("B", "2.00"), award("D", "8.00")]


def impact(ledger, outcomes):
    with Views(ledger) as views:
        return views.impact(outcomes)


def day(number):
    return f"2026-03-{number:02d}"


def counts(change):
    return change.rows_before, change.rows_after, change.added, change.dropped, change.altered


def moves(found):
    return {each.edition: each.totals["obligated"].net_change for each in found.moved_editions}


def follow(text):
    """Run the last command that was printed."""
    return run(*shlex.split([line for line in text.splitlines() if line.startswith("  award-ledger")][-1])[1:])


@pytest.fixture
def ledger(tmp_path):
    """The last edition sees every award again, so no revision of the first shows in the latest view."""
    ledger = Ledger.init(tmp_path / "a ledger", PLAIN)
    for number, rows in {1: FIRST, 2: [award("E")], 20: [award(key) for key in "ABCD"]}.items():
        ledger.append(plain_file(tmp_path / "daily", day(number), rows))
    return ledger


def test_correcting_an_old_edition_shows_what_the_latest_view_hides(ledger, tmp_path):
    reissue, files = plain_file(tmp_path / "again", day(1), REISSUE), files_in(ledger.url)
    rehearsed = run("replace", ledger.url, reissue, *WHY, "--dry-run").out
    assert files_in(ledger.url) == files
    assert (
        "Edition 2026-03-01 itself: 3 rows before, 3 rows now\nIts awards: 1 added, 1 dropped, 1 altered" in rehearsed
    )
    assert "The totals of 2 editions move, from 2026-03-01 to 2026-03-02" in rehearsed
    assert "To undo" not in rehearsed

    found = impact(ledger, ledger.replace(reissue, reason="a test"))
    assert (found.added, found.dropped, found.altered, found.totals["obligated"].net_change) == (0, 0, 0, 0)
    (change,) = found.editions
    assert {row["award_id"]: row["change"] for row in change.awards} == {"A": "altered", "C": "dropped", "D": "added"}
    assert {row["field"] for row in change.fields} == {"amount", "note"}
    assert (change.totals["obligated"].before.total, change.totals["obligated"].after.total) == (7, 21)
    assert moves(found) == {day(1): 14, day(2): 14}

    undone = impact(ledger, ledger.restore(history_version=1, reason="a test"))
    assert (counts(undone.editions[0]), moves(undone)) == ((3, 3, 1, 1, 1), {day(1): -14, day(2): -14})


def test_a_reissue_that_was_cut_short_shows_what_it_dropped_and_its_other_header(ledger, tmp_path):
    reissue = plain_file(tmp_path / "again", day(1), b"id,amount,supplier,office\nA,1.00,S1,North\n")
    waivers = "--accept-truncated", "known", "--accept-schema", "known"
    (change,) = run("replace", ledger.url, reissue, *WHY, *waivers, "--json").json["impact"]["editions"]
    assert [change[key] for key in ("rows_before", "rows_after", "dropped", "altered")] == [3, 1, 2, 0]
    assert (change["columns_added"], change["columns_dropped"]) == (["office"], ["note"])


def test_a_withdrawn_edition_is_compared_with_what_reading_it_now_gives(ledger):
    found = impact(ledger, ledger.withdraw(day(2), reason="a test"))
    assert ([*map(counts, found.editions)], moves(found)) == ([(1, None, 0, 1, 0)], {day(2): -1, day(20): -1})
    assert found.editions[0].totals["obligated"].net_change == -1


def test_a_feed_correction_moves_totals_and_touches_no_file(ledger, tmp_path):
    found = impact(ledger, ledger.correct_feed(replace(ledger.state().feed, releases="snapshot"), reason="a test"))
    assert (found.editions, moves(found)) == ([], {day(2): -7, day(20): -1})

    found = impact(ledger, ledger.replace(plain_file(tmp_path / "again", day(1), REISSUE), reason="a test"))
    assert ([*map(counts, found.editions)], moves(found)) == ([(3, 3, 1, 1, 1)], {day(1): 14})


@pytest.mark.slow
def test_a_long_backfill_is_told_briefly_and_undone_by_the_printed_command(ledger, tmp_path):
    for number in range(3, 13):
        plain_file(tmp_path / "late", day(number), [award(f"L{number}")])
    text = run("backfill", ledger.url, tmp_path / "late", *WHY).out
    assert "The 10 editions themselves: 10 added, 0 dropped, 0 altered" in text
    assert "The totals of 11 editions move" in text
    assert "... 3 more" in text
    ledger.append(plain_file(tmp_path / "daily", day(21), [award("F")]))
    assert "10 dropped" in follow(text).out
    assert sorted(ledger.state().releases) == [day(1), day(2), day(20), day(21)]


def test_the_way_back_is_printed_again_after_a_crash_that_followed_the_commit(ledger, tmp_path):
    class Crashing(Observer):
        def outcome(self, outcome):
            raise KeyboardInterrupt

    late = [plain_file(tmp_path / "late", day(number), [award(f"L{number}")]) for number in range(3, 7)]
    ledger.backfill(late[0], reason="long ago")
    with pytest.raises(KeyboardInterrupt):
        Ledger(ledger.url, observer=Crashing()).backfill(tmp_path / "late", reason="a test")
    ledger.withdraw(day(2), reason="another matter")
    follow(run("backfill", ledger.url, tmp_path / "late", *WHY).out)
    assert sorted(ledger.state().releases) == [day(1), day(3), day(20)]

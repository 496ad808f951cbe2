from datetime import timedelta
from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.log.history import uncovered_days
from ledger.model.editions import day_after
from ledger.web.client import ATTEMPTS
from tests.support.command import files_in, query, run
from tests.support.downloads import HEADER, Downloads
from tests.support.effort import slow
from tests.support.loopback import Answer, cut, dropped, status

LEDGER = "my ledger"


def day(number):
    return day_after("2026-08-31", number)


def awards(number, kinds="A", amount="1.00"):
    return [(f"{number}-{at}", day(number), amount, kind) for at, kind in enumerate(kinds)]


@pytest.fixture
def site(open_site):
    """It is 1 September, and a download holds four rows, in pages of one."""
    return open_site(Downloads(), LEDGER, cap=4, page=1)


def cron(*options, expect=0):
    return run("sync", LEDGER, *options, expect=expect)


def releases():
    return Ledger(LEDGER).history().releases


def windows():
    return [each.window and (int(each.window.start[-2:]), int(each.window.end[-2:])) for each in releases()]


def periods(release, date_type="last_modified_date"):
    asked = release.request["body"]["filters"]["time_period"]
    return [(each["start_date"], each["end_date"]) for each in asked if each["date_type"] == date_type]


def assert_mirrors(site):
    rows = query(LEDGER, "SELECT award_id, obligated FROM latest_observed")
    expected = {key: row["total_obligated_amount"] for key, row in site.awards.items()}
    assert {row["award_id"]: row["obligated"] for row in rows} == expected
    assert not uncovered_days(releases())
    assert not Ledger(LEDGER).state().in_quarantine


def test_ten_troubled_days_end_in_the_right_history(site):
    site.load_data(*awards(1))
    cron("--since", day(1))
    for number in range(2, 11):
        # Besides yesterday's awards, each load brings one that was modified two days before.
        late = [(f"late-{number}", day(number - 2), "7.00", "B")] if number > 2 else []
        site.load_data(
            *awards(number, "ABCDAB" if number == 6 else "A"), ("1-0", day(number), f"{number}.00", "A"), *late
        )
        site.times_out = lambda rows, number=number: number == 7 and len(rows) > 2
        if number in (3, 4):
            continue
        site.failures = number == 5
        site.fail("files", cut, times=ATTEMPTS if number == 8 else 1)
        site.fail("count", status(429))
        site.fail("status", dropped)
        cron(expect=3 if number == 8 else 0)
    assert_mirrors(site)
    run("verify", LEDGER, "--deep")


def test_each_window_overlaps_the_last_and_is_recorded_with_its_request(site):
    site.load_data(*awards(1), *awards(5), days=5)
    cron("--since", day(1))
    site.load_data(*awards(8), days=3)
    cron()
    assert windows() == [(1, 5), (3, 8)]
    release = releases()[1]
    assert release.edition == "2026-09-09T06:00:00"
    assert (release.request["body"], release.request["count"]) == (site.asked("search")[-2].body, 2)
    assert release.files[0].url.startswith(f"{site.url}/files/")


@pytest.mark.parametrize("kinds", ["A", "ABCDABCD"])
def test_a_second_sync_before_the_next_data_load_downloads_and_writes_nothing(site, kinds):
    site.load_data(*awards(1, kinds))
    cron()
    before, downloads, jobs = files_in(LEDGER), len(site.asked("files")), len(site.jobs)
    assert cron().out.startswith("Nothing new.")
    assert (files_in(LEDGER), len(site.asked("files")), len(site.jobs)) == (before, downloads, jobs)
    site.load_data(*awards(1, "A", "9.00"), days=0)
    cron()
    assert_mirrors(site)


def test_days_that_the_source_has_yet_to_load_are_not_taken_as_covered(site):
    site.load_data(*awards(1))
    cron("--since", day(1))
    for _ in range(6):
        site.now += timedelta(days=1)
        cron()
    site.load_data(*awards(2), *awards(8))
    cron()
    assert windows() == [(1, 1), (1, 8)]
    assert_mirrors(site)


@pytest.fixture
def quarter(site):
    """A ledger that has covered days 1 to 88. The Defense records of days 1 to 8 are not public yet."""
    site.hold_back(*((f"DOD-{number}", day(number), "5.00", "D") for number in range(1, 9)))
    site.load_data(*awards(88), days=88)
    cron("--since", day(1))


@pytest.mark.parametrize("runs", [slow(range(89, 100)), slow([99]), [91, 97, 99]])
def test_records_published_90_days_late_arrive_by_default(site, quarter, runs):
    site.hold_back(("DOD-slow", day(2), "6.00", "D"), days=93)
    site.hold_back(("DOD-early", day(3), "7.00", "D"), days=87)
    for number in range(89, 100):
        site.load_data(*awards(number))
        if number in runs:
            cron()
    assert len(site.awards) == 22
    assert_mirrors(site)


def test_late_days_are_recorded_in_the_request_and_are_no_coverage(site, quarter):
    site.cap = 100
    site.load_data(*awards(92), days=4)
    cron()
    last = releases()[-1]
    assert periods(last) == [(day(1), day(2)), (day(86), day(92))]  # none from before the ledger's first day
    assert (last.window.start, last.window.end, last.request["late"]) == (day(86), day(92), [day(1), day(2)])
    before, downloads = files_in(LEDGER), len(site.asked("files"))
    cron()
    assert (files_in(LEDGER), len(site.asked("files"))) == (before, downloads)


def test_a_crash_among_late_days_loses_none(site, quarter):
    site.load_data(*awards(98), days=10)
    site.fail("files", lambda answer: answer, times=2)
    site.fail("files", dropped, times=ATTEMPTS)
    cron(expect=3)
    assert day(88) < releases()[-1].window.end < day(98)
    site.load_data(*awards(110), days=12)
    cron()
    assert_mirrors(site)


def test_a_late_day_that_cannot_be_fetched_can_be_passed(site, quarter, obey):
    site.writes = lambda rows: [row for row in rows if row[site.KEY] != "DOD-4"]
    site.load_data(*awards(93), *awards(98), days=10)
    obey(cron(expect=3))
    site.load_data(*awards(99))
    cron()
    assert len(query(LEDGER, "FROM latest_observed WHERE award_id LIKE 'DOD%'")) == 7


def test_days_left_out_on_purpose_are_not_asked_for_late_either(site):
    site.load_data(*awards(1))
    cron("--since", day(1))
    site.load_data(*awards(88), days=87)
    cron("--since", day(4), "--accept-gap", "unfetchable")
    site.load_data(*awards(95), days=7)
    cron()
    assert periods(releases()[-1]) == [(day(1), day(1)), (day(4), day(5)), (day(86), day(95))]


def test_a_catch_up_asks_for_no_modification_day_twice(site):
    site.load_data(*awards(1), *awards(120), days=120)
    cron("--since", day(1))
    cron()
    assert [periods(each) for each in releases()] == [[(day(n), day(min(n + 30, 120)))] for n in (1, 32, 63, 94)]


def test_late_days_go_back_to_the_first_download_that_was_appended_by_hand(site):
    Path("by-hand.csv").write_text(",".join(HEADER) + "\n")
    run("append", LEDGER, "by-hand.csv", "--edition", day(1))
    site.hold_back(("DOD", day(2), "5.00", "D"))
    site.load_data(*awards(92), days=92)
    cron()
    assert_mirrors(site)


def test_a_narrow_feed_gets_late_records_while_it_has_no_new_ones(site):
    Path("feed.toml").write_text(site.feed('filters = { agencies = [{ name = "DOD" }] }'))
    run("feed", "correct", LEDGER, "--feed", "feed.toml", "--reason", "one agency")
    site.hold_back(("DOD-late", day(2), "5.00", "D"))
    site.load_data(("DOD-corrected", day(40), "1.00", "D"), days=40)
    cron("--since", day(1))
    site.load_data(*awards(92), days=52)
    cron()
    assert len(query(LEDGER, "FROM latest_observed")) == 2


def test_late_days_can_be_switched_off(site, quarter):
    Path("feed.toml").write_text(site.feed().replace("late_days = 90", "late_days = 0"))
    run("feed", "correct", LEDGER, "--feed", "feed.toml", "--reason", "no Defense")
    site.load_data(*awards(92), days=4)
    cron()
    assert periods(releases()[-1]) == [(day(86), day(92))]


def test_a_file_with_fewer_rows_than_its_job_reports_is_split_and_never_loaded(site):
    site.writes = lambda rows: rows[:2]
    site.load_data(*awards(1, "AB"), ("two\nlines", day(2), "1.00", "A"), days=2)
    cron("--since", day(1))
    assert windows() == [(1, 1), (2, 2)]
    assert_mirrors(site)


def test_a_short_file_that_cannot_be_split_covers_nothing(site):
    site.writes = lambda rows: rows[:2]
    site.load_data(*awards(1, "AAA"))
    assert "has 2 rows, where the count is 3" in cron("--since", day(1), expect=3).err
    assert not any(each.window or each.rows for each in releases())


@pytest.mark.parametrize("damage", [lambda data: data[:120] + bytes(20) + data[140:], lambda _: b"<html>"])
def test_a_damaged_zip_is_worth_another_run(site, damage):
    site.load_data(*awards(1))
    site.fail("files", lambda answer: Answer(damage(answer.body)))
    cron(expect=3)
    cron()
    assert_mirrors(site)


def test_a_window_past_the_cap_is_split_by_day_and_then_by_type(site):
    site.load_data(*awards(1, "AB"), *awards(2, "AABCCD"), *awards(3), days=3)
    cron("--since", day(1))
    assert windows() == [(1, 1), None, (2, 2), (3, 3)]
    assert [each.request["body"]["filters"]["award_type_codes"] for each in releases()[1:3]] == [["A", "B"], ["C", "D"]]
    assert query(LEDGER, "SELECT count(*) AS n FROM memberships") == [{"n": 9}]
    assert_mirrors(site)


@pytest.mark.parametrize("crash_at", [slow(1), 2, slow(3)])
@pytest.mark.parametrize("days_later", [0, 9])
def test_no_day_is_skipped_after_a_crash_between_parts(site, crash_at, days_later):
    site.load_data(*awards(1, "AABCCD"), *awards(2, "AABCCD"), days=2)
    site.fail("files", lambda answer: answer, times=crash_at)
    site.fail("files", dropped, times=ATTEMPTS)
    cron("--since", day(1), expect=3)
    assert len(releases()) == crash_at
    if days_later:
        site.load_data(*awards(11), days=days_later)
    cron()
    assert_mirrors(site)
    assert days_later or len(releases()) == 4


def test_a_counted_download_of_exactly_the_cap_is_whole(site):
    site.load_data(*awards(1, "AAAA"))
    assert "truncated" not in cron().out
    assert [each.rows for each in releases()] == [4]


def test_a_job_that_timed_out_is_split_and_never_loaded(site):
    site.times_out = lambda rows: len(rows) > 2
    site.load_data(*awards(1, "AB"), *awards(2), days=2)
    cron("--since", day(1))
    assert (windows(), len(site.asked("files"))) == ([(1, 1), (2, 2)], 2)


@pytest.mark.parametrize(("kinds", "problem"), [("AAA", "has 1 row, where the count is 3"), ("AAAAA", "has 5 awards")])
def test_a_day_that_cannot_be_fetched_holds_up_no_other_and_can_be_given_up(site, obey, kinds, problem):
    site.times_out = lambda rows: sum(row["last_modified_date"].startswith(day(2)) for row in rows) > 2
    site.load_data(*awards(1), *awards(2, kinds), *awards(3), days=3)
    assert problem in cron("--since", day(1), expect=3).err
    assert [each for each in windows() if each] == [(1, 1), (3, 3)]
    before = files_in(LEDGER)
    result = cron(expect=3)
    assert files_in(LEDGER) == before
    obey(result)
    site.load_data(*awards(4))
    cron()
    assert windows()[-1] == (3, 4)


def test_a_day_that_is_owed_is_asked_for_until_it_comes(site):
    site.times_out = lambda rows: sum(row["last_modified_date"].startswith(day(1)) for row in rows) > 2
    site.load_data(*awards(1, "AAA"), *awards(2), days=2)
    cron("--since", day(1), expect=3)
    site.load_data(*awards(9), days=7)
    assert run("sync", LEDGER, "--json", expect=3).json["pending"] == [{"edition": day(1), "cause": "incomplete"}]
    site.times_out = lambda rows: False
    site.load_data(*awards(10))
    cron()
    assert releases()[-1].request["owed"] == []
    assert_mirrors(site)


def test_a_day_that_is_owed_does_not_shorten_the_overlap(site):
    site.load_data(*awards(1), *awards(2, "AAAAA"), *awards(3), days=3)
    cron("--since", day(1), expect=3)
    site.load_data(("late", day(1), "1.00", "A"), *awards(4))
    cron(expect=3)
    assert query(LEDGER, "SELECT award_id FROM latest_observed WHERE award_id = 'late'")


def test_since_fills_uncovered_days_once_and_opens_no_hole_unasked(site, obey):
    site.load_data(*awards(1))
    cron("--since", day(1))
    site.load_data(*awards(2), *awards(7), days=7)
    obey(cron("--since", day(7), expect=1))
    cron("--since", day(1))
    cron("--since", day(1))
    assert windows() == [(1, 1), (7, 7), (2, 7)]
    assert_mirrors(site)


def test_a_long_catch_up_goes_by_months(site):
    site.load_data(("old", "2026-07-01", "1.00", "A"), *awards(1))
    cron("--since", "2026-07-01")
    assert [(each.window.end, each.rows) for each in releases()] == [("2026-07-31", 1), ("2026-08-31", 0), (day(1), 1)]


def test_a_filter_that_the_source_drops_is_refused(site):
    Path("feed.toml").write_text(site.feed('filters = { agences = [{ name = "NASA" }] }'))
    run("feed", "correct", LEDGER, "--feed", "feed.toml", "--reason", "one agency")
    site.load_data(*awards(1))
    assert "dropped or changed `agences`" in cron(expect=1).err
    assert not releases()


@pytest.mark.parametrize(
    "change", [{"download_types": ["elasticsearch_transactions"]}, {"filters": {"award_type_codes": [*"ABCD"]}}]
)
def test_a_request_that_was_understood_otherwise_is_refused(site, change):
    site.load_data(*awards(1))
    site.fail("search", lambda it: Answer(it.body | {"download_request": it.body["download_request"] | change}))
    assert "not the one asked for" in cron(expect=1).err
    assert not releases()


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("failures", 4, "OperationalError: gone"),
        ("states", ["running"], "still running"),
        ("states", ["unknown"], "404"),
    ],
)
def test_a_job_that_does_not_finish_is_exit_3(site, monkeypatch, name, value, text):
    monkeypatch.setattr("ledger.sync.usaspending_api.JOB_TIME", 150)
    setattr(site, name, value)
    site.load_data(*awards(1))
    assert text in cron(expect=3).err


def test_a_new_column_is_quarantined_once_and_the_remedy_needs_no_download(site, obey):
    site.load_data(*awards(1))
    cron()
    site.header = [*HEADER, "brand_new"]
    site.load_data(*awards(2))
    cron(expect=1)
    obey(cron(expect=1))
    assert len(site.asked(releases()[-1].files[0].name)) == 1
    assert_mirrors(site)


def test_a_withdrawn_download_is_not_loaded_again_and_its_days_are_fetched_anew(site):
    for number in (1, 2):
        site.load_data(*awards(number))
        cron()
    run("withdraw", LEDGER, releases()[-1].edition, "--reason", "bad data")
    assert "withdrawn" in cron().err
    assert len(releases()) == 1
    site.load_data()
    cron()
    assert_mirrors(site)


def test_a_withdrawn_edition_from_the_future_dates_no_download(site, obey):
    today, site.now = site.now, site.now.replace(year=2062)
    Path("by-hand.csv").write_text(",".join(HEADER) + "\n")
    run("append", LEDGER, "by-hand.csv", "--edition", "2062-09-01")
    site.now = today
    site.load_data(*awards(1))
    obey(cron(expect=1))
    cron()
    assert [each.edition for each in releases()] == ["2026-09-02T06:00:00"]


def test_windows_are_not_fetched_into_a_feed_of_whole_lists(site):
    Path("feed.toml").write_text(site.feed().replace('releases = "window"', 'releases = "snapshot"'))
    run("feed", "correct", LEDGER, "--feed", "feed.toml", "--reason", "whole lists")
    assert "would seem to have left" in cron(expect=2).err
    assert not site.requests


def test_pins_make_no_sense_without_manifests(site):
    assert "no manifests" in cron("--pin-new", expect=2).err

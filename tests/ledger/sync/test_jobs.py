"""What `sync` does about jobs that are needless, slow or failing, and about a firewall."""

import pytest

from ledger import Ledger
from ledger.model.editions import day_after
from tests.support.command import files_in, query, run
from tests.support.downloads import BLOCKED, Action, Downloads
from tests.support.effort import slow
from tests.support.loopback import skipping_waits, status


def day(number):
    return day_after("2026-08-31", number)


@pytest.fixture
def site(open_site):
    site = open_site(Downloads(), "ledger", cap=500_000)
    site.states = ["finished"]
    return site


@pytest.fixture
def four_days(site):
    site.load_data(
        *((f"{kind}{number}", day(number), "1.00", kind) for number in (1, 2, 3, 4) for kind in "AC"), days=4
    )


def held(ledger="ledger"):
    return {row["award_id"] for row in query(ledger, "SELECT award_id FROM latest_observed")}


def windows(ledger):
    return [(each.window.start, each.window.end) for each in Ledger(ledger).history().releases if each.window]


@pytest.mark.parametrize("trouble", ["fails", "is_slow"])
def test_a_job_that_is_too_large_to_finish_is_split(site, four_days, trouble):
    setattr(site, trouble, lambda rows: len(rows) > 4)
    run("sync", "ledger", "--since", day(1))
    assert held() == site.awards.keys()
    assert windows("ledger") == [(day(1), day(2)), (day(3), day(4))]


def test_a_job_of_a_size_that_is_known_to_fail_is_never_submitted(site, four_days, monkeypatch):
    monkeypatch.setattr("ledger.sync.usaspending.LARGE_JOB", 5)
    run("sync", "ledger", "--since", day(1))
    assert [job["count"] for job in site.jobs.values()] == [4, 4]


def test_an_award_that_fails_every_job_holds_up_no_other_and_its_day_is_owed(site, four_days):
    site.fails = lambda rows: site.awards["A2"] in rows
    result = run("sync", "ledger", "--since", day(1), "--json", expect=3)
    assert result.json["pending"] == [{"edition": day(2), "cause": "incomplete"}]
    assert "OperationalError: gone" in result.err
    assert held() == site.awards.keys() - {"A2"}
    site.fails = lambda rows: False
    site.load_data()
    run("sync", "ledger")
    assert held() == site.awards.keys()


def test_a_service_whose_jobs_all_fail_is_not_asked_for_every_part(site):
    site.load_data(*((f"A{number}", day(number), "1.00", "A") for number in range(1, 32)), days=31)
    site.fails = lambda rows: True
    assert "--accept-gap" in run("sync", "ledger", "--since", day(1), expect=3).err
    assert len(site.jobs) <= 24  # of 183
    site.fails = lambda rows: False
    run("sync", "ledger", "--since", day(1))
    assert held() == site.awards.keys()


def test_a_job_that_never_starts_is_polled_ever_more_slowly_and_not_split(site, four_days, monkeypatch):
    monkeypatch.setattr("ledger.sync.usaspending_api.JOB_TIME", 600)
    monkeypatch.setattr("ledger.web.client.Web._wait_for_turn", lambda _: None)
    site.states = ["ready"]
    with skipping_waits() as sleep:
        assert "it is ready" in run("sync", "ledger", "--since", day(1), expect=3).err
    assert [int(call.args[0]) for call in sleep.call_args_list] == [1, 2, 4, 8, 16, 32, *[60] * 9]
    assert len(site.jobs) == 1


@pytest.mark.parametrize("path", ["count", "search", "status", "files"])
def test_the_first_page_of_a_firewall_is_the_last_request(site, four_days, path):
    site.fail(path, lambda _: BLOCKED)
    assert "firewall" in run("sync", "ledger", "--since", day(1), expect=3).err
    assert site.asked(path) == site.requests[-1:]
    run("sync", "ledger", "--since", day(1))
    assert held() == site.awards.keys()


def test_a_server_error_that_is_no_web_page_is_retried(site, four_days):
    site.fail("count", status(500, {"detail": "No database"}))
    site.fail("files", status(503, b"<?xml version='1.0'?><Error><Code>SlowDown</Code></Error>"))
    site.fail("search", status(503, b"<html>Back soon</html>", retry_after=30))
    run("sync", "ledger", "--since", day(1))
    assert held() == site.awards.keys()


@pytest.fixture
def acme(site, monkeypatch):
    """The ledger "acme" follows one recipient, whose only award changed on day 1."""
    monkeypatch.setattr("ledger.sync.freshness.now", lambda: site.now)
    run("init", "acme", "--feed", "feed.toml", "--recipient", "ACME")
    site.load_data()
    site.act("ACME_1", 2, Action(day(1), day(1), 10), "A")
    run("sync", "acme")


def test_quiet_days_take_no_job_and_are_covered_and_fresh(site, acme):
    for today in (10, 20):
        site.load_data(("other", day(today), "1.00", "A"), days=10)
        run("sync", "acme", "--max-age", "1d")
    assert all(job["count"] for job in site.jobs.values())
    assert windows("acme") == [(day(-88), day(1)), (day(-1), day(10)), (day(8), day(20))]
    before = files_in("acme")
    assert run("sync", "acme").out.startswith("Nothing new.")
    assert files_in("acme") == before
    run("verify", "acme", "--deep")
    site.load_data(("ACME_2", day(21), "1.00", "A"))
    run("sync", "acme")
    assert held("acme") == {"ACME_1", "ACME_2"}


def test_a_correction_on_a_day_with_no_award_is_fetched_once(site, acme):
    for today in (10, 20):
        site.load_data(("other", day(today), "1.00", "A"), days=10)
        site.act("ACME_1", 1, Action(day(-9), day(today), today), "A")
        run("sync", "acme")
    assert query("acme", "SELECT obligated FROM latest_observed") == [{"obligated": "30.00"}]
    again = run("sync", "acme")
    assert (again.out.startswith("Nothing new."), again.err) == (True, "")


@pytest.mark.parametrize("agencies", [slow(["DOE"]), ["DOE", "NASA"]])
def test_a_renamed_agency_stops_the_sync_until_the_feed_has_its_new_name(site, tmp_path, monkeypatch, agencies):
    def feed(*names):
        entries = ", ".join(f'{{ name = "{name}" }}' for name in names)
        (tmp_path / "mine.toml").write_text(site.feed(f"filters = {{ agencies = [{entries}] }}"))
        return "mine.toml"

    monkeypatch.setattr("ledger.sync.freshness.now", lambda: site.now)
    run("init", "mine", "--feed", feed(*agencies))
    site.load_data(("DOE_1", day(1), "1.00", "A"), ("NASA_1", day(1), "1.00", "A"))
    run("sync", "mine")
    site.renamed["DOE"] = "Power"
    for today in (5, 15):
        site.load_data((f"DOE_{today}", day(today), "1.00", "A"), days=10)
        error = run("sync", "mine", expect=1).err
        assert ("DOE" in error, "renamed" in error, "NASA" in error) == (True, True, False)
    run("fresh", "mine", "--max-age", "2d", expect=1)
    run("feed", "correct", "mine", "--feed", feed("Power", *agencies[1:]), "--reason", "renamed")
    run("sync", "mine", "--max-age", "2d")
    assert held("mine") >= {"DOE_1", "DOE_5", "DOE_15"}

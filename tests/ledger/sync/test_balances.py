"""A synced ledger keeps USAspending's balances, whatever moves them."""

import random
from collections import defaultdict
from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.log.history import uncovered_days
from ledger.model.editions import day_after
from ledger.sync.usaspending_api import Count
from ledger.web.client import ATTEMPTS
from projections import Views
from tests.support.command import query, run
from tests.support.downloads import HEADER, Action, AssistanceDownloads, Downloads
from tests.support.effort import EFFORT, slow
from tests.support.loopback import dropped
from tests.support.releases import to_csv


def day(number):
    return day_after("2026-08-31", number)


def balances(ledger="ledger"):
    rows = query(ledger, "SELECT award_id, obligated FROM latest_observed")
    return {row["award_id"]: row["obligated"] for row in rows}


def true_balances(site):
    return {key: row["total_obligated_amount"] for key, row in site.awards.items()}


@pytest.fixture
def site(open_site):
    return open_site(Downloads(), "ledger", cap=500)


def history_of_actions(rng):
    """By the day on which each becomes public: (award, number, action)."""
    public, made = defaultdict(list), defaultdict(list)

    def record(key, number, acted, modified):
        embargo = acted + 90 if key.startswith("DOD") else 0
        public[max(modified, embargo)].append((key, number, Action(day(acted), day(modified), rng.randrange(1, 999))))

    for today in range(1, 121):
        keys = [*made]
        new = [f"CIV_{today}_{rng.choice(['0001', f'80NSSC{today:04}', f'NNX (A+B) {today}'])}"]
        for key in new + [f"DOD_W912{today:04}"] * (today % 2) + rng.sample(keys, min(len(keys), 1)):
            lag = rng.choice([0, 4, 30, 85]) if key.startswith("DOD") else 0
            made[key].append(today - lag)
            record(key, len(made[key]), today - lag, today)
        if several := [key for key in keys if len(made[key]) > 1]:
            corrected = rng.choice(several)
            record(corrected, 1, made[corrected][0], today)
            back_dated = rng.choice(keys)
            made[back_dated].append(made[back_dated][0] - 5)
            record(back_dated, len(made[back_dated]), made[back_dated][-1], today)
    return public


@pytest.mark.parametrize(("server", "kind"), [(Downloads, "A"), slow(AssistanceDownloads, "04")])
def test_120_days_end_with_every_balance_right(open_site, server, kind):
    site, rng = open_site(server(), "ledger", cap=500), random.Random(16)
    site.states = ["finished"]
    public, ledger = history_of_actions(rng), Ledger("ledger")
    for today in range(1, 121):
        site.load_data()
        for key, number, action in public[today]:
            site.act(key, number, action, kind)
        if today == 50:
            site.act("CIV_DELETED", 1, Action(day(50), day(50), 1), kind)
            site.delete("CIV_DELETED")
        if EFFORT > 1 or today in (1, 2, 20, 50, 51, 75, 95, 110, 119, 120):
            ledger.sync()
            assert today not in (51, 110) or balances() == true_balances(site)
    assert balances() == true_balances(site)
    releases = ledger.history().releases
    assert not uncovered_days(releases)
    assert {each.request["shortfall"] for each in releases} == {0, 1}


@pytest.fixture
def corrected(site):
    """The ledger has two delivery orders numbered 0001 and one award more. Then two first actions are corrected."""
    site.load_data()
    for key in ("CONT_X_0001", "Y_0001", "CONT_Z_80NSSC(1)"):
        site.act(key, 1, Action(day(-9), day(-9), 1), "A")
        site.act(key, 2, Action(day(1), day(1), 10), "A")
    run("sync", "ledger")
    site.load_data(("other", day(10), "1.00", "A"), days=9)
    run("sync", "ledger")
    site.load_data(("other", day(11), "1.00", "A"))
    for key in ("CONT_X_0001", "CONT_Z_80NSSC(1)"):
        site.act(key, 1, Action(day(-9), day(11), 5), "A")


def test_only_corrected_awards_that_the_ledger_has_are_fetched_again(site, corrected):
    site.act("NEVER_SEEN0001", 1, Action(day(-40), day(11), 1), "A")
    site.act("NEVER_SEEN0001", 2, Action(day(-30), day(-30), 1), "A")
    run("sync", "ledger")
    assert balances() == {"CONT_X_0001": "15.00", "Y_0001": "11.00", "CONT_Z_80NSSC(1)": "15.00", "other": "1.00"}
    assert [(each.rows, bool(each.window)) for each in Ledger("ledger").history().releases[2:]] == [
        (1, False),
        (1, False),
        (1, True),
    ]


def moved(**point):
    with Views("ledger", **point) as views:
        return views.moved_awards().award_ids


@pytest.mark.parametrize("is_resumed", [slow(False), True])
def test_the_awards_that_moved_are_those_of_the_whole_last_sync(site, corrected, is_resumed):
    site.load_data(("other", day(11), "2.00", "A"), ("more", day(50), "1.00", "A"), days=39)
    if is_resumed:
        site.fail("files", lambda answer: answer, times=3)
        site.fail("files", dropped, times=ATTEMPTS)
        run("sync", "ledger", expect=3)
    run("sync", "ledger")
    assert moved() == ["CONT_X_0001", "CONT_Z_80NSSC(1)", "other"]
    site.pages["/api/v2/transactions/"] = {"results": [], "page_metadata": {"hasNext": False}}
    assert "3 awards moved in the 4 editions" in run("transactions", "ledger", "--max-awards", 2).err
    assert [each.body["award_id"] for each in site.asked("v2/transactions")] == moved()[:2]
    site.load_data(("more", day(51), "2.00", "A"))
    run("sync", "ledger")
    assert moved() == ["more"]


@pytest.mark.parametrize("crash_at", [1, 3])
def test_no_correction_is_lost_in_a_crash(site, corrected, crash_at):
    site.fail("files", lambda answer: answer, times=crash_at)
    site.fail("files", dropped, times=ATTEMPTS)
    run("sync", "ledger", expect=3)
    site.load_data(("other", day(30), "1.00", "A"), days=19)
    run("sync", "ledger")
    assert balances() == true_balances(site)


def test_a_defense_action_arrives_on_the_day_that_it_is_public(site):
    site.load_data(("other", day(1), "1.00", "A"))
    run("sync", "ledger")
    site.load_data(("other", day(2), "1.00", "A"))
    site.act("DOD", 1, Action(day(2 - 90), day(2 - 60), 7), "A")
    run("sync", "ledger")
    assert balances()["DOD"] == "7.00"


@pytest.mark.parametrize(
    ("count", "rows", "is_whole"),
    [
        (3, 2, True),
        (10_000, 9_999, True),
        (25_000, 24_900, True),
        (20_001, 20_000, False),  # a timeout after two pages
        (20_001, 19_999, False),  # the same, with a stale entry
        (5_000, 4_000, False),
        (500_001, 500_000, False),
    ],
)
def test_a_small_shortfall_is_told_from_a_cut(count, rows, is_whole):
    assert Count(count, 500_000).admits(rows) == is_whole


def test_a_download_by_hand_with_a_multiple_of_10000_rows_is_doubted(site):
    Path("a.csv").write_bytes(to_csv([{site.KEY: f"A{number}"} for number in range(10_000)], HEADER))
    append = "append", "ledger", "a.csv", "--edition", day(1)
    assert "a multiple of 10,000" in run(*append, expect=1).err
    run(*append, "--accept-truncated", "counted on the site")


@pytest.mark.parametrize("option", [("--agency", "NASA"), ("--recipient", "acme")])
def test_one_init_and_one_sync_give_a_ledger_of_one_agency_or_recipient(site, option):
    site.load_data(("NASA_ACME_1", day(-60), "1.00", "A"), ("DOE_OTHER_2", day(1), "2.00", "A"))
    run("init", "mine", "--feed", "feed.toml", *option)
    run("sync", "mine")
    assert balances("mine") == {"NASA_ACME_1": "1.00"}


def test_an_agency_that_matches_nothing_is_refused(site):
    site.load_data(("NASA_1", day(1), "1.00", "A"))
    run("init", "mine", "--feed", "feed.toml", "--agency", "NSAA")
    assert "No award at USAspending matches" in run("sync", "mine", expect=1).err
    assert "takes no agency" in run("init", "other", "--feed", "webtruffle", "--agency", "NASA", expect=2).err


def test_a_refetch_keeps_to_the_feeds_own_award_ids(site):
    Path("feed.toml").write_text(site.feed('filters = { award_ids = ["80NSSC-1"] }'))
    run("init", "mine", "--feed", "feed.toml")
    site.load_data()
    site.act("X_80NSSC-1", 2, Action(day(1), day(1), 10), "A")
    run("sync", "mine")
    for today in (10, 11):
        site.load_data(("OTHER_80NSSC01", day(today), "1.00", "A"), days=9)
        site.act("X_80NSSC-1", 1, Action(day(-9), day(today), today), "A")
        run("sync", "mine")
    assert balances("mine") == {"X_80NSSC-1": "21.00"}


def test_a_crash_does_not_forgive_a_day_whose_actions_were_cut(open_site):
    site = open_site(Downloads(), "ledger", cap=2, page=1)
    site.load_data(("first", day(1), "1.00", "A"))
    run("sync", "ledger")
    site.load_data(("c1", day(2), "1.00", "C"), ("c2", day(2), "1.00", "C"))
    for number in range(3):
        site.act("busy", number, Action(day(2), day(2), 1), "A")
    answer = site.answer
    site.answer = lambda asked: None if "['C', 'D']" in str(asked.body) else answer(asked)  # the day's last part
    run("sync", "ledger", expect=3)
    assert "busy" in balances()
    site.answer = answer
    assert run("sync", "ledger", "--json", expect=3).json["pending"] == [{"edition": day(2), "cause": "incomplete"}]
    assert balances() == true_balances(site)

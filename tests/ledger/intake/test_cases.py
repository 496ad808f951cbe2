"""Cuts of real files, each of which stands for a kind of file, with its right answer."""

import pytest

from ledger.api import Ledger
from tests.support.command import assert_figures, query, run


@pytest.fixture
def cases(samples):
    return samples / "cases"


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger"


def draft(ledger, folder, *columns):
    drafted, feed = run("feed", "draft", folder, *(f"--column={each}" for each in columns)), ledger.with_suffix(".toml")
    feed.write_text(drafted.out, encoding="utf-8")
    return feed, drafted.err


def load(ledger, feed, release):
    run("init", ledger, "--feed", feed)
    printed = run("append", ledger, release).out
    run("verify", ledger, "--deep")
    return printed


@pytest.mark.parametrize(
    ("case", "key", "amount", "editions", "awards", "total"),
    [
        ("dollar-signs", "Grant Number", "usaspending_obligated", 1, 6, "4126904.00"),
        ("trailing-comma", "Contract ID", "Action Obligation ($)", 1, 5, "1084249.87"),
        ("identical-rows", "project_number", "award_amount", 1, 6, "3025227.00"),
        ("time-in-name", "PIID", "total_contract", 3, 4, "25299248.00"),
        ("two-amounts", "piid", "amount_obligated_total", 1, 6, "649768.89"),
        ("scrape-time", "piid", "value", 2, 5, "5890781.00"),
    ],
)
def test_a_drafted_feed_gives_the_right_total(cases, ledger, case, key, amount, editions, awards, total):
    feed, _ = draft(ledger, cases / case, f"award_id={key}", f"obligated={amount}")
    printed = load(ledger, feed, cases / case)
    assert_figures(ledger, {"editions": editions, "awards": awards, "obligated_latest": total})
    if case == "identical-rows":
        assert "Left out 2 repeated rows" in printed
    if case == "scrape-time":
        assert_figures(ledger, {"updated": 0})


def test_a_column_that_is_blank_on_one_day_is_not_offered_as_the_key(cases, ledger):
    _, notes = draft(ledger, cases / "time-in-name")
    assert '"internal_id" is blank in some rows' in notes
    assert 'Unique and never blank: "url", "PIID", "idvPIID", "business_name".' in notes


def test_of_two_amounts_the_draft_takes_neither(cases, ledger):
    feed, notes = draft(ledger, cases / "two-amounts", "award_id=piid")
    assert 'Choose between "amount_obligated", "amount_obligated_total"' in notes
    assert "`columns.obligated` is empty" in run("init", ledger, "--feed", feed, expect=1).err


@pytest.mark.parametrize(
    "end", ["Page Construction,B,2\nPage 1 of 1,,\n", "Sum (USA) Inc,B,2\n", "T,B,2\nTotal,2,3\nData as of 2026\n"]
)
def test_a_drafted_footer_takes_no_award(tmp_path, ledger, end):
    (file := tmp_path / "awards_2026-01-05.csv").write_text(f"name,id,amount\nS,A,1\n{end}")
    load(ledger, draft(ledger, file, "award_id=id", "obligated=amount")[0], file)
    assert_figures(ledger, {"awards": 2, "obligated_latest": "3.00"})


def test_a_draft_reads_every_suffix_that_its_pattern_will_load(tmp_path, ledger):
    (folder := tmp_path / "series").mkdir()
    (folder / "awards_2026-01-05.tsv").write_text("id\tname\nA\tS\nA\tT\n")
    (folder / "awards_2026-01-06.csv").write_text("id,name\nA,S\nB,T\n")
    feed, notes = draft(ledger, folder)
    assert '"id" repeats within a list' in notes
    assert 'pattern = "awards_{YYYY}-{MM}-{DD}.csv"' in feed.read_text()


def test_an_older_header_loads_and_its_new_columns_make_no_update(cases, ledger):
    first, second, third = sorted((cases / "older-header").iterdir())
    assert "total_outlayed_amount" in load(ledger, "usaspending", first)
    assert_figures(ledger, {"awards": 5, "obligated_latest": "28207.00", "outlay_latest": None})
    run("append", ledger, second, "--accept-schema", "the site added columns")
    run("append", ledger, third)
    assert [row["updated"] for row in query(ledger, "SELECT updated FROM releases ORDER BY edition")] == [0, 0, 5]


def test_a_download_with_tabs(cases, ledger):
    load(ledger, "usaspending", cases / "tab-separated")
    assert_figures(ledger, {"awards": 5, "obligated_latest": "60374.50"})


@pytest.mark.parametrize("name", ["CONT_AWD_*.zip", "FY2025_*.zip"])
def test_transactions_of_one_award_and_of_the_monthly_archive(cases, ledger, name):
    (file,) = (cases / "transaction-zips").glob(name)
    run("init", ledger, "--feed", "usaspending")
    run("transactions", ledger, "--file", file)
    assert query(ledger, "SELECT count(*) AS n, sum(amount) AS total FROM transactions") == [
        {"n": 5, "total": "17237186.00"}
    ]
    run("verify", ledger, "--deep")


@pytest.mark.parametrize("is_drafted", [False, True])
def test_a_grant_is_one_award_under_its_old_key_and_its_new_one(cases, ledger, is_drafted):
    folder = cases / "grants-rekeyed"
    load(ledger, draft(ledger, folder)[0] if is_drafted else "usaspending-assistance", folder)
    assert_figures(ledger, {"editions": 2, "awards": 5, "updated": 0, "obligated_latest": "6475825.00"})
    keys = "SELECT assistance_award_unique_key AS key FROM memberships WHERE award_id = 'ASST_NON_0347253_049'"
    assert query(ledger, f"{keys} ORDER BY edition") == [
        {"key": "ASST_NON_0347253_4900"},
        {"key": "ASST_NON_0347253_049"},
    ]


def test_a_key_of_two_columns(cases, ledger, tmp_path):
    (tmp_path / "feed.toml").write_text(
        '[files]\npattern = "orders_{YYYY}-{MM}-{DD}.csv"\n'
        '[columns]\naward_id = ["piid", "parent_piid"]\nobligated = "total_obligated_amount"'
    )
    load(ledger, tmp_path / "feed.toml", cases / "two-column-key")
    assert_figures(ledger, {"awards": 3, "obligated_latest": "60.00"})


def test_real_grants_and_loans(samples, real_expected, ledger):
    load(ledger, "usaspending-assistance", samples / "real" / "grants")
    assert_figures(ledger, real_expected["grants"])
    state = Ledger(ledger).state()
    grouped = [name for names in state.feed.groups.values() for name in names]
    assert sorted(grouped) == sorted(state.in_order()[0].header)

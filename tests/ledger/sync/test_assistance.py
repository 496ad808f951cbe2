"""Syncing the built-in feed of grants and loans."""

import csv
from pathlib import Path

import pytest

from ledger import Ledger
from tests.support.command import files_in, query, run
from tests.support.downloads import AssistanceDownloads
from tests.support.releases import to_csv

CODES = [*(f"{number:02}" for number in range(2, 12)), "-1", *(f"F{number:03}" for number in range(1, 11))]
AGENCY = {"awarding_agency_code": "075", "awarding_sub_agency_code": "7529"}


@pytest.fixture
def site(open_site):
    return open_site(AssistanceDownloads(), "ledger", cap=500)


def publish(site, *grants):
    site.load_data(*grants)
    for row in site.awards.values():
        row |= AGENCY


def balances():
    return {row["award_id"]: row["obligated"] for row in query("ledger", "FROM latest_observed")}


@pytest.mark.parametrize("cap", [500, 8])
def test_every_type_of_assistance_arrives_under_its_old_and_its_new_code(site, cap):
    site.cap = cap
    grants = [(f"ASST_NON_G{code}_075", "2026-09-01", "5.00", code) for code in CODES]
    publish(site, *grants, ("CONT_AWD_1", "2026-09-01", "9.00", "A"))
    run("sync", "ledger", "--since", "2026-09-01")
    assert balances() == {key: "5.00" for key, *_ in grants}
    assert [each.window.end for each in Ledger("ledger").history().releases if each.window] == ["2026-09-01"]
    before = files_in("ledger")
    assert run("sync", "ledger").out.startswith("Nothing new.")
    assert files_in("ledger") == before


def test_a_grant_from_an_old_download_is_the_one_that_sync_brings_under_its_new_key(site):
    publish(site, ("ASST_NON_R01_075", "2026-08-31", "5.00", "04"), ("ASST_NON_R02_075", "2026-08-31", "7.00", "04"))
    old = [
        row | {site.KEY: key.replace("_075", "_7529"), "total_obligated_amount": "5.00"}
        for key, row in site.awards.items()
    ]
    Path("old.csv").write_bytes(to_csv(old, site.header))
    run("append", "ledger", "old.csv", "--edition", "2026-08-31")
    assert "(0 first observed, 1 unchanged, 1 updated)" in run("sync", "ledger").out
    assert balances() == {"ASST_NON_R01_075": "5.00", "ASST_NON_R02_075": "7.00"}


def test_real_grants_synced_in_parts_give_the_figures_of_their_file(site, samples):
    [file] = (samples / "real" / "grants").glob("*PrimeAwardSummaries*")
    with file.open(newline="", encoding="utf-8-sig") as text:
        site.awards = {row[site.KEY]: row | {"last_modified_date": "2026-09-01"} for row in csv.DictReader(text)}
    site.header, site.cap = [*next(iter(site.awards.values()))], len(site.awards) - 1
    run("sync", "ledger", "--since", "2026-09-01")
    run("init", "by-hand", "--feed", site.FEED)
    run("append", "by-hand", file)
    sql = "SELECT award_id, obligated, total_face_value_of_loan FROM latest_observed ORDER BY ALL"
    assert len(balances()) == 244
    assert query("ledger", sql) == query("by-hand", sql)
    assert len(Ledger("ledger").history().releases) > 1


@pytest.mark.parametrize("grants", [[], ["ASST_NON_G1_075"]])
def test_contracts_that_are_counted_under_type_minus_1_leave_no_day_owed(site, grants):
    for day in ("2026-09-01", "2026-09-02"):  # the second run asks for actions too
        contracts = [(f"CONT_AWD_{number}", day, "9.00", "-1") for number in range(30)]
        publish(site, *contracts, *((key, day, "5.00", "-1") for key in grants))
        assert run("sync", "ledger").err == ""
    assert balances() == dict.fromkeys(grants, "5.00")
    assert Ledger("ledger").history().releases[-1].window.end == "2026-09-02"


def test_type_minus_1_excuses_no_missing_grant(site):
    grants = [(f"ASST_NON_G{number}_075", "2026-09-01", "5.00", "04") for number in range(30)]
    publish(site, *grants, ("CONT_AWD_1", "2026-09-01", "9.00", "-1"))
    site.stale = [site.awards.pop(key) for key, *_ in grants[:20]]
    assert "has 10 rows, where the count is 30" in run("sync", "ledger", expect=3).err

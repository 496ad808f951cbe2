"""The main job, on the synthetic corpus, whose answers use none of our code."""

import json
import re
import shutil
from decimal import Decimal

import pytest

from ledger.api import Ledger
from tests.support.command import all_views, assert_figures, files_in, load, query, run

# Each fault, whether its files get as far as quarantine, and the words that name its cause.
BAD = {
    "manifest-digest": (False, "manifest of .* does not match its pin"),
    "schema-digest": (False, "schema.json does not match its manifest: its SHA-256"),
    "award-digest": (False, "awards.csv does not match its manifest: its SHA-256"),
    "award-size": (False, "awards.csv does not match its manifest: its size"),
    "missing-file": (False, "awards.csv is missing"),
    "unpinned": (False, "is not pinned"),
    "schema-version": (True, "its schema version is 2.0, not 1.0"),
    "header-order": (True, "does not agree with the schema file .* in another order"),
    "extra-column": (True, "it adds 'cage_status'"),
    "row-count": (True, "row count .* is 3, where the manifest's record count is 4"),
    "change-counts": (True, "change counts .* are 1 new, 1 unchanged, 1 updated, where the manifest has 2 new"),
    "source-health": (True, "source health as 'failed'"),
    "duplicate-award": (True, "'CONT_AWD_LAST' occurs twice, in rows 4 and 5"),
    "blank-award-id": (True, "row 4, column 'award_id': the award key is blank"),
    "blank-content-hash": (True, "row 4, column 'content_hash': the content hash is blank"),
    "wrong-label": (True, "'CONT_AWD_HALVED' is labelled updated but is unchanged"),
    "known-award-labelled-new": (True, "No missed edition can make a known award new"),
    "ragged-row": (True, "row 4 has 65 fields, where the header's width is 66"),
    "not-utf8": (True, "row 3 is not UTF-8"),
}


@pytest.fixture(scope="module")
def original(edge, tmp_path_factory):
    ledger = tmp_path_factory.mktemp("good")
    run("init", ledger, "--feed", "webtruffle")
    load("append", ledger, edge / "good")
    return ledger


@pytest.fixture
def good(original, tmp_path):
    return shutil.copytree(original, tmp_path / "good")


def test_the_article_corpus_gives_its_figures_at_each_edition(url, article):
    run("init", url, "--feed", "webtruffle")
    load("append", url, article)
    for edition, figures in json.loads((article / "expected.json").read_text()).items():
        assert_figures(url, figures, "--edition", edition)
    assert_figures(
        url,
        {"updated": 864, "updates_absent_from_previous_release": 333, "obligated_all_memberships": "202845310918.86"},
    )
    for view, rows in {"memberships": 101_389, "content_states": 83_607, "latest_observed": 82_743}.items():
        assert query(url, f"SELECT count(*) AS n FROM {view}") == [{"n": rows}]
    for view in ("suppliers", "latest_observed"):
        assert query(url, f"SELECT sum(obligated) AS total FROM {view}") == [{"total": "173612813504.62"}]


def test_the_edge_corpus_gives_its_answers(good, edge):
    expected = json.loads((edge / "expected.json").read_text())
    for edition, figures in expected["good"].items():
        assert_figures(good, figures, "--edition", edition)
    load("append", good, edge / "next")
    for edition, figures in reversed(expected["next"].items()):
        assert_figures(good, figures, "--edition", edition)


def test_source_text_is_exact(good):
    (row,) = query(good, "FROM latest_observed WHERE award_id = 'CONT_AWD_TEXT_O''HARE/1%'")
    assert (row["recipient_zip"], row["set_aside_code"], row["set_aside"]) == ("00501", "NA", "null")
    assert row["description"] == ' CAFÉ "NORTH",\r\n東京\\ '
    assert query(good, "SELECT obligated FROM latest_observed WHERE award_id = 'CONT_AWD_HUGE'") == [
        {"obligated": "90071992547409.93"}
    ]


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_release_is_refused_by_its_own_cause(good, edge, fault):
    assert {folder.name for folder in (edge / "bad").iterdir()} == {*BAD}
    is_quarantined, cause = BAD[fault]
    files, releases = files_in(good), Ledger(good).state().releases

    assert re.search(cause, load("append", good, edge / "bad" / fault, expect=1).err)

    assert Ledger(good).state().releases == releases
    assert len(Ledger(good).state().in_quarantine) == is_quarantined
    assert (files_in(good) != files) == is_quarantined
    files = files_in(good)
    load("append", good, edge / "bad" / fault, expect=1)
    assert files_in(good) == files
    load("append", good, edge / "next")
    assert not Ledger(good).state().in_quarantine
    assert Ledger(good).verify().unreferenced == []


@pytest.mark.slow
def test_no_view_shows_a_release_in_quarantine(good, edge):
    views = all_views(good)
    for fault in BAD:
        load("append", good, edge / "bad" / fault, expect=1)
    assert all_views(good) == views


def test_odd_amounts_are_counted_and_never_rounded(edge, tmp_path):
    run("init", tmp_path, "--feed", "webtruffle")
    assert "4 unparsed amounts" in load("append", tmp_path, edge / "odd-amounts").out
    assert_figures(
        tmp_path, {"obligated_latest": "15.50", "obligated_latest_nonblank": 6, "obligated_latest_parsed": 2}
    )


def test_replays_in_the_order_1_2_2_1_keep_the_newer_balance(url, edge):
    run("init", url, "--feed", "webtruffle")
    for day in "1221":
        load("append", url, edge / "good" / f"2026-09-0{day}")
    (row,) = query(url, "SELECT obligated FROM latest_observed WHERE award_id = 'CONT_AWD_HALVED'")
    assert Decimal(row["obligated"]) == Decimal("27500.00")
    assert_figures(url, {"editions": 2, "checkpoint": 2})


@pytest.mark.slow
def test_with_everything_derived_deleted_every_view_is_the_same(good, edge, cache):
    before = [all_views(good, checkpoint=checkpoint) for checkpoint in (3, 5)]
    shutil.rmtree(cache)
    shutil.rmtree(good / "index")
    assert [all_views(good, checkpoint=checkpoint) for checkpoint in (3, 5)] == before
    load("append", good, edge / "bad" / "wrong-label", expect=1)
    load("append", good, edge / "next")


def test_one_flipped_byte_makes_verify_name_the_object(good):
    for key, data in files_in(good).items():
        if key.startswith(("log/", "events/", "raw/")):
            for at in (0, len(data) // 2, len(data) - 1):
                (good / key).write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
                assert f"DAMAGED {key}" in run("verify", good, expect=1).out
            (good / key).write_bytes(data)
    run("verify", good, "--deep")

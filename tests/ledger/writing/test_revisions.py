"""Backfill, replace, withdraw and restore, on the `edge` corpus and the NASA lists."""

import json
import random
import shutil

import pytest

from ledger.api import Ledger
from tests.support.command import all_views, assert_figures, files_in, load, query, run
from tests.support.effort import slow
from tests.support.releases import NASA

WHY = ("--reason", "a test")


@pytest.fixture
def ledger(tmp_path):
    run("init", tmp_path / "ledger", "--feed", "webtruffle")
    return tmp_path / "ledger"


@pytest.fixture
def answers(edge):
    return json.loads((edge / "expected.json").read_text())


@pytest.mark.slow
def test_each_revision_gives_its_answers_and_leaves_the_past_alone(ledger, edge, answers, tmp_path):
    good, corrected = edge / "good", edge / "corrected" / "2026-09-02"
    past, loaded = {}, [good / day for day in ("2026-09-01", "2026-09-03", "2026-09-04", "2026-09-06")]

    def check(name, version):
        for edition, figures in reversed(answers[name].items()):
            assert_figures(ledger, figures | {"history_version": version}, "--edition", edition)
        last = Ledger(ledger).state().checkpoint
        for checkpoint in range(4, last + 1):
            views = all_views(ledger, checkpoint=checkpoint)
            assert past.setdefault(checkpoint, views) == views
        files = files_in(ledger)
        for release in loaded:
            assert "Nothing changed" in load("append", ledger, release).out
        assert files_in(ledger) == files
        copy = shutil.copytree(ledger, tmp_path / f"copy-{last}")
        assert "labelled updated but is unchanged" in load("append", copy, edge / "bad" / "wrong-label", expect=1).err
        load("append", copy, edge / "bad" / "known-award-labelled-new", "--accept-gap", "a test", expect=1)
        load("append", copy, edge / "next")
        run("verify", copy, "--deep")
        return {key: data for key, data in files.items() if not key.startswith("index/")}

    load("append", ledger, loaded[0])
    load("append", ledger, loaded[1], "--accept-gap", "2 September never came")
    for release in loaded[2:]:
        load("append", ledger, release)
    stored = check("without-2026-09-02", 1)

    for version, (name, step) in enumerate(
        [
            (
                "good",
                lambda: (
                    load("backfill", ledger, good / "2026-09-02", "--closes-gap"),
                    loaded.append(good / "2026-09-02"),
                ),
            ),
            ("corrected", lambda: (load("replace", ledger, corrected), loaded.append(corrected))),
            ("without-2026-09-02", lambda: run("withdraw", ledger, "2026-09-02", *WHY)),
            ("good", lambda: run("restore", ledger, "--history-version", 2, *WHY)),
            ("corrected", lambda: run("restore", ledger, "--history-version", 3, *WHY)),
            ("without-2026-09-02", lambda: run("restore", ledger, "--history-version", 1, *WHY)),
        ],
        start=2,
    ):
        step()
        earlier, stored = stored, check(name, version)
        assert earlier.items() <= stored.items()
    assert_figures(ledger, answers["corrected"]["2026-09-06"], "--history-version", 3)
    assert_figures(ledger, answers["good"]["2026-09-02"], "--history-version", 2, "--edition", "2026-09-02")


@pytest.mark.parametrize("backfilled", [slow(None), slow("2026-09-01"), "2026-09-02"])
def test_one_decision_starts_a_ledger_in_mid_stream(ledger, edge, backfilled):
    assert "--accept-gap WHY" in load("append", ledger, edge / "good" / "2026-09-04", expect=1).err
    load("append", ledger, edge / "good" / "2026-09-04", "--accept-gap", "we start here")
    if backfilled:
        load("backfill", ledger, edge / "good" / backfilled)
    load("append", ledger, edge / "good" / "2026-09-06")
    load("append", ledger, edge / "bad" / "wrong-label", expect=1)
    load("append", ledger, edge / "next")
    assert_figures(ledger, {"editions": 3 + bool(backfilled), "edition": "2026-09-07"})


@pytest.mark.slow
def test_a_dry_run_prints_the_real_impact_and_writes_nothing(ledger, edge, answers):
    load("append", ledger, edge / "good")
    files = files_in(ledger)
    rehearsed = load("replace", ledger, edge / "corrected", "--dry-run", "--json").json["impact"]
    run("withdraw", ledger, "2026-09-04", *WHY, "--dry-run")
    load("backfill", ledger, edge / "bad" / "row-count", "--dry-run", expect=1)
    assert files_in(ledger) == files

    impact = load("replace", ledger, edge / "corrected", "--json").json["impact"]
    assert {**rehearsed, "after": None} == {**impact, "after": None}
    assert {row["award_id"]: row["change"] for row in impact["awards"]} == {
        "CONT_AWD_MISTAKE": "dropped",
        "CONT_AWD_OMITTED": "added",
    }
    assert (impact["labels_changed"], impact["disagreements_gained"]) == (1, 1)
    totals = impact["totals"]["obligated"]
    assert totals["before"]["total"] == answers["good"]["2026-09-06"]["obligated_latest"]
    assert totals["after"]["total"] == answers["corrected"]["2026-09-06"]["obligated_latest"]
    assert totals["net_change"] == "-999958.00"
    across = run("diff", ledger, "--from", "checkpoint:5", "--json").json
    across["awards"] = [{key: row[key] for key in impact["awards"][0]} for row in across["awards"]]
    latest = {key: value for key, value in impact.items() if key not in ("editions", "moved_editions", "ids_changed")}
    assert {key: across[key] for key in latest} == latest


@pytest.mark.slow
def test_diff_between_editions_shows_fields_and_totals(ledger, edge, answers):
    load("append", ledger, edge / "good")
    diff = run("diff", ledger, "--from", "2026-09-01", "--to", "2026-09-04", "--json").json
    assert (diff["added"], diff["dropped"], diff["altered"]) == (4, 0, 3)  # the award that reverts is not altered
    fields = {row["award_id"]: row["fields"] for row in diff["awards"]}
    assert fields["CONT_AWD_HALVED"] == [
        {"field": "total_obligated_amount_usd", "field_group": "financial", "before": "55000.00", "after": "27500.00"}
    ]
    assert [change["field"] for change in fields["CONT_AWD_SKIPS"]] == ["description"]
    assert diff["totals"]["obligated"]["after"]["total"] == answers["good"]["2026-09-04"]["obligated_latest"]
    assert "0 added, 4 dropped, 3 altered" in run("diff", ledger, "--from", "2026-09-04", "--to", "2026-09-01").out
    run("diff", ledger, "--from", "checkpoint:x", expect=2)


@pytest.mark.slow
def test_a_new_schema_needs_a_reason_and_views_hold_the_union(ledger, edge):
    load("append", ledger, edge / "good")
    assert "--accept-schema WHY" in load("append", ledger, edge / "bad" / "extra-column", expect=1).err
    load("append", ledger, edge / "bad" / "extra-column", "--accept-schema", "announced")
    counts = query(ledger, "SELECT count(cage_status) AS filled, count(*) AS awards FROM latest_observed")
    assert counts == [{"filled": 3, "awards": 12}]
    assert "cage_status" not in query(ledger, "FROM latest_observed", "--edition", "2026-09-06")[0]
    load("replace", ledger, edge / "corrected")  # of the old schema, like its neighbours
    story = run("log", ledger).out
    assert "Resolved by append at checkpoint 7" in story
    assert "Recorded a schema change (it adds 'cage_status'): announced" in story


@pytest.mark.slow
def test_nasa_lists_backfilled_in_any_order_equal_the_load_in_order(samples, real_expected, tmp_path):
    files = sorted((samples / "real" / "nasa").iterdir())
    in_order, shuffled = Ledger.init(tmp_path / "a", NASA), Ledger.init(tmp_path / "b", NASA)
    in_order.append(*files)
    for file in random.Random(3).sample(files, len(files)):
        shuffled.backfill(file, reason="shuffled")
    assert all_views(shuffled, provenance=False) == all_views(in_order, provenance=False)
    assert_figures(shuffled.url, real_expected["nasa"] | {"history_version": 54})
    assert shuffled.verify(deep=True).ok

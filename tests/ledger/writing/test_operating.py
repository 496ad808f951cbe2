"""The operator's decisions, and the messages that lead to them."""

import shlex
import shutil
from pathlib import Path

import pytest

from ledger.api import Ledger
from ledger.model.feeds.toml import load_feed
from tests.support.command import all_views, assert_figures, files_in, load, query, run
from tests.support.effort import slow
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file

WHY = ("--reason", "a test")


@pytest.fixture
def ledger(tmp_path):
    return Ledger.init(tmp_path / "our ledger", MANIFESTED).url


@pytest.fixture
def publisher(tmp_path):
    return Publisher(tmp_path / "the publisher's")


def follow(refusal):
    """Run the commands that a refusal prints, as they are."""
    commands = [shlex.split(line)[1:] for line in refusal.err.splitlines() if line.startswith("  award-ledger ")]
    assert commands
    return [run(*command) for command in commands][-1]


def test_several_releases_go_in_edition_order_and_stop_at_the_first_refusal(ledger, publisher):
    days = [publisher.publish(f"2026-03-0{day}", *[award("A", str(day))] * (1 + (day == 3))) for day in (1, 2, 3, 4)]
    result = run("append", ledger, *reversed(days), "--pins", publisher.pins, "--json", expect=1)
    assert [outcome["edition"] for outcome in result.json["outcomes"]] == ["2026-03-01", "2026-03-02"]
    assert result.json["error"]["cause"] == "duplicate-award"

    follow(result)  # withdraws the bad day, so that the same job moves on
    assert "has since been withdrawn" in load("append", ledger, publisher.folder).out
    assert_figures(ledger, {"editions": 3, "obligated_latest": "4.00"})
    assert "Nothing changed" in run("withdraw", ledger, "2026-03-03", *WHY).out


def test_an_unpinned_release_is_refused_in_its_turn(ledger, publisher, tmp_path):
    first = publisher.publish("2026-03-01", award("A"))
    pins = shutil.copy(publisher.pins, tmp_path / "own pins.toml")
    publisher.publish("2026-03-02", award("B"))
    assert "no --pins FILE was given" in run("append", ledger, first, expect=1).err
    refusal = run("append", ledger, publisher.folder, "--pins", pins, expect=1)
    assert_figures(ledger, {"editions": 1})
    follow(refusal)
    run("append", ledger, publisher.folder, "--pins", pins)
    assert_figures(ledger, {"editions": 2})


def test_a_missed_day_is_passed_with_the_printed_command_and_closed_later(ledger, publisher):
    days = [publisher.publish(f"2026-03-0{day}", award("A", str(min(day, 2)))) for day in (1, 2, 3)]
    load("append", ledger, days[0])
    assert "No release's source window covers 2026-03-02." in follow(load("append", ledger, days[2], expect=1)).out
    assert_figures(ledger, {"label_disagreements": 1, "uncovered_days": [{"start": "2026-03-02", "end": "2026-03-02"}]})

    assert "1 lost" in load("backfill", ledger, days[1]).out
    assert "Open gap before 2026-03-03" in run("summary", ledger).out
    assert "Closed the gap before 2026-03-03" in load("backfill", ledger, days[1], "--closes-gap").out
    assert "Nothing changed" in load("backfill", ledger, days[1], "--closes-gap").out
    assert_figures(ledger, {"label_disagreements": 0, "open_gaps": [], "uncovered_days": [], "history_version": 2})


def test_no_gap_explains_a_known_award_labelled_new(ledger, publisher):
    load("append", ledger, publisher.publish("2026-03-01", award("A")))
    release = publisher.publish("2026-03-05", award("A", label="new"))
    assert "No missed edition can" in load("append", ledger, release, "--accept-gap", "a test", expect=1).err


def test_a_late_release_is_backfilled_with_the_printed_command(ledger, publisher):
    early, late = (publisher.publish(f"2026-03-0{day}", award(f"A{day}")) for day in (1, 2))
    load("append", ledger, late)
    assert "Backfilled 2026-03-01" in follow(load("append", ledger, early, expect=1)).out


@pytest.mark.parametrize("is_pinned", [True, slow(False)])
def test_a_reissue_is_replaced_with_the_printed_commands_and_can_be_undone(ledger, publisher, tmp_path, is_pinned):
    original = publisher.publish("2026-03-01", award("A", "1"))
    reissue = Publisher(tmp_path / "again").publish("2026-03-01", award("A", "2"))
    load("append", ledger, original)
    follow(
        run(
            "append", ledger, reissue, "--pins", reissue.parent / "pins.toml" if is_pinned else publisher.pins, expect=1
        )
    )
    assert_figures(ledger, {"obligated_latest": "2.00", "history_version": 2})
    assert "has since been replaced" in load("append", ledger, original).out
    load("replace", ledger, original)
    assert_figures(ledger, {"obligated_latest": "1.00", "history_version": 3})


def test_a_revision_explains_an_award_until_it_is_seen_again(ledger, publisher):
    for day in (1, 2):
        load("append", ledger, publisher.publish(f"2026-03-0{day}", award("A", str(day)), award(f"B{day}")))
    run("withdraw", ledger, "2026-03-02", *WHY)
    load("append", ledger, Publisher(publisher.folder / "x").publish("2026-03-03", award("B1")), expect=1)
    assert (
        "explains 1 label disagreement" in load("append", ledger, publisher.publish("2026-03-03", award("A", "2"))).out
    )
    load("append", ledger, publisher.publish("2026-03-04", award("A", "2", label="updated")), expect=1)


def test_a_revision_that_changes_nothing_writes_nothing(ledger, publisher):
    release = publisher.publish("2026-03-01", award("A"))
    load("append", ledger, release)
    files = files_in(ledger)
    for result in (
        load("replace", ledger, release),
        load("backfill", ledger, release),
        run("restore", ledger, "--history-version", 1, *WHY),
        run("feed", "correct", ledger, "--feed", MANIFESTED, *WHY),
        run("init", ledger, "--feed", MANIFESTED),
    ):
        assert "Nothing changed" in result.out
    run("withdraw", ledger, "2026-03-01", "--reason", " ", expect=2)
    run("withdraw", ledger, "2026-03-01", expect=2)
    assert "exact edition" in run("withdraw", ledger, "2026-03-02", *WHY, expect=1).err
    assert "award-ledger backfill" in load("replace", ledger, publisher.publish("2026-03-02"), expect=1).err
    assert files_in(ledger) == files


def test_a_dry_run_of_several_backfills_sees_each_on_top_of_the_last(ledger, publisher):
    days = [publisher.publish(f"2026-03-0{day}", award("A", str(day))) for day in (1, 2)]
    files = files_in(ledger)
    result = run("backfill", ledger, *days, "--pins", publisher.pins, *WHY, "--dry-run", "--json").json
    assert (result["impact"]["added"], result["impact"]["totals"]["obligated"]["after"]["total"]) == (1, "2.00")
    assert files_in(ledger) == files


def test_the_log_tells_who_did_what_and_what_is_in_quarantine(ledger, publisher, monkeypatch):
    load("append", ledger, publisher.publish("2026-03-01", award("A")))
    for day in (2, 3):
        load("append", ledger, publisher.publish(f"2026-03-0{day}", award("A"), rows=9), expect=1)
    monkeypatch.setenv("AWARD_LEDGER_ACTOR", "night-job")
    run("withdraw", ledger, "2026-03-02", "--reason", "the publisher confirmed it")
    steps = run("log", ledger, "--json").json
    assert [(step["action"], step["resolved_by"]) for step in steps] == [
        ("init", None),
        ("append", None),
        ("quarantine", 4),
        ("quarantine", None),
        ("withdraw", None),
    ]
    assert (steps[4]["actor"], steps[4]["reason"]) == ("night-job", "the publisher confirmed it")
    assert steps[2]["event"]["fault"]["counts"] == {"rows": 1, "declared": 9}
    assert "In quarantine: 2026-03-03\nOpen gaps: at 2026-03-02\n" in run("log", ledger).out
    assert "In quarantine: 2026-03-02\n" in run("log", ledger, "--checkpoint", 2).out


def corrected(tmp_path, feed, old, new):
    assert old in feed.read_text()
    (tmp_path / "feed.toml").write_text(feed.read_text().replace(old, new))
    return "--feed", tmp_path / "feed.toml", *WHY


@pytest.mark.slow
def test_a_feed_correction_changes_later_reads_only(ledger, publisher, tmp_path):
    load("append", ledger, publisher.publish("2026-03-01", award("A", "1", note="7")))
    before = all_views(ledger)
    out = run(
        "feed", "correct", ledger, *corrected(tmp_path, MANIFESTED, 'obligated = "amount"', 'obligated = "note"')
    ).out
    assert "Corrected the feed: columns.obligated." in out
    assert "+$6.00" in out
    assert query(ledger, "SELECT obligated FROM latest_observed") == [{"obligated": "7.00"}]
    assert all_views(ledger, history_version=1) == before
    run("restore", ledger, "--history-version", 1, *WHY)
    assert all_views(ledger) == before


def test_a_corrected_manifest_path_lets_the_next_release_in(ledger, publisher, tmp_path):
    load("append", ledger, publisher.publish("2026-03-01", award("A")))
    release = publisher.publish("2026-03-02", award("A"), rows=None, counts={"awards": 1})
    assert "`manifest.record_count`" in load("append", ledger, release, expect=1).err
    run("feed", "correct", ledger, *corrected(tmp_path, MANIFESTED, '"rows"', '"counts.awards"'))
    load("append", ledger, release)
    run("verify", ledger, "--deep")


def test_a_renamed_column_stays_one_column_through_an_alias(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(plain_file(tmp_path, "2026-03-01", [award("A", "100"), award("B", "50")]))
    renamed = plain_file(tmp_path, "2026-03-02", b"key,Amt,supplier,note\nA,100,S1,\n")
    assert '  Amt = "amount"\n' in run("append", ledger.url, renamed, "--accept-schema", "a test", expect=1).err
    run(
        "feed",
        "correct",
        ledger.url,
        *corrected(tmp_path, PLAIN, "[columns]", '[aliases]\nkey = "id"\namt = "amount"\n[columns]'),
    )
    run("append", ledger.url, renamed)
    assert_figures(ledger.url, {"obligated_latest": "150.00", "unchanged": 1, "updated": 0})
    run("verify", ledger.url, "--deep")


def test_an_unsound_reissue_is_given_up_and_the_accepted_release_stays(tmp_path):
    ledger, folder = Ledger.init(tmp_path / "ledger", PLAIN), tmp_path / "in"
    ledger.append(plain_file(folder, "2026-03-01", [award("A")]))
    plain_file(folder, "2026-03-01", [award("A"), award("A", "2")])
    plain_file(folder, "2026-03-02", [award("B")])
    assert "Its accepted release stays" in follow(run("append", ledger.url, folder, expect=1)).out
    run("append", ledger.url, folder)
    assert_figures(ledger.url, {"awards": 2, "history_version": 1})
    assert "In quarantine: nothing" in run("log", ledger.url).out


def test_restore_undoes_skipping_an_edition(ledger, publisher):
    days = [publisher.publish(f"2026-03-0{day}", award("A", str(min(day, 2)))) for day in (1, 2, 3)]
    load("append", ledger, days[0])
    load("append", ledger, days[2], expect=1)
    run("withdraw", ledger, "2026-03-03", *WHY)
    run("restore", ledger, "--history-version", 1, *WHY)
    assert "In quarantine: 2026-03-03\nOpen gaps: none" in run("log", ledger).out
    load("append", ledger, publisher.folder)
    assert_figures(ledger, {"editions": 3})


@pytest.mark.slow
def test_a_backfill_closes_one_gap_however_often_it_is_run(ledger, publisher):
    days = {day: publisher.publish(f"2026-03-0{day}", award(f"A{day}")) for day in range(1, 6)}
    for day in (1, 3, 5):
        load("append", ledger, days[day], *(["--accept-gap", f"before {day}"] if day > 1 else []))
    load("backfill", ledger, days[2], "--closes-gap")
    run("withdraw", ledger, "2026-03-01", *WHY)
    run("restore", ledger, "--history-version", 2, *WHY)
    assert "Nothing changed" in load("backfill", ledger, days[2], "--closes-gap").out
    assert [*Ledger(ledger).state().gaps] == ["2026-03-05"]


def test_an_edition_whose_segment_is_lost_can_be_withdrawn(ledger, publisher):
    for day in (1, 2):
        load("append", ledger, publisher.publish(f"2026-03-0{day}", award(f"A{day}")))
    Path(ledger, Ledger(ledger).history().segments[-1].key).unlink()
    assert "committed, but its impact cannot be shown" in run("withdraw", ledger, "2026-03-02", *WHY).err
    assert_figures(ledger, {"awards": 1})


def test_a_file_cannot_become_a_ledger(tmp_path):
    (tmp_path / "file").touch()
    assert "is a file" in run("init", tmp_path / "file", "--feed", PLAIN, expect=2).err


@pytest.mark.parametrize("feed", ["webtruffle", "usaspending", MANIFESTED])
def test_a_shown_feed_is_that_feed(tmp_path, feed):
    run("init", tmp_path / "ledger", "--feed", feed)
    for name in (feed, tmp_path / "ledger"):
        (tmp_path / "copy.toml").write_text(run("feed", "show", name).out)
        assert load_feed(tmp_path / "copy.toml").with_default_recipe(2) == load_feed(feed).with_default_recipe(2)

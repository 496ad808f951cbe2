"""Loading whole lists, headers that change, and files whose names mislead."""

import shlex
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from ledger import Ledger
from ledger.errors import Quarantined, Refused
from ledger.model.content_hash import columns_to_compare
from ledger.model.events import Recipe
from ledger.model.feeds.toml import load_feed
from ledger.storage.local import LocalStore
from tests.support.command import files_in, run
from tests.support.faults import FaultyStore
from tests.support.paths import FROZEN
from tests.support.releases import MANIFESTED, NASA, PLAIN, Publisher, award, plain_file

FEED = load_feed(PLAIN)
DATED = replace(FEED, columns=replace(FEED.columns, modified="note"))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(day, rows, folder="in"):
    return plain_file(Path(folder), f"2026-03-{day:02}", rows)


def awards(numbers, **more):
    return [award(f"A{number}", **more) for number in numbers]


def without(column, rows):
    return [{name: value for name, value in row.items() if name != column} for row in rows]


def counts(outcomes):
    [outcome] = outcomes
    return outcome.labels.new, outcome.labels.unchanged, outcome.labels.updated


class Watched(FaultyStore):
    """Segments cannot be read in place, so each one that is needed is asked for."""

    def path(self, key):
        return None


def append_cold(release, **options):
    """The label counts, and how many old segments a machine with no cache reads for them."""
    store = Watched(LocalStore(Path("ledger")))
    found = counts(Ledger(store, cache=Path(f"cache-{release.name}")).append(release, **options))
    return found, sum(verb == "read" and key.startswith("events/") for verb, key in store.calls)


# Whole lists


def test_the_headline_says_how_many_left_and_returned():
    ledger = Ledger.init("ledger", replace(FEED, releases="snapshot"))
    ledger.append(file(1, awards(range(4))), file(2, awards(range(2))))
    assert "(1 new, 1 unchanged, 1 updated; 1 left, 1 returned)." in (
        run("append", "ledger", file(3, [award("A0"), award("A3", "2"), award("A9")])).out
    )


@pytest.mark.parametrize("verb", ["append", "backfill", "replace"])
def test_a_snapshot_that_lacks_most_of_the_one_before_needs_a_reason(verb):
    ledger = Ledger.init("ledger", replace(FEED, releases="snapshot"))
    ledger.append(file(1, awards(range(10))), *([file(2, awards(range(5)))] if verb == "replace" else []))
    load, options = getattr(ledger, verb), {} if verb == "append" else {"reason": "a test"}
    with pytest.raises(Quarantined, match="lacks 6 of the 10 awards of 2026-03-01"):
        load(file(2, awards(range(4))), **options)
    load(file(2, awards(range(4))), accept_truncated="they were closed", **options)
    assert "Accepted though it seems truncated: they were closed" in run("log", "ledger").out


def test_withdrawing_the_snapshot_that_an_award_left_explains_its_return_as_new():
    ledger, publisher = (
        Ledger.init("ledger", replace(load_feed(MANIFESTED), releases="snapshot")),
        Publisher(Path("in")),
    )
    publisher.publish("2026-03-01", award("A"), award("B"))
    publisher.publish("2026-03-02", award("A"))
    ledger.append("in", pins=publisher.pins)
    ledger.withdraw("2026-03-02", reason="a test")
    [outcome] = ledger.append(publisher.publish("2026-03-03", award("A"), award("B", label="new")), pins=publisher.pins)
    assert (outcome.labels.unchanged, outcome.labels.disagreements, outcome.labels.returned) == (2, 1, 0)


def test_the_nasa_lists_load_as_snapshots_and_their_moves_add_up(samples):
    outcomes = Ledger.init("ledger", replace(load_feed(NASA), releases="snapshot")).append(samples / "real" / "nasa")
    listed = sum(each.labels.new + each.labels.returned - each.labels.left for each in outcomes)
    assert listed == Ledger("ledger").history().releases[-1].rows
    assert 25 in [each.labels.left for each in outcomes]


# Headers that change


def test_an_added_column_is_compared_from_its_second_release_on_and_no_old_segment_is_read():
    Ledger.init("ledger", PLAIN).append(file(1, awards(range(4))))
    assert append_cold(file(2, awards([0, 1], extra="x")), accept_schema="added") == ((0, 2, 0), 0)
    changed = [award("A0", extra="y"), award("A1", extra="x"), award("A2", extra="y"), award("A3", "2", extra="y")]
    assert append_cold(file(3, changed)) == ((0, 2, 2), 0)
    assert Ledger("ledger").verify(deep=True).ok


def test_a_dropped_column_updates_nothing_and_only_its_first_day_reads_old_segments():
    Ledger.init("ledger", PLAIN).append(file(1, awards(range(4), note="x")))
    assert append_cold(file(2, without("note", awards([0, 1]))), accept_schema="dropped") == ((0, 2, 0), 1)
    assert append_cold(file(3, without("note", [award("A2"), award("A3", "2")]))) == ((0, 1, 1), 0)
    assert Ledger("ledger").verify(deep=True).ok


def test_a_noisy_column_can_be_made_bookkeeping_later_and_back():
    ledger = Ledger.init("ledger", PLAIN)
    ledger.append(file(1, awards(range(3), note="a")))
    ledger.correct_feed(replace(FEED, values=replace(FEED.values, bookkeeping=("Note",))), reason="noisy")
    assert append_cold(file(2, awards([0], note="b"))) == ((0, 1, 0), 1)
    assert append_cold(file(3, awards([1], note="c"))) == ((0, 1, 0), 0)
    ledger.restore(history_version=1, reason="not noise after all")
    assert counts(ledger.append(file(4, awards([1, 2], note="d")))) == (0, 0, 2)  # A1 has been hashed with it


def test_a_role_that_loses_its_column_is_named_and_stops_no_later_correction():
    ledger = Ledger.init("ledger", PLAIN)
    ledger.append(file(2, awards([0])))
    with pytest.raises(Quarantined, match=r"no value for `columns\.obligated`"):
        ledger.append(narrow := file(3, without("amount", awards([0]))))
    [outcome] = ledger.append(narrow, accept_schema="dropped")
    assert "blank for its awards: 'amount' (`columns.obligated`)" in outcome.notes[-1]
    assert ledger.correct_feed(replace(FEED, releases="window"), reason="a test")[0].status == "committed"
    assert counts(ledger.backfill(file(1, b"id\nA0\n"), reason="old", accept_schema="narrow")) == (1, 0, 0)


def test_a_restored_release_has_the_hashes_that_it_had():
    ledger = Ledger.init("ledger", PLAIN)
    ledger.append(first := file(1, awards([0], note="a")))
    ledger.correct_feed(replace(FEED, values=replace(FEED.values, bookkeeping=("note",))), reason="noisy")
    ledger.withdraw("2026-03-01", reason="a test")
    ledger.backfill(first, reason="a test")
    ledger.restore(history_version=1, reason="a test")
    assert ledger.history().digest == ledger.history(history_version=1).digest
    assert counts(ledger.append(file(2, awards([0], note="b")))) == (0, 0, 1)


def test_only_two_releases_of_format_1_take_a_column_that_one_lacks_for_blank():
    ledger = Ledger(shutil.copytree(FROZEN / "format-1" / "plain", "ledger"))
    feed, old = ledger.state().feed, ledger.history().releases[0]
    narrow = replace(old, header=tuple(name for name in old.header if name != "note"))
    own = replace(old, recipe=Recipe(columns=old.recipe.columns))
    assert columns_to_compare(feed, old, narrow) is columns_to_compare(feed, old, own) is None
    assert {*old.recipe.columns} - {*columns_to_compare(feed, narrow, own)} == {"note"}


def test_a_built_in_feed_that_has_grown_is_still_the_ledgers_feed():
    feed = load_feed("usaspending")
    Ledger.init("ledger", replace(feed, columns=replace(feed.columns, modified=None)))
    assert "differs in columns.modified" in run("init", "ledger", "--feed", "usaspending").out


# Misdated files


@pytest.fixture
def dated():
    ledger = Ledger.init("ledger", DATED)
    ledger.append(file(10, awards(range(50), note="2026-03-09 10:00:00")))
    return ledger


@pytest.mark.parametrize(
    ("back", "forward", "blank", "is_misdated"),
    [(20, 19, 11, True), (19, 0, 31, False), (20, 20, 0, False)],
)
def test_a_file_is_misdated_if_most_of_its_updates_go_back_and_twenty_do(dated, back, forward, blank, is_misdated):
    notes = ["2026-03-02 10:00:00"] * back + ["2026-03-11 10:00:00"] * forward + [""] * blank
    release = file(12, [award(f"A{number}", note=note) for number, note in enumerate(notes)])
    if is_misdated:
        with pytest.raises(Quarantined, match="goes back in 20 of its 39 updates"):
            append_cold(release)
    assert append_cold(release, accept_older="a test") == ((0, 0, len(notes)), 0)
    assert dated.entries()[-1].event.older_reason == ("a test" if is_misdated else None)


@pytest.mark.parametrize(("remedy", "edition"), [(0, "2026-03-02"), (1, "2026-03-12")])
def test_either_remedy_for_a_misdated_file_lets_its_folder_load(dated, remedy, edition):
    file(12, awards(range(50), note="2026-03-02 10:00:00"))
    file(13, awards(range(50), note="2026-03-12 10:00:00"))
    lines = run("append", "ledger", "in", expect=1).err.splitlines()
    run(*[shlex.split(line)[1:] for line in lines if line.startswith("  award-ledger")][remedy])
    run("append", "ledger", "in")
    assert ({*dated.state().releases}, dated.state().in_quarantine) == ({"2026-03-10", "2026-03-13", edition}, [])
    assert dated.verify(deep=True).ok


def test_a_copy_of_a_loaded_download_is_to_be_given_up(dated):
    dated.append(file(11, awards(range(50), note="2026-03-10 10:00:00")))
    copy = shutil.copy("in/awards_2026-03-10.csv", "awards_2026-03-12.csv")
    assert "award-ledger withdraw ledger 2026-03-12" in run("append", "ledger", copy, expect=1).err


# A dry run


def test_a_dry_run_tells_each_fault_of_a_folder_once_and_writes_nothing():
    ledger = Ledger.init("ledger", replace(FEED, releases="snapshot"))
    file(1, awards(range(9)))
    file(2, awards([0]) + awards([0], amount="2"))
    file(3, awards(range(2), extra="x"))
    file(4, awards(range(2), extra="x"))
    plain_file(Path("in"), "2962-03-05", awards([0]))
    before = files_in("ledger")
    with pytest.raises(Refused) as refusal:
        ledger.append("in", dry_run=True)
    found = [(each.edition[-2:], each.cause) for each in refusal.value.parts[:-1]]
    assert found == [("02", "duplicate-award"), ("03", "schema"), ("03", "truncated")]
    result = run("append", "ledger", "in", "--dry-run", "--json", expect=1)
    assert [each["edition"][-2:] for each in result.json["outcomes"]] == ["01", "03", "04"]
    assert "--accept-schema WHY --accept-truncated WHY\n\nEdition 2962-03-05 is in the future" in result.err
    assert files_in("ledger") == before


def test_a_dry_run_does_not_blame_a_release_for_the_one_before():
    ledger, publisher = Ledger.init("ledger", MANIFESTED), Publisher(Path("in"))
    days = [publisher.publish(f"2026-03-0{day}", award(f"A{day}"), award(f"A{day - 1}", "2")) for day in range(1, 7)]
    (days[1] / "awards.csv").write_text("other bytes")
    (days[3] / "manifest.json").write_text("{}")
    with pytest.raises(Refused) as refusal:
        ledger.append("in", pins=publisher.pins, dry_run=True)
    assert [str(day) in str(each) for day, each in zip(days[1:4:2], refusal.value.parts, strict=True)] == [True, True]
    assert "Appended 2026-03-01" in run("append", "ledger", days[0], "--pins", publisher.pins, "--dry-run").out
    assert not ledger.state().checkpoint

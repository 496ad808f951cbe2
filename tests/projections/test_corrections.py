"""Correcting any mistake in one reviewed step: the feed, several editions at once, and undoing one revision."""

import gzip
import json
import shlex
import shutil
import tomllib
import zipfile
from pathlib import Path

import pytest
import tomli_w
from pyiceberg.catalog import load_catalog

from ledger import Ledger
from ledger.errors import Quarantined, Refused, WrongUsage
from projections import Views
from tests.support.changelog import filled, netted
from tests.support.command import all_views, assert_figures, files_in, query, run
from tests.support.effort import slow
from tests.support.paths import FROZEN
from tests.support.published import by_text, public_rows
from tests.support.releases import MANIFESTED, PLAIN, Publisher, award, plain_file
from tests.support.repository import Repository
from tests.support.warehouses import DuckDbTarget

WHY = {"reason": "a test"}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def day(number):
    return f"2026-03-{number:02d}"


def file(number, rows, folder="in"):
    return plain_file(Path(folder), day(number), rows)


def feed(base=PLAIN, **changes):
    """A feed file. A table's changes are merged into it, and None removes a setting."""
    settings = tomllib.loads(base.show_feed() if isinstance(base, Ledger) else base.read_text())
    for name, change in changes.items():
        merged = settings.get(name, {}) | change if isinstance(change, dict) else change
        settings[name] = without_none(merged) if isinstance(merged, dict) else merged
    Path("feed.toml").write_text(tomli_w.dumps(without_none(settings)))
    return Path("feed.toml")


def without_none(settings):
    return {name: value for name, value in settings.items() if value is not None}


def commands(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  award-ledger")]


def amounts(ledger):
    return [row["amount"] for row in query(ledger.url, "SELECT amount FROM memberships ORDER BY edition, award_id")]


@pytest.fixture
def ledger():
    ledger = Ledger.init("a ledger", PLAIN)
    ledger.append(*(file(number, [award("A", f"{number}", note="N")]) for number in (1, 2, 3)))
    return ledger


# The feed


@pytest.mark.parametrize("is_accepted_first", [False, True])
@pytest.mark.parametrize("role", [slow("Total Obligations"), "Award Amount"])
def test_renamed_amount(is_accepted_first, role):
    roles = {"obligated": "Total Obligations", "supplier_id": "vendor"}
    ledger = Ledger.init("ledger", feed(columns=roles, releases="snapshot"))
    file(1, b"id,vendor,Total Obligations\nA,Acme,100\nB,Birch,50\n")
    file(2, b"id,vendor,Award Amount\nA,Acme,60\nB,Birch,50\n")
    refusal = run("append", "ledger", "in", expect=1).err
    correct, accept = commands(refusal)
    if is_accepted_first:
        run(*accept)
    alias = refusal[refusal.index("[aliases]") : refusal.index("Then correct")]
    path = feed(ledger, columns={"obligated": role})
    path.write_text(path.read_text() + alias)
    run(*correct)
    run("append", "ledger", "in")
    assert query("ledger", "SELECT obligated_latest::INT AS total FROM running_totals ORDER BY edition") == [
        {"total": 150},
        {"total": 110},
    ]
    assert query("ledger", f"SELECT award_id, signals FROM changes WHERE edition = '{day(2)}'") == [
        {"award_id": "A", "signals": ["cut"]}
    ]


def test_a_renamed_key_gets_its_alias_too_and_an_unrelated_column_none(ledger):
    with pytest.raises(Quarantined) as refusal:
        ledger.append(file(4, b"Award ID,amount,supplier,office,notes\nA,3,S1,North,N\n"))
    assert '[aliases]\n  notes = "note"\n  "Award ID" = "id"\nThen' in refusal.value.remedies[0].advice


def test_key_column_dropped():
    ledger = Ledger.init("ledger", feed(columns={"award_id": "unique_id", "supplier_id": "vendor"}))
    file(1, b"unique_id,Workspace Number,vendor,amount\n4bf1b5e2,WS1,Acme,100\na2746fc1,WS2,Birch,50\n")
    file(2, b"Workspace Number,vendor,amount\nWS1,Acme,100\nWS2,Birch,50\n")
    assert "`feed correct`" in run("append", "ledger", "in", expect=1).err
    stored, corrected = files_in("ledger"), feed(ledger, columns={"award_id": "Workspace Number"})
    rehearsed = run("feed", "correct", "ledger", "--feed", corrected, "--reason", "it's dropped", "--dry-run").out
    assert "The id changes for 2 awards" in rehearsed
    assert files_in("ledger") == stored
    assert run(*shlex.split(rehearsed.splitlines()[-1])[1:], "--json").json["impact"]["ids_changed"] == 2
    run("append", "ledger", "in", "--accept-schema", "the old key is gone")
    assert_figures("ledger", {"editions": 2, "awards": 2, "unchanged": 2, "obligated_latest": "150.00"})
    assert ledger.state().in_quarantine == []


@pytest.mark.parametrize(
    ("data", "wrong", "right"),
    [
        (b"id,amount,supplier,note\nA,$5,S,x\n", {}, {"values": {"amount_format": "$1,234.56"}}),
        slow(b"id,amount,supplier,note\nA,5,S,7\n", {}, {"columns": {"outlay": "note"}}),
        slow(b"id,amount,supplier,note\nA,5,S,x\n", {}, {"columns": {"content_hash": "note"}}),
        slow(b"id,amount,supplier,note\nA,5,S,x\n", {"values": {"bookkeeping": ["note"]}}, {}),
        slow(b"id,amount,supplier,note\nA,5,S,x y\n", {"values": {"hash_recipe": 1}}, {"values": {"hash_recipe": 2}}),
        slow(b"id,amount,supplier,note\nA,5,S,x\nIssued,1,T,y\n", {}, {"files": {"footer": ["Issued"]}}),
    ],
    ids=["format", "role", "publisher's hash", "bookkeeping", "recipe", "footer"],
)
def test_a_corrected_ledger_reads_as_one_that_was_right_from_the_start(data, wrong, right):
    ledger = Ledger.init("ledger", feed(**wrong))
    ledger.append(file(1, data))
    with Views(ledger) as views:
        impact = views.impact(ledger.correct_feed(feed(**right), **WHY))
    has_other_amounts = any(total.before != total.after for total in impact.totals.values()) and not impact.dropped
    assert (impact.ids_changed, impact.altered) == (0, has_other_amounts)  # another hash alone alters no award
    Ledger.init("right", feed(**right)).append("in")
    assert all_views(ledger, provenance=False) == all_views("right", provenance=False)
    assert ledger.verify(deep=True).ok


def test_a_change_that_alters_no_stored_row_reads_no_delivered_file():
    ledger = Ledger.init("ledger", PLAIN)
    ledger.append(file(1, [award("A", note="n", paid="3.50")]))
    shutil.rmtree("ledger/raw")
    cheap = {
        "releases": "snapshot",
        "caveats": ["A caveat."],
        "aliases": {"vendor": "supplier"},
        "files": {"pattern": "{YYYY}{MM}{DD}.csv"},
        "columns": {"outlay": "paid", "agency": "note"},
        "values": {"bookkeeping": ["note"], "amount_format": "$1,234.56", "date_format": "%m/%d/%Y"},
    }
    ledger.correct_feed(feed(**cheap), **WHY)
    assert ledger.history().segments == ledger.history(checkpoint=1).segments
    with pytest.raises(Refused, match=r"'typo'.*which no edition has"):
        ledger.correct_feed(feed(ledger, columns={"agency": "typo"}), **WHY)


def test_dates_that_a_corrected_feed_cannot_read_are_counted(ledger):
    ledger.correct_feed(feed(columns={"end_date": "note"}), **WHY)
    assert_figures(ledger.url, {"unparsed_dates": 1})


def test_every_file_that_fails_under_a_new_feed_is_listed_and_nothing_is_committed(ledger):
    ledger.append(file(4, [award("A", note="x"), award("B", note="x")]), file(5, [award("A", note="")]))
    error = run(
        "feed", "correct", ledger.url, "--feed", feed(columns={"award_id": "note"}), "--reason", "x", expect=1
    ).err
    assert [f"{day(number)}: " in error for number in (3, 4, 5)] == [False, True, True]
    assert ledger.state().checkpoint == 5


def test_a_feed_may_take_another_file_from_a_stored_zip():
    with zipfile.ZipFile("download.zip", "w") as archive:
        archive.write(file(1, [award("A", "1")]), f"awards_{day(1)}.csv")
        archive.write(file(1, [award("A", "2")]), f"final_{day(1)}.csv")
    ledger = Ledger.init("ledger", PLAIN)
    ledger.append("download.zip")
    ledger.correct_feed(feed(files={"pattern": "final_{YYYY}-{MM}-{DD}.csv"}), **WHY)
    assert (amounts(ledger), ledger.append("download.zip")[0].status) == (["2"], "unchanged")
    ledger.restore(undo=2, **WHY)
    assert amounts(ledger) == ["1"]
    assert ledger.verify(deep=True).ok


def test_gzipped_json_from_git_is_read_again_with_other_records_and_keys(tmp_path):
    rows = [award("A", "1"), award("A", "2", note="x"), award("?", "4", note="y")]
    repository = Repository(tmp_path / "theirs")
    repository.commit("2026-01-01", gzip.compress(json.dumps({"recent": rows[:1], "all": rows}).encode()))
    settings = {"releases": "snapshot", "editions": "time", "files": {"pattern": None, "records": "recent"}}
    ledger = Ledger.init("ledger", feed(**settings))
    ledger.append(repository.path, git=repository.folder)
    ledger.correct_feed(feed(ledger, files={"records": "all"}, keys={"repeated": "keep", "placeholders": ["?"]}), **WHY)
    assert_figures("ledger", {"unmatched": 3, "obligated_latest": "7.00"})
    assert ledger.history().releases[0].commit == ledger.history(checkpoint=1).releases[0].commit
    assert ledger.append(repository.path, git=repository.folder)[0].status == "unchanged"
    with pytest.raises(Refused, match="`editions` cannot change"):
        ledger.correct_feed(feed(ledger, editions="date"), **WHY)
    assert ledger.verify(deep=True).ok


def test_labels_that_a_new_key_contradicts_are_counted_and_a_feed_may_drop_its_manifests(tmp_path):
    ledger, publisher = Ledger.init("ledger", MANIFESTED), Publisher(tmp_path / "in")
    days = [publisher.publish(day(1), award("A", supplier="S")), publisher.publish(day(2), award("A", supplier="T"))]
    ledger.append(*days, pins=publisher.pins)
    ledger.correct_feed(feed(MANIFESTED, columns={"award_id": ["id", "supplier"]}), **WHY)
    assert_figures("ledger", {"awards": 2, "label_disagreements": 1})
    assert {each.status for each in ledger.append(*days, pins=publisher.pins)} == {"unchanged"}
    ledger.correct_feed(PLAIN, **WHY)
    assert_figures("ledger", {"awards": 1, "updated": 1, "label_disagreements": 0})
    assert ledger.verify(deep=True).ok


def test_an_edition_that_was_withdrawn_under_the_old_key_comes_back_under_the_new(ledger):
    ledger.withdraw(day(1), day(2), **WHY)
    ledger.correct_feed(feed(columns={"award_id": "note"}), **WHY)
    ledger.backfill(Path("in") / f"awards_{day(1)}.csv", **WHY)
    assert_figures(ledger.url, {"awards": 1, "editions": 2})
    ledger.restore(undo=6, **WHY)
    ledger.restore(undo=4, **WHY)
    assert query(ledger.url, "SELECT award_id FROM memberships") == [{"award_id": "N"}] * 3


@pytest.mark.slow
def test_the_changelog_a_warehouse_and_iceberg_follow(tmp_path):
    ledger, warehouse = Ledger.init("ledger", PLAIN), DuckDbTarget(tmp_path / "warehouse.duckdb")
    first = file(1, [award("A", "1", note="N"), award("B", "2", note="M")])
    ledger.append(first, file(2, b"id,amount,supplier,memo\nA,3,S1,N\n"), accept_schema="renamed")
    settings = {"uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": f"file://{tmp_path}/iceberg"}
    changes = [
        {"caveats": ["As loaded."]},
        {"aliases": {"memo": "note"}},
        {"columns": {"award_id": "note"}},
        {"values": {"hash_recipe": 1}},
        {"source": "another"},
    ]
    with load_catalog("tests", **settings) as catalog:
        for change in changes:
            ledger.correct_feed(feed(ledger, **change), **WHY)
            warehouse.deliver(ledger.url)
            warehouse.assert_equals(ledger)
            with Views(ledger) as views:
                views.publish_iceberg("awards", catalog=catalog, view=["memberships", "latest_observed"])
                for name in ("memberships", "latest_observed"):
                    table = catalog.load_table(f"awards.{name}").scan().to_arrow().to_pylist()
                    assert by_text(map(filled, table)) == by_text(map(filled, public_rows(views, name)))
                content = "award_id, supplier_id, obligated, COLUMNS('^(id|amount|supplier|note|memo)$')"
                latest = {row["award_id"]: filled(row) for row in views.rows(f"SELECT {content} FROM latest_observed")}
                assert netted(views.rows("FROM changelog"), views.history.checkpoint) == latest


@pytest.mark.parametrize("name", sorted(str(path.parent.relative_to(FROZEN)) for path in FROZEN.glob("*/*/log")))
def test_a_frozen_ledger_can_be_given_another_key_and_back(name):
    ledger = Ledger(shutil.copytree(FROZEN / name, "ledger"))
    before, old = ledger.history(), ledger.state().feed
    headers = [release.header for release in before.releases]
    other = next(name for name in headers[0] if name not in old.key_columns and all(name in each for each in headers))
    ledger.correct_feed(feed(ledger, columns={"award_id": [*old.key_columns, other]}, rekeying=None), **WHY)
    rows = sum(release.rows for release in before.releases)
    assert query("ledger", "SELECT count(*) AS rows FROM memberships WHERE award_id LIKE '%|%'") == [{"rows": rows}]
    ledger.restore(undo=before.checkpoint + 1, **WHY)
    assert ledger.history().releases == before.releases
    assert ledger.verify(deep=True).ok


# Several editions


def test_several_releases_replace_their_editions_together_or_not_at_all(ledger):
    file(1, [award("A", "10")], "fixed")
    file(2, [award("A", "20", more="x")], "fixed")
    refusal = run("replace", ledger.url, "fixed", "--reason", "reissued", expect=1).err
    assert (amounts(ledger), ledger.state().history_version) == (["1", "2", "3"], 1)
    run(*commands(refusal)[0])
    assert amounts(ledger) == ["10", "20", "3"]
    assert [each.editions for each in ledger.revisions()] == [(day(1), day(2))]
    assert "Recorded a schema change (it adds 'more')" in run("log", ledger.url).out
    with pytest.raises(WrongUsage, match=f"more for {day(1)}, {day(2)}"):
        ledger.replace("in", "fixed", **WHY)
    run("withdraw", ledger.url, day(1), day(9), "--reason", "a test", expect=1)
    assert len(amounts(ledger)) == 3


def test_a_reason_covers_each_edition_of_a_revision_that_needs_it_and_opens_one_gap():
    for number, rows in enumerate([[award("A")], [award("A", more="x")], [award("A")]], start=1):
        file(number, rows)
    ledger = Ledger.init("ledger", PLAIN)
    outcomes = ledger.backfill("in", accept_schema="an odd day", accept_gap="we start here", **WHY)
    assert ["an odd day" in "".join(each.notes) for each in outcomes] == [False, True, True]
    assert list(ledger.state().gaps) == [day(1)]


def test_one_bad_list_stops_a_whole_backfill_until_it_is_given_up():
    ledger = Ledger.init("ledger", feed(releases="snapshot"))
    for number, rows in enumerate([[award("A")], b"<html>Not found</html>", [award("A")]], start=1):
        file(number, rows)
    for _ in range(2):
        refusal = run("backfill", "ledger", "in", "--reason", "found", expect=1).err
        assert ledger.history().releases == ()
    run(*commands(refusal)[0])
    ledger.backfill("in", **WHY)
    assert ledger.revisions()[-1].editions == (day(1), day(3))


# Undoing, and the reviewed step


def test_one_revision_is_undone_and_later_ones_stay_unless_they_touched_the_same(ledger):
    ledger.replace(file(1, [award("A", "wrong", note="N")], "4"), **WHY)
    ledger.replace(file(2, [award("A", "20", note="N")], "5"), **WHY)
    ledger.correct_feed(feed(ledger, columns={"award_id": "note"}), **WHY)
    ledger.correct_feed(feed(ledger, columns={"agency": "supplier"}), **WHY)
    ledger.restore(undo=4, **WHY)
    assert (amounts(ledger), ledger.restore(undo=4, **WHY)[0].status) == (["1", "20", "3"], "unchanged")
    ledger.restore(undo=6, **WHY)
    assert (ledger.state().feed.key_columns, ledger.state().feed.columns.agency) == (("id",), "supplier")
    assert_figures(ledger.url, {"awards": 1, "memberships": 3})

    ledger.withdraw(day(2), **WHY)
    ledger.correct_feed(feed(ledger, columns={"agency": "note"}), **WHY)
    for checkpoint, shared in ((5, day(2)), (7, "`columns.agency`")):
        undo = "restore", ledger.url, "--undo", checkpoint, "--reason", "a test"
        refusal = run(*undo, expect=1).err
        assert f"has changed {shared} since" in refusal
        run(*commands(refusal)[0])
        run(*undo)
    assert ledger.history().digest == ledger.history(history_version=1).digest
    assert "not a revision" in run("restore", ledger.url, "--undo", 1, "--reason", "a test", expect=1).err
    run("restore", ledger.url, "--reason", "a test", expect=2)


def test_giving_up_a_quarantined_edition_is_undone_and_done_again(ledger):
    with pytest.raises(Quarantined):
        ledger.append(file(4, [award("")]))
    ledger.withdraw(day(4), **WHY)
    for checkpoint, held, gaps in ((5, 1, []), (6, 0, [day(4)])):
        ledger.restore(undo=checkpoint, **WHY)
        assert (len(ledger.state().in_quarantine), list(ledger.state().gaps)) == (held, gaps)
    ledger.restore(history_version=1, **WHY)
    with pytest.raises(Refused, match=f"checkpoint 8, .* has changed {day(4)} since"):
        ledger.restore(undo=5, **WHY)


@pytest.mark.parametrize("verb", ["replace", slow("backfill"), slow("withdraw"), slow("restore"), slow("feed correct")])
def test_a_dry_run_ends_with_the_command_that_commits_it_unless_the_ledger_has_moved(ledger, verb):
    ledger.withdraw(day(2), **WHY)
    arguments = {
        "replace": [file(1, [award("B")], "new"), "--accept-truncated", "it's so"],
        "backfill": ["in"],
        "withdraw": [day(1), day(3)],
        "restore": ["--undo", 4],
        "feed correct": ["--feed", feed(releases="snapshot")],
    }[verb]
    command = *verb.split(), ledger.url, *arguments, "--reason", "a $test", "--dry-run"
    [stale] = commands(run(*command).out)
    ledger.append(file(5, [award("A")], "later"))
    assert "at checkpoint 5, not at 4 as --if-checkpoint requires" in run(*stale, expect=1).err
    rehearsed = run(*command, "--json").json
    committed = run(*shlex.split(rehearsed["commit"])[1:], "--json").json
    assert rehearsed["impact"] | {"after": None} == committed["impact"] | {"after": None}
    assert (ledger.revisions()[-1].checkpoint, ledger.revisions()[-1].reason) == (6, "a $test")

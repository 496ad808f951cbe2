"""A draft loads its releases unedited, and marks whatever it is unsure of."""

import hashlib
import json
import tomllib
import zipfile

import pytest

from ledger.drafting.draft import draft_feed
from ledger.errors import WrongUsage
from ledger.model.feeds.toml import load_feed
from tests.support.command import assert_figures, run
from tests.support.effort import slow
from tests.support.loopback import Server
from tests.support.releases import plain_file, to_csv
from tests.support.transactions import action, download

WORDS = ("added", "same", "changed")
DAYS = {
    "2026-03-01": [("A", "10.00", 0), ("B", "5.00", 0)],
    "2026-03-02": [("A", "7.50", 2), ("B", "5.00", 1), ("C", "1.00", 0)],
    "2026-03-03": [("C", "1.00", 1), ("D", "2.00", 0)],
}
FIGURES = {"editions": 3, "awards": 4, "updated": 1, "obligated_latest": "15.50"}


def files_as_a_mapping(day, rows, declare):
    return {
        "dataset_id": "awards",
        "target_date": day,
        "record_count": len(rows),
        "files": {"awards.csv": declare("awards.csv", to_csv(rows), "sha256", "bytes")},
    }


def files_as_a_list_with_other_tables(day, rows, declare):
    suppliers = to_csv([{"awardId": row["awardId"], "vendorName": "x" * 500} for row in rows])
    files = [
        {"path": name, "rows": len(rows), **declare(name, data, "checksum", "size", prefix="sha256:")}
        for name, data in (("award_suppliers.csv", suppliers), (f"contracts-{day}.csv", to_csv(rows)))
    ]
    return {
        "builtAt": f"{day}T23:00:00Z",
        "release": {"date": day, "coverage": {"from": "2026-02-27", "to": day}},
        "stats": {"rows": len(rows)},
        "artifacts": files[:: -1 if day.endswith("2") else 1],
    }


def nested_keys_and_a_schema(day, rows, declare):
    name = f"data/{day.replace('-', '')}.csv"
    schema = json.dumps({"properties": {column: {"type": "string"} for column in rows[0]}}).encode()
    labels = [row["changeType"] for row in rows]
    return {
        "meta.v2": {"asOf": day, "schemaVersion": 2, "health": "green"},
        "changes": {word: labels.count(word) for word in WORDS if word in labels},
        "outputs": {
            "awards": {"file": name, "digests": declare(name, to_csv(rows), "sha256", "length")},
            "schema": {"file": "columns.json", **declare("columns.json", schema, "sha256", "length")},
        },
    }


def flat_keys_and_no_file_name(day, rows, declare):
    return {
        "edition": f"{day}T06:00:00Z",
        **declare("rows.csv", to_csv(rows).replace(b",", b";"), "csv_sha", "csv_size"),
    }


def publish(folder, layout, manifest="manifest.json"):
    for day, awards in DAYS.items():

        def declare(name, data, digest_key, size_key, prefix="", release=folder / day):
            (release / name).parent.mkdir(parents=True, exist_ok=True)
            (release / name).write_bytes(data)
            return {digest_key: prefix + hashlib.sha256(data).hexdigest(), size_key: len(data)}

        rows = [
            {"awardId": f"CONT_AWD_{key}", "totalObligation": amount, "rowHash": amount, "changeType": WORDS[label]}
            for key, amount, label in awards
        ]
        text = json.dumps(layout(day, rows, declare))
        (folder / day / manifest).write_text(text)
    return folder


def load_with_draft(tmp_path, source, releases, *options):
    feed, ledger, pins = tmp_path / "feed.toml", tmp_path / "ledger", ()
    feed.write_text(run("feed", "draft", source, *options).out, encoding="utf-8")
    run("init", ledger, "--feed", feed)
    if load_feed(feed).manifest:
        pins = ("--pins", tmp_path / "pins.toml")
        run("pin", releases, "--feed", feed, *pins)
    run("append", ledger, releases, *pins)
    return ledger


def findings(release, **options):
    return {each.setting: each for each in draft_feed(release, **options).findings}


def from_rows(tmp_path, *rows, **options):
    return findings(plain_file(tmp_path, "2026-03-01", [*rows]), **options)


@pytest.mark.parametrize("drafted_from", ["", slow("2026-03-02")])
@pytest.mark.parametrize(
    "layout",
    [files_as_a_mapping, files_as_a_list_with_other_tables, nested_keys_and_a_schema, flat_keys_and_no_file_name],
)
def test_a_draft_loads_every_release_of_its_layout(tmp_path, layout, drafted_from):
    releases = publish(tmp_path / "in", layout, "index.json" if layout is nested_keys_and_a_schema else "manifest.json")
    assert_figures(load_with_draft(tmp_path, releases / drafted_from, releases), FIGURES)


def test_a_draft_switches_on_the_checks_that_a_manifest_allows(tmp_path):
    nested = tomllib.loads(draft_feed(publish(tmp_path / "nested", nested_keys_and_a_schema)).text)["manifest"]
    assert nested["edition"] == ["meta.v2", "asOf"]
    assert nested["source_health"] == {"key": ["meta.v2", "health"], "expect": ["green"]}
    assert nested["change_counts"] == "changes"
    assert nested["award_file"]["bytes"] == "outputs.awards.digests.length"
    assert nested["schema_file"]["columns"] == "properties.*"
    listed = tomllib.loads(draft_feed(publish(tmp_path / "list", files_as_a_list_with_other_tables)).text)["manifest"]
    assert (listed["record_count"], listed["window_end"]) == ("stats.rows", "release.coverage.to")
    assert listed["award_file"] == {
        "name": "contracts-{edition}.csv",
        "sha256": "artifacts.{name}.checksum",
        "bytes": "artifacts.{name}.size",
    }


def test_a_release_at_a_url_gives_the_same_draft(tmp_path):
    release = publish(tmp_path, files_as_a_list_with_other_tables) / "2026-03-02"
    with Server() as server:
        server.pages = {f"/2026-03-02/{file.name}": file.read_bytes() for file in release.iterdir()}
        for url in (f"{server.url}/2026-03-02", f"{server.url}/2026-03-02/manifest.json"):
            assert draft_feed(url).text == draft_feed(release).text


@pytest.mark.parametrize(("tag", "tags"), [("2026-03-02", "{YYYY}-{MM}-{DD}"), ("v2026.03.02", "v{YYYY}.{MM}.{DD}")])
def test_a_github_release_gives_the_settings_that_sync_needs(tmp_path, tag, tags):
    release = publish(tmp_path / "in", files_as_a_mapping) / "2026-03-02"
    assert findings(release)["github.repository"].status == "not-found"
    (mirror := tmp_path / "github.com/acme/awards/releases/download").mkdir(parents=True)
    (tmp_path / "feed.toml").write_text(draft_feed(release.rename(mirror / tag)).text)
    github = load_feed(tmp_path / "feed.toml").github
    assert (github.repository, github.tags) == ("acme/awards", tags)


def test_the_edge_corpus_gives_the_built_in_feeds_settings_and_answers(tmp_path, edge):
    ledger = load_with_draft(tmp_path, edge / "good" / "2026-09-01", edge / "good")
    for edition, figures in json.loads((edge / "expected.json").read_text())["good"].items():
        assert_figures(ledger, figures, "--edition", edition)
    drafted, built_in = load_feed(tmp_path / "feed.toml"), load_feed("webtruffle")
    assert (drafted.manifest, drafted.columns) == (built_in.manifest, built_in.columns)


@pytest.mark.slow
def test_nasa_lists_load_through_their_unaided_draft(tmp_path, samples, real_expected):
    nasa = samples / "real" / "nasa"
    assert_figures(load_with_draft(tmp_path, nasa, nasa), real_expected["nasa"])
    feed = load_feed(tmp_path / "feed.toml")
    roles = feed.columns
    assert (roles.award_id, roles.end_date, roles.modified) == ("URL", "End Date", "Latest Modification Date")
    assert (roles.supplier_name, feed.amount_name) == ("Recipient", "award amount")


def test_real_zips_load_through_their_draft(tmp_path, samples, real_expected):
    zips = samples / "real" / "downloads"
    assert_figures(load_with_draft(tmp_path, max(zips.iterdir()), zips), real_expected["downloads"])


def test_a_column_is_not_the_key_just_because_it_is_unique(tmp_path):
    file = plain_file(tmp_path / "in", "2026-03-01", [{"ref": "a", "title": "x"}, {"ref": "b", "title": "y"}])
    drafted = run("feed", "draft", file)
    assert "MISSING columns.award_id" in drafted.err
    assert '"ref", "title"' in drafted.err
    (tmp_path / "unfinished.toml").write_text(drafted.out)
    assert "award_id" in run("init", tmp_path / "no", "--feed", tmp_path / "unfinished.toml", expect=1).err
    assert_figures(load_with_draft(tmp_path, file, file, "--column", "award_id=REF"), {"awards": 2})


@pytest.mark.parametrize(
    ("columns", "status", "why"),
    [
        ({"id": "12", "name": "ab"}, "missing", "only numbers the rows"),
        ({"Award ID": "aa", "name": "xy"}, "missing", "repeats within a list"),
        ({"award_id": ["a", ""], "name": "ab"}, "missing", "blank in some rows"),
        ({"award_id": "a ", "name": "ab"}, "missing", "blank in some rows"),
        ({"id": "ab", "contract_key": "xy"}, "missing", 'Choose between "id", "contract_key"'),
        ({"link": ["CONT_AWD_A", "CONT_AWD_B"], "piid": "ab"}, "check", 'never blank: "link", "piid"'),
        ({"award_id": "ab", "contract_key": "xy"}, "found", "is unique"),
        ({"contract_award_unique_key": ["CONT_AWD_A"] * 2, "name": "ab"}, "missing", "repeats within a list"),
        ({"Award ID": "ab", "parent": ["CONT_IDV_A", "CONT_IDV_B"]}, "check", "PIID"),
    ],
)
def test_a_doubtful_key_is_marked(tmp_path, columns, status, why):
    key = from_rows(tmp_path, *({name: values[row] for name, values in columns.items()} for row in (0, 1)))
    assert key["columns.award_id"].status == status
    assert why in key["columns.award_id"].note


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ({"Total Obligated Amount": "1.00", "award_amount": "2.00"}, "found"),
        ({"award_amount": "1.00"}, "check"),
        ({"Claimed savings": "1.00"}, "check"),
        ({"amount": "1.00", "savings": "2.00"}, "check"),
        ({"amount": "1.00", "value": "2.00"}, "missing"),
        ({"federal_action_obligation": "1.00"}, "not-found"),
        ({"total_obligated_amount_thousands": "1.00"}, "not-found"),
        ({"total_obligated": "1.00", "total_obligation": "2.00"}, "missing"),
        ({"award_amount": "1.00", "federal_action_obligation": "2.00"}, "check"),
        ({"obligated": "1.00", "total_obligation": "2.00"}, "found"),
        ({"award_amount": "1.00", "obligation_date": "2026-01-01"}, "check"),
        ({"total_obligated": "$1,000.00"}, "found"),
        ({"total_obligated": "about 5"}, "not-found"),
    ],
)
def test_a_measure_needs_a_telling_name_and_amounts_and_no_rival(tmp_path, row, status):
    obligated = from_rows(tmp_path, {"id": "a", **row})["columns.obligated"]
    assert obligated.status == status
    assert next(iter(row)) in (obligated.value or obligated.note)


def test_a_manifest_that_lacks_what_a_feed_needs_is_marked(tmp_path):
    plain_file(tmp_path, "x", [{"id": "a"}])
    (tmp_path / "manifest.json").write_text('{"day": "3 March", "status": "failed", "files": ["awards_x.csv"]}')
    found = findings(tmp_path)
    assert {name for name in found if found[name].status == "missing"} == {
        "manifest.edition",
        "manifest.award_file.sha256",
    }
    assert not found["manifest.source_health"].is_filled


def test_a_manifest_cannot_lead_outside_its_release(tmp_path):
    plain_file(tmp_path, "private", [{"id": "a"}])
    (tmp_path / "release").mkdir()
    (tmp_path / "release" / "manifest.json").write_text('{"file": "../awards_private.csv"}')
    assert "declares no CSV file" in run("feed", "draft", tmp_path / "release", expect=1).err


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("a_20260301.csv", "a_{YYYY}{MM}{DD}.csv"),
        ("{x}_2026-03-01T19-04-41.csv", "*x*_{YYYY}-{MM}-{DD}T{hh}-{mm}-{ss}.csv"),
        ("a_2026-02-27_2026-03-01_part1.csv", "a_*_{YYYY}-{MM}-{DD}_part{part}.csv"),
        ("a_01-03-2026.csv", None),
    ],
)
def test_the_edition_is_taken_from_a_name_only_where_it_is_unambiguous(tmp_path, name, pattern):
    (tmp_path / name).write_text("id\na\n")
    assert tomllib.loads(draft_feed(tmp_path).text).get("files", {}).get("pattern") == pattern


@pytest.mark.parametrize(
    ("dates", "pattern"),
    [
        (["12-31-2025", "01-02-2026"], "Our List {MM}-{DD}-{YYYY}.csv"),
        (["31.12.2025", "02.01.2026"], "Our List {DD}.{MM}.{YYYY}.csv"),
        (["12-01-2025", "01-02-2026"], None),
    ],
)
def test_a_date_with_its_year_last_is_read_if_the_series_shows_its_order(tmp_path, dates, pattern):
    for date in dates:
        (tmp_path / f"Our List {date}.csv").write_text("award_key,obligated\nA,1\n")
    found = findings(tmp_path)
    assert found["source"].value == "our-list"
    if pattern:
        assert (found["files.pattern"].status, found["files.pattern"].value) == ("found", pattern)
        assert f'2 files, the last of them "Our List {dates[-1]}.csv"' in draft_feed(tmp_path).text
    else:
        assert found["files.pattern"] in draft_feed(tmp_path).open_points
        assert not found["files.pattern"].is_filled
        assert "{DD}-{MM}-{YYYY}" in found["files.pattern"].note


def test_of_several_kinds_of_file_the_choice_is_marked_and_can_be_changed(tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.writestr("grants_2026-03-01.csv", "id\na\n")
        archive.writestr("contracts_2026-03-01.csv", "id,obligated\na,1\n")
    guessed, chosen = (findings(tmp_path, award_file=name)["files.pattern"] for name in (None, "grants_2026-03-01.csv"))
    assert (guessed.status, guessed.value) == ("check", "contracts_{YYYY}-{MM}-{DD}.csv")
    assert (chosen.status, chosen.value) == ("found", "grants_{YYYY}-{MM}-{DD}.csv")


def test_users_text_stays_text_in_values_and_comments(tmp_path):
    key, amount = 'a "key" \\ # [x] é東', "'''\"\"\" = 1"
    odd = '$1"\n[usaspending]\nurl = "x"\r\x7f\x1b\u2028'
    file = tmp_path / 'in"\n[manifest]\n#\\_2026-03-01.csv'
    file.write_bytes(to_csv([{key: "CONT_AWD_A/", amount: "1.00", "total_outlays": odd}]))
    ledger = load_with_draft(tmp_path, file, file, "--column", f"obligated={amount}", "--releases", "window")
    assert_figures(ledger, {"awards": 1, "obligated_latest": "1.00"})
    text, feed = (tmp_path / "feed.toml").read_text(encoding="utf-8"), load_feed(tmp_path / "feed.toml")
    assert (feed.columns.award_id, feed.manifest, feed.usaspending) == (key, None, load_feed("usaspending").usaspending)
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<html>Not Found</html>", "error page"),
        (b"", "is empty"),
        (b"id,a\n1,2,3\n", "row 2 has 3 fields"),
        (to_csv([action("CONT_AWD_A")]), "a transactions file"),
    ],
)
def test_what_is_no_award_file_is_named(tmp_path, data, cause):
    assert cause in run("feed", "draft", download(tmp_path, "2026-03-01", data), expect=1).err


@pytest.mark.parametrize(
    "option", ["--column=id", "--column=key=id", "--column=award_id=no", "--suppliers-by-name", "--releases=all"]
)
def test_an_option_that_fits_nothing_is_wrong_usage(tmp_path, option):
    assert run("feed", "draft", plain_file(tmp_path, "2026-03-01", [{"id": "a"}]), option, expect=2).out == ""


@pytest.mark.parametrize(
    "data",
    [
        b"Awards report,,\nid,obligated,note\nA,1000,x\nB,2.5,y\n",
        b"Awards, 1 March\n\nid;obligated;note\nA;1000;x, y, z\nB;2.5;y\n",
        b"sep=|\nid|obligated|\nA|1000|\nB|2.5|\nA|1000|\n",
        b"id,obligated\nA,1000.0000\nB,2.5000\n",
        b"id;obligated\nA;1.000\nB;2,50\n",
        b"id, obligated, note\nA, 1000, x\nB, 2.5, y\n",
        b"id,obligated,note\nA,1000,x\nB,2.5,y\nTotal,1002.5,\nExported on 1 March\n",
    ],
)
def test_an_untidy_file_loads_through_its_draft(tmp_path, data):
    file = plain_file(tmp_path, "2026-03-01", data)
    assert_figures(load_with_draft(tmp_path, file, file), {"awards": 2, "obligated_latest": "1002.50"})


@pytest.mark.parametrize(
    ("amounts", "example"),
    [
        (["1000", "2.5"], None),
        (["$1,000", "($2.50)"], "$1,234.56"),
        (["1.000", "2,50"], "1.234,56 €"),
        (["1 000", "2,50"], "1 234,56"),
        (["1.000", "2.500"], "1234.56"),
        (["4000.0000", "2.5000"], "1234.5600"),
        (["$4,000.000", "$2.500"], "$1,234.5600"),
        (["4000,0000", "2,5000"], "1 234,5600"),
        (["4.000,0000", "2,5000"], "1.234,5600 €"),
    ],
)
def test_an_amount_format_is_drafted_only_where_the_values_show_it(tmp_path, amounts, example):
    found = from_rows(tmp_path, *({"id": key, "obligated": amount} for key, amount in zip("ab", amounts, strict=True)))
    assert getattr(found.get("values.amount_format"), "value", None) == example


def test_a_missing_role_is_asked_for_in_the_callers_own_words(tmp_path):
    file = plain_file(tmp_path, "2026-03-01", [{"id": "a"}])
    assert "with --column." in run("feed", "draft", file, "--suppliers-by-name", expect=2).err
    with pytest.raises(WrongUsage, match="with `columns=`"):
        draft_feed(file, suppliers_by_name=True)


def series(folder, *days):
    for number, rows in enumerate(days, start=10):
        plain_file(folder, f"2026-03-{number}", [{"award_id": key, "note": note} for key, note in rows])
    return folder


def test_a_key_must_hold_in_every_file_of_the_series(tmp_path):
    days = [["ax", "by"]] * 10
    days[4] = ["ax", "ay"]
    assert "repeats within a list" in findings(series(tmp_path, *days))["columns.award_id"].note


def test_what_releases_are_is_never_guessed_but_the_overlap_is_shown(tmp_path):
    a, b, c = ((f"CONT_AWD_{key}", "x") for key in "ABC")
    folder = series(tmp_path / "in", [a, b], [a, b], [a, c], [a, c])
    for options, kind in (((), (False, False)), (("--releases", "snapshot"), (True, False))):
        drafted = run("feed", "draft", folder, *options)
        assert "100% under the same key (from 50% to 100%)" in (drafted.out if options else drafted.err)
        (tmp_path / "feed.toml").write_text(drafted.out)
        feed = load_feed(tmp_path / "feed.toml")
        assert (feed.is_snapshot, feed.is_window) == kind


def test_a_time_that_stamps_each_file_is_bookkeeping_whatever_its_name(tmp_path):
    stamped = series(tmp_path / "stamped", *([("a", day), ("b", day)] for day in ("1 May 2026", "2 May 2026")))
    assert findings(stamped)["values.bookkeeping"].value == ["note"]
    assert "values.bookkeeping" not in findings(series(tmp_path / "status", ["ax", "bx"], ["ay", "by"]))


def test_digits_that_change_from_name_to_name_are_left_open(tmp_path):
    for name in ("a_2026-03-01_v2_01-41.csv", "a_2026-03-02_v2_01-48.csv"):
        (tmp_path / name).write_text("id\na\n")
    assert findings(tmp_path)["files.pattern"].value == "a_{YYYY}-{MM}-{DD}_v2_01-*.csv"


@pytest.mark.parametrize(
    ("day", "date_format"),
    [
        ("3/24/2025", "%m/%d/%Y"),
        ("2020/08/31", "%Y/%m/%d"),
        ("31 Aug 2020", "%d %b %Y"),
        ("20200831", "%Y%m%d"),
        ("3/4/2025", ""),
        ("03-04-2025", ""),
        ("Spring 2025", ""),
        ("TBD", None),
    ],
)
def test_a_date_format_is_drafted_only_where_no_other_fits(tmp_path, day, date_format):
    drafted = draft_feed(plain_file(tmp_path, "2026-03-01", [{"id": "a", "end_date": day}]))
    assert tomllib.loads(drafted.text).get("values", {}).get("date_format") == date_format
    assert ("values.date_format" in [each.setting for each in drafted.open_points]) == (date_format == "")

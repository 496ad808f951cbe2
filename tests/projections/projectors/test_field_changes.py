"""Field changes, against a plain comparison of the source files."""

import csv
import tomllib
from collections import Counter

import pytest

from ledger.api import Ledger
from ledger.model.feeds.toml import load_feed
from projections.timeline import FieldChange
from projections.views import Views
from tests.support.command import query, run
from tests.support.releases import MANIFESTED, NASA, PLAIN, Publisher, award, plain_file

COLUMNS = 'award_id, edition, previous_edition, field, field_group, "before", "after"'


def changes(ledger, view="field_changes", **point):
    with Views(ledger, **point) as views:
        return views.query(f"SELECT {COLUMNS} FROM {view} ORDER BY ALL").fetchall()


def loaded(folder, *releases, feed=PLAIN, **options):
    ledger = Ledger.init(folder / "ledger", feed)
    for day, rows in enumerate(releases, 1):
        ledger.append(plain_file(folder, f"2026-01-0{day}", rows), **options)
    return ledger


def test_an_update_is_compared_with_the_last_state_however_far_back(tmp_path):
    ledger = loaded(tmp_path, [award("A", "1.00")], [award("A", "1.00")], [award("B")], [award("A", "2.00")])
    assert changes(ledger) == [("A", "2026-01-04", "2026-01-02", "amount", "financial", "1.00", "2.00")]
    assert changes(ledger, edition="2026-01-03") == []


def test_blank_to_value_and_value_to_blank_are_changes(tmp_path):
    ledger = loaded(tmp_path, [award("A", "", note="x")], [award("A", "0.00", note="")])
    assert [row[3:] for row in changes(ledger)] == [("amount", "financial", None, "0.00"), ("note", "other", "x", None)]


def test_spelling_is_no_change(tmp_path):
    first = [award(key, "55000", note="a\r\nb") for key in "AB"]
    ledger = loaded(tmp_path, first, [award("A", "55000.00", "S2", "a\nb"), award("B", "55000.00", note="a\nb")])
    assert [(row[0], row[3]) for row in changes(ledger)] == [("A", "supplier")]
    assert changes(ledger, "unhashed_changes") == []


@pytest.mark.parametrize("text", ["a\x1fb", "\x1e", "\x1es", "\x1ee\x1f\x1e\x1es", 'O\'Hare "東京"', " a "])
def test_any_text_comes_back_exact(tmp_path, text):
    ledger = loaded(tmp_path, [award("A", note=text, last="1")], [award("A", note=text * 2, last="2")])
    assert [(row[3], *row[5:]) for row in changes(ledger)] == [("last", "1", "2"), ("note", text, text * 2)]


def test_source_columns_may_share_names_with_ours(tmp_path):
    names = ["field", "before", "old", "new", "place", "packed", "checksum", "Edition", "change", "file", "it's"]
    ledger = loaded(tmp_path, *([award("A", **dict.fromkeys(names, value))] for value in "12"))
    assert [(row[3], *row[5:]) for row in changes(ledger)] == [(name, "1", "2") for name in sorted(names)]
    assert changes(ledger, "unhashed_changes") == []
    assert [
        each["field"] for each in run("award", ledger.url, "A", "--json").json["observations"][1]["fields"]
    ] == names
    run("report", ledger.url, tmp_path / "report.html")


def test_a_change_that_the_publishers_hash_missed_is_listed_apart(tmp_path):
    publisher, ledger = Publisher(tmp_path / "releases"), Ledger.init(tmp_path / "ledger", MANIFESTED)
    publisher.publish("2026-01-01", award("A", city="Reno"), award("B", city="Reno"))
    publisher.publish("2026-01-02", award("A", city="Elko"), award("B", city="Reno"))
    ledger.append(publisher.folder, pins=publisher.pins)
    assert changes(ledger) == []
    assert changes(ledger, "unhashed_changes") == [("A", "2026-01-02", "2026-01-01", "city", "other", "Reno", "Elko")]


def test_a_change_whose_bytes_cancel_in_a_weak_hash_is_listed_too(tmp_path):
    publisher, ledger = Publisher(tmp_path / "releases"), Ledger.init(tmp_path / "ledger", MANIFESTED)
    texts = "ORDER #1 PHASE 1 OPEN", "ORDER #8 PHASE 4 OPEN"
    for day, text in enumerate(texts, start=1):
        publisher.publish(f"2026-01-0{day}", award("A", status=text))
    ledger.append(publisher.folder, pins=publisher.pins)
    assert [row[5:] for row in changes(ledger, "unhashed_changes")] == [texts]


def test_a_withdrawal_changes_what_is_compared(tmp_path):
    ledger = loaded(tmp_path, *([award("A", amount)] for amount in "123"))
    before = changes(ledger)
    ledger.withdraw("2026-01-02", reason="a test")
    assert changes(ledger) == [("A", "2026-01-03", "2026-01-01", "amount", "financial", "1", "3")]
    assert changes(ledger, history_version=1) == before


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("short", None, ("short", None)),
        ("x" * 50, None, ("x" * 10 + "...", None)),
        ("x" * 50, "x" * 50 + " MOD", ("...xx", "...xx MOD")),
        ("x" * 50 + "A" + "y" * 50, "x" * 50 + "B" + "y" * 50, ("...xxAyy...", "...xxByy...")),
    ],
)
def test_an_excerpt_shows_where_long_values_differ(before, after, shown):
    assert FieldChange("f", "other", before, after).excerpt(10) == FieldChange("f", "other", *shown)


def test_nasa_gives_what_a_plain_comparison_gives(samples, tmp_path):
    groups = {name: group for group, names in tomllib.loads(NASA.read_text())["groups"].items() for name in names}
    expected, seen = [], {}
    for path in sorted((samples / "real" / "nasa").glob("*.csv")):
        edition = path.stem[-10:]
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                since, old = seen.get(row["URL"], (None, row))
                seen[row["URL"]] = edition, row
                expected += [
                    (row["URL"], edition, since, name, groups.get(name, "other"), old[name] or None, value or None)
                    for name, value in row.items()
                    if value != old[name]
                ]
    ledger = Ledger.init(tmp_path, NASA)
    ledger.append(samples / "real" / "nasa")
    assert len(expected) == 276
    assert Counter(changes(ledger)) == Counter(expected)
    assert changes(ledger, "unhashed_changes") == []


@pytest.mark.slow
def test_541_of_the_articles_864_updates_leave_the_obligation_alone(article_ledger):
    counts = """
        SELECT count(*) AS updates, count(*) FILTER (NOT moved) AS alone FROM (
            SELECT bool_or(field = 'total_obligated_amount_usd') AS moved FROM field_changes GROUP BY award_id, edition
        )
    """
    assert query(article_ledger, counts) == [{"updates": 864, "alone": 541}]


def test_the_usaspending_feed_places_all_286_columns(samples):
    columns = (samples / "usaspending_award_columns.txt").read_text().split()
    assert len(columns) == 286
    assert sorted(name for names in load_feed("usaspending").groups.values() for name in names) == sorted(columns)

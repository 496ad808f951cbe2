"""Series as people keep them, each with its right answer."""

import json
import runpy
import shlex
from pathlib import Path

import pytest

from ledger import Ledger
from ledger.errors import Quarantined
from projections import Views
from tests.support.command import assert_figures, query, run
from tests.support.paths import SCRIPTS

KEEP = 'keys.repeated = "keep"'
DOLLARS = 'values.amount_format = "$1,234.56"'
PAGES = 'values.bookkeeping = ["page"]'


class Series:
    def __init__(self, folder, files, key, *settings, amount="amount", supplier="vendor"):
        self.files, self._feed = sorted(files.iterdir()), folder / "feed.toml"
        columns = f"columns = {{ award_id = {json.dumps(key)}, obligated = {amount!r}, supplier_name = {supplier!r} }}"
        self._feed.write_text("\n".join(['releases = "snapshot"', columns, *settings]))
        self.ledger = Ledger.init(folder / "ledger", self._feed)
        self.url = self.ledger.url

    def append(self, number, *options, expect=0):
        result = run(
            "append", self.url, self.files[number], "--edition", f"2026-01-0{number + 1}", *options, expect=expect
        )
        return result.out + result.err

    def correct(self, *settings):
        self._feed.write_text("\n".join([self._feed.read_text(), *settings]))
        self.ledger.correct_feed(self._feed, reason="a test")

    def signals(self):
        """Those after the first edition, by award."""
        rows = query(self.url, "SELECT award_id, signals FROM changes WHERE edition > '2026-01-01'")
        return {row["award_id"]: row["signals"] for row in rows}


@pytest.fixture
def series(samples, tmp_path):
    return lambda name, *given, **options: Series(tmp_path, samples / "series" / name, *given, **options)


@pytest.mark.parametrize(
    ("name", "key", "settings", "figures", "told"),
    [
        ("few-repeated-keys", ["Workspace Number", "vendor"], [KEEP], (4, 2, "400271.61"), "2 unmatched rows"),
        ("same-award-twice", "FAIN", [DOLLARS, PAGES], (2, 0, "426868.00"), "Left out 1 repeated row"),
        ("blank-key-row", "FAIN", [KEEP], (3, 1, "426868.00"), "1 unmatched row"),
        ("padded-key", "piid", [], (3, 0, "155.00"), "3 rows"),
    ],
)
def test_a_list_with_imperfect_keys_has_its_files_total(series, name, key, settings, figures, told):
    lists = series(name, key, *settings)
    assert told in lists.append(0)
    assert_figures(lists.url, dict(zip(("awards", "unmatched", "obligated_latest"), figures, strict=True)))
    assert query(lists.url, r"FROM latest_observed WHERE regexp_matches(award_id, '^[\s\pZ]|[\s\pZ]$')") == []
    assert lists.ledger.verify(deep=True).ok


def test_a_placeholder_key_is_counted_and_the_settings_in_the_refusal_keep_its_rows(series):
    lists = series("placeholder-key", "piid")
    refusal = lists.append(0, expect=1)
    assert "1 repeated award key, in 4 rows that differ: 'Unavailable' occurs 4 times" in refusal
    settings = ['repeated = "keep"', 'placeholders = ["Unavailable"]']
    assert all(setting in refusal for setting in settings)
    lists.correct("[keys]", *settings)
    lists.append(0)
    assert_figures(lists.url, {"awards": 5, "unmatched": 4, "obligated_latest": "3331290357.00"})


@pytest.mark.parametrize(
    ("name", "key", "signals", "total"),
    [
        ("index-column", "id", {"A-1": ["cut"]}, "140.00"),
        ("rewrapped-name", "FAIN", {}, "150.00"),
        ("float-spelling", "piid", {"A-1": ["cut"]}, "3330380756.98"),
    ],
)
def test_row_numbers_white_space_and_floats_are_no_change(series, name, key, signals, total):
    lists = series(name, key)
    lists.append(0), lists.append(1)
    assert lists.signals() == signals
    assert query(lists.url, "SELECT field FROM field_changes") == [{"field": "amount"}] * len(signals)
    assert_figures(lists.url, {"obligated_latest": total, "updated": len(signals)})


def test_a_yearly_list_has_turned_over_and_is_not_truncated(series):
    lists = series("yearly-list", "id")
    lists.append(0)
    refusal = lists.append(1, expect=1)
    assert "yet has 4 rows: the list has turned over, or its keys have changed" in refusal
    assert "probably truncated" not in refusal
    assert "most of its awards are others" in run(*shlex.split(refusal.splitlines()[-1])[1:]).out
    assert_figures(lists.url, {"awards": 4, "awards_left": 2, "obligated_latest": "124.00"})


def test_respelt_keys_are_named_and_the_setting_in_the_refusal_makes_them_the_same_awards(series):
    lists = series("key-case", "id")
    lists.append(0)
    refusal = lists.append(1, expect=1)
    assert "'1001' is now '1001.0', 'AB12' is now 'ab12'" in refusal
    assert "`normalise = true`" in refusal
    lists.correct("keys.normalise = true")
    assert "4 rows (0 new" in lists.append(1)
    assert_figures(lists.url, {"awards": 4, "awards_left": 0, "obligated_latest": "160.00"})


def test_a_row_of_types_is_named(series):
    assert "row 2, column 'id' is 'text': probably a second header row" in series("row-of-types", "id").append(
        0, expect=1
    )


def test_the_whole_list_of_terminated_grants(series, samples):
    aliases = """[aliases]
        "Obligation Document Numbers" = "Award Number"
        OPDIV = "Awarding Office"
        Country = "Recipient Country"
    """
    settings = KEEP, DOLLARS, PAGES, 'files.pattern = "hhs-{YYYY}-{MM}-{DD}.csv"', aliases
    lists = series(
        "hhs-terminations",
        ["FAIN", "Award Number"],
        *settings,
        amount="Total Amount Obligated",
        supplier="Recipient Name",
    )
    with pytest.raises(Quarantined, match=r"2026-02-21.*turned over"):
        lists.ledger.append(*lists.files)
    with pytest.raises(Quarantined, match=r"2026-04-25.*lost most of its values"):
        lists.ledger.append(*lists.files, accept_truncated="new award numbers")
    lists.ledger.append(*lists.files, accept_schema="no amounts")

    expected = json.loads((samples / "series" / "hhs-terminations.json").read_text())
    with Views(lists.ledger) as views:
        totals = "SELECT edition, awards, coalesce(obligated_latest, 0)::VARCHAR AS obligated_latest, unmatched"
        assert {row.pop("edition"): row for row in views.rows(f"{totals} FROM running_totals")} == expected
        releases = views.rows("SELECT updated, awards_left, awards_returned FROM releases ORDER BY edition")
    read_without_our_code = runpy.run_path(str(SCRIPTS / "read_ledger.py"))["totals"]
    assert read_without_our_code(Path(lists.url)) == {"editions": 57, **expected[max(expected)]}
    assert [row["updated"] for row in releases[:8]] == [0] * 8
    told = [load.event.labels for load in lists.ledger.state().appended]
    assert [(each.updated, each.left, each.returned) for each in told] == [tuple(row.values()) for row in releases]

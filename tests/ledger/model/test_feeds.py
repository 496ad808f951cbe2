"""Feeds: checked where they are entered, and plain data once stored."""

import json
import shutil
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from msgspec.structs import replace

from ledger.api import Ledger
from ledger.errors import Refused
from ledger.log import entry
from ledger.model.feeds.feed import BUILT_IN
from ledger.model.feeds.measures import MEASURES
from ledger.model.feeds.toml import load_feed
from ledger.model.formats import amount_rewrites, date_rewrites, parse_amounts, parse_dates, rewritten
from tests.support.paths import FROZEN
from tests.support.releases import MANIFESTED, PLAIN, award, plain_file


def feed_with(tmp_path, top="", more=""):
    (tmp_path / "feed.toml").write_text(f"{top}\n{PLAIN.read_text()}\n{more}")
    return load_feed(tmp_path / "feed.toml")


def test_a_stored_feed_opens_with_settings_that_would_be_refused_today(tmp_path):
    Ledger.init(tmp_path / "ledger", PLAIN)
    path = tmp_path / "ledger" / entry.entry_key(0)
    stored = json.loads(path.read_text())
    del stored["checksum"]
    feed = stored["event"]["feed"]
    feed["from_a_later_release"] = feed["columns"]["a_later_role"] = "x"
    feed["groups"] = {"a later group": ["amount"], "financial": ["amount"]}
    path.unlink()
    path.write_bytes(entry._sealed(json.dumps(stored, separators=(",", ":")).encode()[:-1]))

    ledger = Ledger(tmp_path / "ledger")
    assert ledger.append(plain_file(tmp_path, "2026-01-01", [award("A", "1.00")]))[0].labels.new == 1
    assert ledger.verify(deep=True).ok
    with pytest.raises(Refused, match="more than one of `groups`"):
        load_feed(ledger.state().feed)


def test_a_ledger_of_format_1_takes_entries_of_format_3(tmp_path):
    ledger = Ledger(shutil.copytree(FROZEN / "format-1" / "plain", tmp_path / "ledger"))
    ledger.append(plain_file(tmp_path, "2026-04-01", [award("A", "1.00", Edition="2", added="y")]))
    *old, new = ledger.entries()
    assert ({each.format for each in old}, new.format) == ({1}, 3)
    assert "amount" in new.event.release.recipe.columns
    # A reader of format 1 looks for the version here, before anything else.
    assert (tmp_path / "ledger" / entry.entry_key(new.number)).read_bytes().startswith(b'{"format":3,')
    assert ledger.verify(deep=True).ok


def test_every_problem_of_an_entered_feed_is_named_at_once(tmp_path):
    with pytest.raises(Refused) as refusal:
        feed_with(
            tmp_path,
            'releases = "daily"\nsource = ""',
            '[values]\nverbatm = ["note"]\namount_format = "$"\ndate_format = "%m/%d"',
        )
    for setting in ("releases", "source", "values.verbatm", "values.amount_format", "values.date_format"):
        assert f"`{setting}`" in str(refusal.value)


def test_what_a_feed_says_of_its_releases(tmp_path):
    def kind(feed):
        return feed.is_snapshot, feed.is_window

    assert kind(load_feed(PLAIN)) == (False, False)
    assert kind(feed_with(tmp_path, 'releases = "snapshot"')) == (True, False)
    for name in (*BUILT_IN, MANIFESTED):
        assert kind(load_feed(name)) == kind(replace(load_feed(name), releases=None)) == (False, True)
    assert kind(replace(load_feed("usaspending"), releases="snapshot")) == (True, False)


def test_further_measures_follow_the_four(tmp_path):
    feed = feed_with(tmp_path, more='[measures]\nsavings = "Saved"')
    assert feed.measures == (*MEASURES, "savings")
    assert feed.measure_columns == {"obligated": "amount", "savings": "Saved"}
    assert feed.amount_columns == {"amount", "saved"}


@pytest.mark.parametrize(
    "name",
    [
        "Savings",
        "a b",
        "1st",
        "_position",
        "x;--",
        "obligated",
        "agency",
        "edition",
        "outlay_latest",
        "awards_left",
        "obligated_unparsed",
        "obligated_went",
        "terminated_on",
        "rowid",
    ],
)
def test_a_measure_cannot_have_a_name_that_the_views_use(tmp_path, name):
    with pytest.raises(Refused, match=name):
        feed_with(tmp_path, more=f'[measures]\n"{name}" = "Saved"')


def test_the_number_of_measures_has_a_limit(tmp_path):
    assert len(feed_with(tmp_path, more="[measures]\n" + "".join(f'm{n} = "x"\n' for n in range(12))).measures) == 16
    with pytest.raises(Refused, match="13 entries, past the limit of 12"):
        feed_with(tmp_path, more="[measures]\n" + "".join(f'm{n} = "x"\n' for n in range(13)))


def in_duckdb(texts, rewrites):
    with duckdb.connect() as connection:
        for pattern, replacement in rewrites:
            select = "SELECT list_transform(?, lambda text: regexp_replace(text, ?, ?))"
            (texts,) = connection.execute(select, [texts, pattern, replacement]).fetchone()
    return texts


@pytest.mark.parametrize(
    ("example", "amounts"),
    [
        (
            "$1,234.56",
            {"$283448": "283448", "$1,084,249.87": "1084249.87", " $ 5 ": "5", "7.5": "7.5", "1,000": "1000"}
            | dict.fromkeys(["-$1,200.50", "$-1,200.50", "($1,200.50)", "$(1,200.50)"], "-1200.5")
            | dict.fromkeys(["\N{MINUS SIGN}$1,200.50", "$\N{MINUS SIGN}1200.5", "$1,200.50- "], "-1200.5")
            | dict.fromkeys(["1,200-", "1200.-", "-1.00-", "(1.00-)", "1.00-2.00"])
            | dict.fromkeys(["1,23", "0,123", "12,34,567", "€5", "$1.005", "$", "(5", "(-5)", "$5M", "1.234,56"]),
        ),
        ("1.234,56 €", {"1.234,56 €": "1234.56", "1.234": "1234", "-0,5€": "-0.5", "12.50": "12.5", "1,234": None}),
        ("1.234,56 €", {"1.234,56- €": "-1234.56", "1.234,- €": None, "1.234-": None}),
        ("USD 1 234,56", {"USD 1\N{NO-BREAK SPACE}234\N{NO-BREAK SPACE}567,8": "1234567.8", "1 23": None}),
    ],
)
def test_amounts_in_a_declared_format(example, amounts):
    rewrites, texts = amount_rewrites(example), pa.array([*amounts])
    assert parse_amounts(texts, rewrites).to_pylist() == [each and Decimal(each) for each in amounts.values()]
    assert in_duckdb([*amounts], rewrites) == rewritten(texts, rewrites).to_pylist()


@pytest.mark.parametrize(
    ("date_format", "days"),
    [
        (
            "",
            {"2025-03-04": "2025-03-04", "2025-03-04 10:00:00+00": "2025-03-04", "3/4/2025": None, "2025-02-30": None},
        ),
        ("%m/%d/%Y", dict.fromkeys(["3/4/2025", "03/04/2025 9:30 AM", "2025-03-04"], "2025-03-04") | {"3/4/25": None}),
        ("%d.%m.%y", {"4.3.25": "2025-03-04", "31.12.99": "1999-12-31", "30.2.25": None, "25-3-4": None}),
        ("%b %d, %Y", {"Aug 25, 2022": "2022-08-25", "DECEMBER 1, 2022": "2022-12-01", "Auf 25, 2022": None}),
        ("%Y%m%d", {"20250304": "2025-03-04", "2025111": None}),
    ],
)
def test_dates_in_a_declared_format(date_format, days):
    rewrites, texts = date_rewrites(date_format), pa.array([*days])
    assert parse_dates(texts, rewrites).to_pylist() == [each and date.fromisoformat(each) for each in days.values()]
    assert in_duckdb([*days], rewrites) == rewritten(texts, rewrites).to_pylist()

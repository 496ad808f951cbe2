"""A rewritten copy never shows as updates, whether or not the feed says what its columns hold."""

import csv
import random
import re
import shlex
from datetime import date

import pyarrow as pa
import pytest

from ledger.errors import Refused
from ledger.intake.checking.survey import Survey
from ledger.log.state import State
from ledger.model.content_hash import recipe_for
from ledger.model.events import Release
from ledger.model.feeds.toml import load_feed
from ledger.rules.spellings import spelling_difference
from tests.support.command import run
from tests.support.releases import NASA, award
from tests.support.sheets import ALL_NEW, ALL_UNCHANGED, CLEAN, HEADER, ROWS, respelt, saved


def dates(layout):
    return respelt("signed", lambda day: layout.format(d=date.fromisoformat(day)))


SHORT_DATES = dates("{d.month}/{d.day}/{d:%y}")
SERIAL_DATES = respelt("signed", lambda day: (date.fromisoformat(day) - date(1899, 12, 30)).days)
LOST_ZEROS = respelt("zip", int)
RESPELT = {
    "short dates": (SHORT_DATES, "'signed' has dates"),
    "day first": (dates("{d:%d.%m.%Y}"), "dates in a local spelling"),
    "month names": (dates("{d:%d %b %Y}"), "dates in a local spelling"),
    "long dates": (dates("{d:%A, %B %d, %Y}"), "dates in a local spelling"),
    "serial dates": (SERIAL_DATES, "numbers like 46053"),
    "midnight": (dates("{d} 00:00:00"), "dates with no time"),
    "a T in times": (respelt("seen", lambda time: time.replace(" ", "T")), "times like 2026-01-31T09:30"),
    "lost zeros": (LOST_ZEROS, "'zip' has .* leading zeros"),
    "thousands": (respelt("units", lambda units: f"{int(units):,}"), "numbers like 1,234"),
    "currency": (respelt("units", lambda units: f"${units}"), "a currency sign"),
    "logicals": (respelt("small", {"t": "TRUE", "f": "FALSE"}.get), "TRUE and FALSE"),
    "NA for a date": (respelt("signed", lambda _: "NA", blanks=True), "NA and no blanks"),
    "NA for an amount": (respelt("amount", lambda _: "NA", blanks=True), "NA and no blanks"),
}
# What one source may well deliver in a column on two days.
BOTH_TRUE = {
    "codes that need no zero": (["070", "097", "012"], ["456", "339", "510"]),
    "ZIP codes with and without their 4": (["021341234", "200011234", "995011234"], ["20001", "995011234", "10001"]),
    "codes among longer numbers": (["0001", "0002", "0003"], ["123", "45678", "9"]),
    "a first modification": (["0001", "0002", "0003"], ["0", "0", "0"]),
    "codes of any width": (["01", "0002", "003"], ["1", "22", "3"]),
    "small and large grouped numbers": (["1,200", "3,000", "45,000"], ["12", "300", "45"]),
    "whole and broken numbers": (["1", "2", "3"], ["1.5", "2.25", "3.75"]),
    "local dates late in the year": (["01/02/2026", "03/04/2026", "05/06/2026"], ["12/25/2026", "11/30/2026"] * 2),
    "NA as a code": (["NA", "US", "NA"], ["", "US", "DE"]),
    "a stray space": (["a ", "b", "c", "d"], ["a", "b", "c", "d"]),
    "a stray date in a note": (["2026-01-05", "", "", ""], ["1/5/26", "", "", ""]),
    "some dates among notes": (["2026-01-05"] * 3 + ["soon"] * 3, ["1/5/26"] * 3 + ["late"] * 3),
    "a column that fills": (["", "", ""], ["2026-01-05", "2026-01-06", "2026-01-07"]),
}


def notes(values):
    return [award(f"A{n}", note=value) for n, value in enumerate(values)]


@pytest.mark.parametrize("how", RESPELT)
def test_a_respelt_copy_is_refused_after_the_true_file(desk, how):
    desk.append(CLEAN)
    assert "spreadsheet or R" in desk.refuses(*RESPELT[how])
    assert desk.append(CLEAN) == ALL_UNCHANGED


@pytest.mark.parametrize("how", RESPELT)
def test_a_respelt_copy_that_came_first_is_noticed_and_can_be_replaced(desk, how):
    copy, cause = RESPELT[how]
    assert desk.append(copy) == ALL_NEW
    assert "`replace` the other edition" in desk.refuses(CLEAN, cause)
    desk.ledger.replace(desk.file(CLEAN, day=10), reason="the download")
    assert desk.append(CLEAN) == ALL_UNCHANGED


@pytest.mark.parametrize(
    ("source", "copy", "cause"),
    [
        (["01/02/2026", "03/04/2026", "05/16/2026"], ["1/2/2026", "3/4/2026", "5/16/2026"], "like 1/2/2026"),
        (["1/2/2026", "3/4/2026", "5/16/2026"], ["1/2/26", "3/4/26", "5/16/26"], "like 1/2/26"),
        (["1.50", "2.00", "3.50", "4.00", "5.10", "6.00"], ["1.5", "2", "3.5", "4", "5.1", "6"], "numbers like 12,"),
        (["1.5", "2.25", "3.75"], ["1,5", "2,25", "3,75"], "a decimal comma"),
        (["a", "", "", ""], ["a", "NA", "NA", "NA"], "NA and no blanks"),
        (["2026-01-05"] * 19 + ["TBD"], ["1/5/26"] * 19 + ["TBD"], "local spelling"),
        (["2026-01-05"], ["1/5/26"], "local spelling"),
    ],
)
def test_a_sources_own_spelling_is_held_to(desk, source, copy, cause):
    desk.append(notes(source))
    desk.refuses(notes(copy), cause)


def test_recipe_1_would_take_floats_and_padding_for_updates_so_it_refuses_them(desk_for):
    desk = desk_for(more="[values]\nhash_recipe = 1")
    desk.append(CLEAN)
    desk.refuses(respelt("units", float), "numbers like 12.0")
    desk.refuses(respelt("note", lambda note: f" {note}"), "'note' has .*spaces around its values")


@pytest.mark.parametrize("what", BOTH_TRUE)
def test_other_values_are_not_another_spelling(desk, what):
    one, other = BOTH_TRUE[what]
    for values in (one, other, one):
        assert sum(desk.append(notes(values))) == len(values)


def test_the_refusal_gives_the_command_that_records_a_real_change(desk):
    desk.append(CLEAN)
    file = re.search(r"ledger.append\('(.*)', accept_schema='WHY'", desk.refuses(SHORT_DATES, "record it"))[1]
    command = shlex.split(run("append", desk.ledger.url, file, expect=1).err.splitlines()[-1])
    assert "Recorded a schema change ('signed' has dates in a local spelling" in run(*command[1:]).out
    assert desk.append(SHORT_DATES) == ALL_UNCHANGED
    desk.refuses(CLEAN, "dates like 2026-01-31")


def test_a_backfill_may_fall_on_either_side_of_a_change(desk):
    desk.append(desk.file(CLEAN, day=10))
    desk.append(desk.file(SHORT_DATES, day=20), accept_schema="a new exporter")
    desk.ledger.backfill(desk.file(CLEAN, day=12), desk.file(SHORT_DATES, day=18), reason="found")
    with pytest.raises(Refused, match="where 2026-01-10 has dates like 2026-01-31"):
        desk.ledger.backfill(desk.file(SHORT_DATES, day=5), reason="found")


def test_a_release_that_shows_no_spelling_hides_none(desk):
    desk.append(CLEAN)
    desk.append(saved([HEADER]))
    desk.refuses(SHORT_DATES, "where 2026-01-10 has")


def test_a_new_column_does_not_hide_a_new_spelling(desk):
    desk.append(CLEAN)
    rows = [[*row, "x"] for row in csv.reader(SHORT_DATES.decode().splitlines(keepends=True))]
    desk.refuses(saved(rows), "adds 'x'.*local spelling")


@pytest.mark.parametrize("setting", ["verbatim", "bookkeeping"])
def test_a_feed_may_leave_a_column_out_of_the_comparison(desk_for, setting):
    desk = desk_for(more=f'[values]\n{setting} = ["signed"]')
    desk.append(CLEAN)
    assert sum(desk.append(SHORT_DATES)) == len(ROWS)


@pytest.mark.parametrize(
    ("copy", "cause"),
    [
        (SHORT_DATES, "row 2, column 'signed' is '1/5/26': a date in a local spelling"),
        (dates("{d:%d-%b-%y}"), "a date in a local spelling"),
        (SERIAL_DATES, "a date as a serial number"),
        (RESPELT["NA for a date"][0], "R's NA for a blank"),
        (LOST_ZEROS, "'501': a code that has lost its leading zeros"),
    ],
)
def test_a_feed_that_declares_its_columns_refuses_a_copy_that_comes_first(desk_for, copy, cause):
    desk = desk_for(more='[values]\ndates = ["signed"]\ncode_widths = { zip = 5, small = 1 }')
    desk.refuses(copy, cause)
    assert desk.append(CLEAN) == ALL_NEW


def test_the_real_spreadsheet_copy_is_refused_first_or_second_and_the_download_loads(desk_for, samples):
    copy, download = sorted((samples / "real" / "resaved").iterdir())
    desk, cause = desk_for("usaspending"), "'5/7/20': a date in a local spelling. A spreadsheet"
    desk.refuses(copy, cause)
    assert desk.append(download) == (5, 0, 0)
    desk.refuses(copy, cause)
    desk.refuses(copy, cause, edition="2025-04-01T00:00:00")
    assert desk.append(download, edition="2025-04-02T00:00:00") == (0, 5, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_the_real_spreadsheet_copy_is_noticed_by_a_feed_that_declares_nothing(desk_for, samples, tmp_path, order):
    (tmp_path / "feed.toml").write_text('[columns]\naward_id = "contract_award_unique_key"')
    first, second = sorted((samples / "real" / "resaved").iterdir())[::order]
    desk = desk_for(tmp_path / "feed.toml")
    desk.append(first, edition="2026-01-01")
    desk.refuses(second, "a spreadsheet or R has rewritten one of the two", edition="2026-01-02")


def assert_no_part_contradicts_another(feed, header, parts):
    """Any of these could be a release: a narrow search, or a quiet day."""
    recipe, releases = recipe_for(header, feed), []
    for number, rows in enumerate(parts):
        survey = Survey(feed, recipe)
        columns = [pa.array([value or None for value in column], pa.string()) for column in zip(*rows, strict=True)]
        survey.take(pa.table(columns, header))
        blank = dict.fromkeys(["id", "trust", "downloaded_at", "rows", "files", "segments"])
        releases.append(Release(edition=str(number), header=header, spellings=survey.spellings(), **blank))
    assert all(release.spellings for release in releases)
    for at, release in enumerate(releases):
        for other in releases[:at]:
            assert spelling_difference(State(feed, releases={other.edition: other}), release) is None


def test_no_part_of_the_real_downloads_contradicts_another(real_rows):
    header, rows = real_rows
    chance = random.Random(4)
    parts = [chance.sample(rows, size) for size in (1, 3, 20, 200) for _ in range(3)]
    agency = header.index("awarding_agency_code")
    parts += [[row for row in rows if row[agency] == code][:50] for code in sorted({row[agency] for row in rows})[::2]]
    assert_no_part_contradicts_another(load_feed("usaspending"), header, parts)


def test_no_part_of_the_nasa_lists_contradicts_another(samples):
    with (samples / "real" / "nasa" / "nasa_contracts_2026-02-24.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    chance = random.Random(4)
    parts = [chance.sample(rows, size) for size in (1, 2, 3, 5, 20) for _ in range(10)]
    assert_no_part_contradicts_another(load_feed(NASA), header, parts)

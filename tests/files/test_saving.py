"""A file as people save it gives the clean file's result, or a message that names the cause."""

import codecs
import csv
import gzip

import pytest

from tests.files.sheets import ALL_NEW, ALL_UNCHANGED, CLEAN, HEADER, ROWS, respelt, saved
from tests.support.command import query
from tests.support.releases import award

WIDTH = len(HEADER)
HEAD, BODY = saved([HEADER]), saved(ROWS)


def with_row(*cells):
    return saved([HEADER, *ROWS, [*cells, *[""] * (WIDTH - len(cells))]])


HARMLESS = {
    "bom": codecs.BOM_UTF8 + CLEAN,
    "bom and quotes": codecs.BOM_UTF8 + saved(quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "bare cr": CLEAN.replace(b"\n", b"\r"),
    "mixed line ends": CLEAN.replace(b"\n", b"\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "blank lines above": b"\n\r\n" + CLEAN,
    "blank lines below": CLEAN + b"\n\r\n\n",
    "a line of spaces": HEAD + b"   \n" + BODY + b" \t",
    "rows of delimiters": HEAD + b"," * (WIDTH - 1) + b"\n" + BODY + b",,\n" + b"," * (WIDTH - 1) + b"\n",
    "a row of spaces": with_row(*" " * WIDTH),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "header case": HEAD.upper() + BODY,
    "header spacing": HEAD.replace(b",", b" , ") + BODY,
    "column order": saved([row[::-1] for row in (HEADER, *ROWS)]),
    "row order": saved([HEADER, *ROWS[::-1]]),
    "amounts without their zeros": respelt("amount", lambda amount: amount.rstrip("0").rstrip(".")),
}
REFUSED = {
    "semicolons": (saved(delimiter=";"), "separated by semicolons, where the feed expects commas.*files.delimiter"),
    "tabs": (saved(delimiter="\t"), "separated by tabs"),
    "a title": (b"Awards of January\n\n" + CLEAN, "title or other lines above its header, which is on line 3"),
    "a title after a blank line": (b"\nAwards\n" + CLEAN, "which is on line 3"),
    "a sep line": (b"sep=,\n" + CLEAN, "above its header"),
    "row numbers": (saved([[n or "", *row] for n, row in enumerate([HEADER, *ROWS])]), "rewritten by R or pandas"),
    "an empty last column": (saved([[*row, ""] for row in (HEADER, *ROWS)]), "Column 10 .* has no name"),
    "delimiters after rows": (HEAD + saved([[*row, ""] for row in ROWS]), "row 2 .* delimiter that the header lacks"),
    "a repeated name": (CLEAN.replace(b"note", b"Amount"), "repeats 'amount'"),
    "a missing role": (CLEAN.replace(b"amount", b"amt"), "lacks the column 'amount' .*columns.obligated.*'amt'"),
    "windows-1252": (saved(encoding="cp1252"), "row 2 is not UTF-8"),
    "a windows-1252 header": (CLEAN.replace(b"note", b"n\xf6te"), "header .* not plain UTF-8"),
    "utf-16": (saved(encoding="utf-16"), "UTF-16"),
    "utf-16 with no mark": (saved(encoding="utf-16-le"), "not UTF-8 text: it has zero bytes"),
    "gzip": (gzip.compress(CLEAN), "gzip"),
    "a totals row": (with_row("Total", "-943785.75"), "row 7, column 'id' is 'Total': a totals row"),
    "a grand total": (with_row("GRAND TOTAL:", "1"), "a totals row"),
    "a total beside no key": (saved([["note", "id", "amount", "supplier"], ["Total", "", "1", ""]]), "a totals row"),
    "a footer": (with_row("Exported on 5 January"), "row 7.* a note or a footer"),
    "two files joined": (CLEAN + CLEAN.replace(b"A", b"B"), "row 7.* the header again"),
    "two files with marks joined": (CLEAN + codecs.BOM_UTF8 + HEAD.upper(), "row 7.* the header again"),
    "a blank key": (with_row("", "1"), "row 7, column 'id': the award key is blank"),
    "a padded key": (with_row("A6 ", "1"), "row 7.* the award key has spaces around it"),
    "a repeated key": (with_row("A2", "1"), "'A2' occurs twice, in rows 3 and 7 of awards_"),
    "a short row": (HEAD + b"A0,1\n" + BODY, "row 2 has 2 fields, where the header's width is 9 columns. It starts"),
    "cut in a row": (CLEAN[:-30], "row 6 has .* cut short"),
    "cut in a quote": (CLEAN[: CLEAN.index(b"ines")], "row 5 has a quote .* cut short"),
    "cut in a character": (CLEAN[: CLEAN.index("é".encode()) + 1], "row 2 .* cut short"),
    "cut in the last value": (CLEAN[:-4], "row 6, column 'seen' .* cut short"),
    "cut in the header": (HEAD[:-3], "ends in its header.* cut short"),
    "an open quote": (CLEAN.replace(b"Fence", b'"Fence'), "row 6 has a quote that is not closed"),
    "an open quote in the last column": (b'id,amount,supplier,note\nA,1,S,"x\nB,2,S,y\n', "row 2 has a quote"),
    "two open quotes": (b'id,amount,supplier,note\nA,1,S,"x\nB,2,S,"y\n', "row 2 has a quote"),
    "an open quote in the header": (b'id,amount,supplier,"note\nA,1,S,x\n', "row 1 has a quote"),
    "thousands": (respelt("amount", lambda v: f"{float(v):,.2f}"), "row 2.* '1,234.00': .* thousands separators"),
    "thousands points": (respelt("amount", lambda v: f"{int(float(v)):,}".replace(",", ".") + ",00"), "thousands"),
    "dollars": (respelt("amount", lambda v: f"${v}"), "'\\$1234.00': an amount with a currency sign"),
    "a unit": (respelt("amount", lambda v: f"{v} USD"), "a currency sign or a unit"),
    "a decimal comma": (respelt("amount", lambda v: v.replace(".", ",")), "'1234,00': an amount with a decimal comma"),
    "brackets": (respelt("amount", lambda v: f"({v[1:]})" if "-" in v else v), "row 4.* an accountant's minus"),
    "padded amounts": (respelt("amount", lambda v: f" {v} "), "an amount with spaces around it"),
    "NA amounts": (saved([HEADER, *([row[0], "NA", *row[2:]] for row in ROWS)]), "R's NA for a blank"),
    "an exponent": (CLEAN.replace(b"45000", b"1.2E+11"), "row 4, column 'units' .* scientific notation"),
    "R's exponent": (CLEAN.replace(b"1234.00", b"1e+05"), "scientific notation"),
}


@pytest.mark.parametrize("how", HARMLESS)
def test_a_harmless_difference_makes_no_update_in_either_order(desk, how):
    assert desk.append(HARMLESS[how]) == ALL_NEW
    assert desk.append(CLEAN) == ALL_UNCHANGED
    assert desk.append(HARMLESS[how]) == ALL_UNCHANGED


@pytest.mark.parametrize("how", REFUSED)
def test_a_spoilt_file_is_refused_by_its_cause_first_or_second(desk, how):
    desk.refuses(*REFUSED[how])
    assert desk.append(CLEAN) == ALL_NEW
    desk.refuses(*REFUSED[how])


@pytest.mark.parametrize("odd", ["1,234.00", "$5", "5,00", "(5)", " 5", "NA", "n/a", "#REF!", "1.005", "1e3"])
def test_one_odd_amount_loads_as_unparsed(desk, odd):
    assert desk.append([award("A", odd), award("B", "7")]) == (2, 0, 0)
    assert query(desk.ledger.url, "SELECT amount, obligated FROM latest_observed ORDER BY award_id") == [
        {"amount": odd, "obligated": None},
        {"amount": "7", "obligated": "7.00"},
    ]


def test_a_few_formatted_amounts_among_plain_ones_load_as_unparsed(desk):
    desk.append([award(f"A{n}", amount) for n, amount in enumerate(["1,000", "2,000", "3000", "4000", "5000"])])
    assert desk.ledger.state().in_order()[0].unparsed_amounts == 2


def test_formatted_amounts_are_refused_where_the_publisher_hashes_too(desk_for):
    desk = desk_for(swap=("[columns]", '[columns]\ncontent_hash = "note"'))
    desk.refuses([award("A", "$5", note="x"), award("B", "$6", note="y")], "a currency sign")


def test_a_verbatim_column_is_never_taken_for_a_spreadsheets_work(desk_for):
    desk = desk_for(more='[values]\nverbatim = ["amount", "note"]')
    assert desk.append([award("A", "$5", note="1.2E+11"), award("B", "$6")]) == (2, 0, 0)


@pytest.mark.parametrize("code", ["7E21", "140E01", "1E5", "NA", "null", '5" pipe', "Total Energy Inc", "id2"])
def test_real_codes_load_as_keys_and_as_values(desk, code):
    assert desk.append(f"id,amount,supplier,note\n{code},1,S,{code}\n".encode()) == (1, 0, 0)
    assert query(desk.ledger.url, "SELECT award_id, note FROM latest_observed") == [{"award_id": code, "note": code}]


def test_a_file_with_only_its_header_is_an_empty_release(desk):
    assert desk.append(HEAD) == (0, 0, 0)
    assert desk.append(CLEAN) == ALL_NEW
    assert desk.append(HEAD + b"\n") == (0, 0, 0)


def test_a_file_of_one_column_loads(desk_for):
    desk = desk_for(swap=('obligated = "amount"\nsupplier_id = "supplier"', ""))
    assert desk.append(b'id\nA 1\n\n""\nB') == (2, 0, 0)
    assert desk.append(b"ID\r\nB\r\nC\r\n") == (1, 1, 0)


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
def test_a_feed_may_set_another_delimiter(desk_for, delimiter):
    desk = desk_for(swap=("[files]", f'[files]\ndelimiter = "{delimiter}"'))
    assert desk.append(saved(delimiter=delimiter)) == ALL_NEW
    desk.refuses(CLEAN, "separated by commas")

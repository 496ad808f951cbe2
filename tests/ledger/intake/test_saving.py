"""A file as people save it gives the clean file's result, or a message that names the cause."""

import codecs
import csv
import gzip
import re

import pytest

from tests.support.command import query
from tests.support.releases import award
from tests.support.sheets import ALL_NEW, ALL_UNCHANGED, CLEAN, HEADER, ROWS, respelt, saved

WIDTH = len(HEADER)
HEAD, BODY = saved([HEADER]), saved(ROWS)


def with_row(*cells):
    return saved([HEADER, *ROWS, [*cells, *[""] * (WIDTH - len(cells))]])


def spaced(delimiter):
    cells = ([saved([[cell]])[:-1] if cell else b"" for cell in row] for row in (HEADER, *ROWS))
    return b"".join(f"{delimiter} ".encode().join(row) + b"\n" for row in cells)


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
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "a space after each delimiter": spaced(","),
    "a space after each semicolon": spaced(";"),
    "a title": b"Awards of January\n\n" + CLEAN,
    "a title with commas and a stray quote": b'\n"Awards, by id, 5 January\nid of the run: 7\n' + CLEAN,
    "a title in a spreadsheet's row": saved([["Exported", "5 January", *[""] * (WIDTH - 2)], HEADER, *ROWS]),
    "a sep line": codecs.BOM_UTF8 + b"sep=;\r\n" + saved(delimiter=";"),
    "an empty last column": saved([[*row, ""] for row in (HEADER, *ROWS)]),
    "empty columns anywhere": saved([["", *row[:2], "", *row[2:], "", " "] for row in (HEADER, *ROWS)]),
    "a delimiter after the header": HEAD.replace(b"\n", b",\n") + BODY,
    "row numbers": saved([[n or "", *row] for n, row in enumerate([HEADER, *ROWS])]),
    "row numbers twice": saved([[n or "", n or "Unnamed: 0", *row] for n, row in enumerate([HEADER, *ROWS])]),
    "padded keys": respelt("id", lambda key: f"\t{key}\xa0"),
    "padded text": respelt("note", lambda note: f" {note}"),
    "floats": respelt("units", float),
    "rows that come again": saved([HEADER, *ROWS, ROWS[3], ROWS[0], ROWS[3]]),
    "amounts without their zeros": respelt("amount", lambda amount: amount.rstrip("0").rstrip(".")),
}
REFUSED = {
    "a row above the header": (saved([ROWS[0], HEADER, *ROWS[1:]]), "a row of its table above its header.*'A1'"),
    "names with no name": (saved([["", *HEADER], *(["x", *row] for row in ROWS)]), "row 2 .* column 1, .* no name"),
    "values with no name": (saved([[*HEADER, ""], *([*row, "x"] for row in ROWS)]), "row 2 .* column 10, .* no name"),
    "delimiters after rows": (HEAD + saved([[*row, ""] for row in ROWS]), "row 2 .* delimiter that the header lacks"),
    "a repeated name": (CLEAN.replace(b"note", b"Amount"), "repeats 'amount'"),
    "no key": (CLEAN.replace(b"id,", b"ids,"), "lacks the column 'id' .*columns.award_id.*'ids'"),
    "windows-1252": (saved(encoding="cp1252"), "row 2 is not UTF-8"),
    "a windows-1252 header": (CLEAN.replace(b"note", b"n\xf6te"), "header .* not plain UTF-8"),
    "utf-16": (saved(encoding="utf-16"), "UTF-16"),
    "utf-16 with no mark": (saved(encoding="utf-16-le"), "not UTF-8 text: it has zero bytes"),
    "cut gzip": (gzip.compress(CLEAN)[:-20], "gzip that is damaged or cut short"),
    "a totals row": (with_row("Total", "-943785.75"), "row 7, column 'id' is 'Total': a totals row"),
    "a grand total": (with_row("GRAND TOTAL:", "1"), "a totals row"),
    "a total beside no key": (saved([["note", "id", "amount", "supplier"], ["Total", "", "1", ""]]), "a totals row"),
    "a total by another name": (with_row("Report total FY26", "-943785.75"), "row 7.* a totals row"),
    "a total beside a count": (b"note,id,amount\nx,A,1\ny,B,2\nTotal,2,3\n", "row 4.* a totals row"),
    "a total with no label": (b"id,amount\n" + b"".join(b"%d,2\n" % n for n in range(10)) + b"All,20\n", "row 12"),
    "a footer": (with_row("Exported on 5 January"), "row 7.* a note or a footer"),
    "two files joined": (CLEAN + CLEAN.replace(b"A", b"B"), "row 7.* the header again"),
    "two files with marks joined": (CLEAN + codecs.BOM_UTF8 + HEAD.upper(), "row 7.* the header again"),
    "a blank key": (with_row("", "1"), "row 7, column 'id': the award key is blank"),
    "a key like ours": (with_row("A6 (unmatched 0123456789abcdef-1)", "1"), "row 7.* ids of unmatched rows"),
    "a repeated key": (with_row("A2", "1"), "'A2' occurs twice, in rows 3 and 7 of awards_"),
    "a short row": (HEAD + b"A0,1\n" + BODY, "row 2 has 2 fields, where the header's width is 9 columns. It starts"),
    "several short rows": (HEAD + b"A0,1\n" + BODY + b"A6\nA7\n", "row 2 has 2 .* cannot be read: 8, 9."),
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
    "whole thousands with points": (respelt("amount", lambda v: "12.500"), "'12.500': .* may mark thousands"),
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


def test_a_spoilt_file_is_refused_by_its_cause_before_and_after_a_clean_one(desk):
    for data, cause in REFUSED.values():
        desk.refuses(desk.file(data, day=9), cause)
    assert desk.append(CLEAN) == ALL_NEW
    for data, cause in REFUSED.values():
        desk.refuses(desk.file(data, day=11), cause)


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


def test_a_file_with_spaces_after_its_delimiters_is_made_again_the_same(desk):
    desk.append(spaced(","))
    assert desk.ledger.verify(deep=True).ok


def test_identical_rows_count_once_and_are_counted(desk):
    desk.append(HARMLESS["rows that come again"])
    (release,) = desk.ledger.state().in_order()
    assert (release.rows, release.repeated_rows, sum(segment.rows for segment in release.segments)) == (5, 3, 5)
    assert desk.ledger.verify(deep=True).ok


@pytest.mark.parametrize(
    "footer", [b"Total,1,,,,,,,\n", b'\n"TOTAL",1\r\n,,\nSource: FPDS, 5 January', b",total,5\n", b""]
)
def test_a_declared_footer_is_left_out(desk_for, footer):
    desk = desk_for(swap=("[files]", '[files]\nfooter = ["Total", "Source:*"]'))
    assert desk.append(CLEAN + footer) == ALL_NEW
    assert desk.append(with_row("Total Energy Inc", "1") + footer) == (1, len(ROWS), 0)
    desk.refuses(HEAD + b"Total,1,,,,,,,\n" + BODY, "row 2.* a totals row")


def test_a_footers_wildcard_takes_no_award(desk_for):
    desk = desk_for(swap=("[files]", '[files]\nfooter = ["Total*"]'))
    assert desk.append(b"supplier,id,amount\nS,A,1\nTotal Systems,B,2\nTotal of 2,,3\nTotals are net\n") == (2, 0, 0)


def test_one_of_a_few_awards_may_equal_the_sum_of_the_others(desk):
    assert desk.append([award("A", "1"), award("B", "2"), award("C", "3")]) == (3, 0, 0)


def test_a_totals_row_is_noticed_in_a_later_chunk(desk, monkeypatch):
    monkeypatch.setattr("ledger.model.limits.CHUNK_BYTES", 16)
    desk.refuses(b"id,amount\nA,1\nB,2\nC,4\nD,8\nE,16\nNet total,31\n", "row 7.* a totals row")


def test_a_blank_needs_no_space_after_its_delimiter(desk):
    assert desk.append(b"id, note, amount\nA,, 1\nB, x, 2\n") == (2, 0, 0)
    assert desk.append(b"id,note,amount\nA,,1\nB,x,2\n") == (0, 2, 0)


def test_a_refusal_lists_all_the_faults_of_a_file(desk):
    rows = [
        award("A", "$5", note="1.2E+11", code="1"),
        award("", "1", code="2"),
        award("B", "$6", code="3E+10"),
        award("A", "$7", code="4E+10"),
        award("Total", "$18", code=""),
    ]
    message = desk.refuses(rows, "It has 5 faults")
    for fault in ("row 6.*a totals row", "row 3.*key is blank", "currency sign.*amount_format", "'A' occurs twice"):
        assert re.search(f"^- .*{fault}", message, re.M)
    assert "Found in 1 row of 'note', 2 rows of 'code'." in message
    desk.refuses(b"ids,n\xf6te,amount,Amount\n", "3 faults.*UTF-8.*repeats 'amount'.*lacks the column 'id'")


def test_a_declared_amount_format_is_parsed_and_the_text_is_kept(desk_for):
    desk = desk_for(more='[values]\namount_format = "$1,234.56"')
    assert desk.append([award("A", "$1,200"), award("B", "($5.50)")]) == (2, 0, 0)
    assert desk.append([award("A", "$1,200.00"), award("B", "-5.5")]) == (0, 2, 0)
    assert [release.unparsed_amounts for release in desk.ledger.state().in_order()] == [0, 0]
    assert query(desk.ledger.url, "SELECT amount FROM latest_observed WHERE award_id = 'A'") == [
        {"amount": "$1,200.00"}
    ]
    desk.refuses([award("A", "5 EUR"), award("B", "6 EUR")], "a currency sign or a unit")


@pytest.mark.parametrize(("declared", "total", "unparsed"), [("1234.5600", "4002.50", 1), ("1234.56", "2.50", 2)])
def test_zeros_past_the_cents_count_once_declared_and_nothing_is_rounded(desk_for, declared, total, unparsed):
    desk = desk_for(more=f'[values]\namount_format = "{declared}"')
    desk.append([award("A", "4000.0000"), award("B", "2.5"), award("C", "1.0050")])
    assert desk.ledger.state().in_order()[0].unparsed_amounts == unparsed
    assert query(desk.ledger.url, "SELECT sum(obligated) AS total FROM latest_observed") == [{"total": total}]


def test_a_declared_date_format_is_the_sources_own(desk_for):
    desk = desk_for(more='[values]\ndates = ["note"]\ndate_format = "%m/%d/%Y"')
    desk.refuses([award("A", note="3/24/25")], "a date in a local spelling")
    assert desk.append([award("A", note="3/24/2025")]) == (1, 0, 0)


def test_a_key_of_several_columns_is_blank_only_if_all_are(desk_for):
    desk = desk_for(swap=('"id"', '["id", "note"]'))
    keys = [("1", "P"), ("1", ""), ("", "1"), ("a|b", "c"), ("a", "b|c"), ("a\\", "b")]
    assert desk.append([award(key, note=parent) for key, parent in keys]) == (6, 0, 0)
    ids = {row["award_id"] for row in query(desk.ledger.url, "SELECT award_id FROM latest_observed")}
    assert ids == {"1|P", "1|", "|1", r"a\|b|c", r"a|b\|c", r"a\\|b"}
    desk.refuses([award("", note="")], "the award key is blank")
    assert desk.append([award(" 1", note="P "), award("1", note=" ")]) == (0, 2, 0)
    desk.refuses([award("", "6", note="Total")], "column 'note' is 'Total': a totals row")
    desk.refuses(b"id,amount\n1,2\n", "lacks the column 'note'")
    assert desk.ledger.verify(deep=True).ok


def test_a_file_of_only_bookkeeping_is_never_updated(desk_for):
    desk = desk_for(more='[values]\nbookkeeping = ["id", "seen"]')
    assert desk.append(b"id,seen\nA,1\nB,1\n") == (2, 0, 0)
    assert desk.append(b"id,seen\nA,2\n") == (0, 1, 0)


def test_a_stored_release_is_not_held_to_a_check_that_came_later(desk, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("ledger.intake.checking.awards.check_amounts", lambda *_: None)
        earlier.setattr("ledger.intake.reading.csv_header.CsvHeader._is_spaced", lambda *_: False)
        desk.append(b"id, amount\nA, 1\nB, 2\n")
    assert desk.ledger.verify(deep=True).ok

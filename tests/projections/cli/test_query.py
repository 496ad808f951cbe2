"""`query`, its formats, and users' text staying text."""

import csv
import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ledger import Ledger
from projections import Views
from tests.support.command import all_views, assert_figures, files_in, query, run
from tests.support.releases import PLAIN, award, plain_file

pytestmark = pytest.mark.warm

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1"]


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    rows = [award(f"A{number}", "-0.01", note=note) for number, note in enumerate([*FORMULAS, "\x1b[2J[bold]"])]
    ledger.append(plain_file(tmp_path, "2026-03-01", [*rows, award("Z", "9" * 30 + ".99", supplier="")]))
    return ledger.url


def test_csv_defuses_formulas_in_cells_and_headers_but_not_numbers(ledger):
    sql = 'SELECT note AS "=x", amount, obligated, [note] AS nested FROM latest_observed ORDER BY award_id'
    header, *rows = csv.reader(io.StringIO(run("query", ledger, sql, "--format", "csv").out, newline=""))
    assert header[0] == "'=x"
    assert [row[0] for row in rows[:6]] == [f"'{formula}" for formula in FORMULAS]
    assert rows[0][1:] == ["-0.01", "-0.01", '["=1+1"]']


def test_json_and_parquet_are_exact(ledger, tmp_path):
    sql = "SELECT note, obligated, edition_date FROM latest_observed ORDER BY award_id"
    rows = query(ledger, sql)
    assert [row["note"] for row in rows[:6]] == FORMULAS
    assert rows[-1] == {"note": None, "obligated": "9" * 30 + ".99", "edition_date": "2026-03-01"}
    run("query", ledger, sql, "--output", tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.schema.types == [pa.string(), pa.decimal128(38, 2), pa.date32()]
    assert table.to_pylist()[0] == {"note": "=1+1", "obligated": Decimal("-0.01"), "edition_date": date(2026, 3, 1)}


def test_json_keeps_counts_as_numbers_and_every_column(ledger):
    assert query(ledger, "SELECT sum(awards) AS n, 1 AS n FROM suppliers") == [{"n": 8, "n_1": 1}]
    assert query(ledger, "FROM suppliers WHERE false") == []


def test_a_table_shows_control_codes_and_every_digit(ledger):
    out = run("query", ledger, "SELECT note, obligated FROM latest_observed").out
    assert "\\x1b[2J[bold]" in out
    assert "999," * 9 + "999.99" in out


def test_a_long_table_is_whole_in_a_pipe_or_a_file(ledger, tmp_path):
    expected = ["range", "-----", *map(str, range(2500))]
    assert run("query", ledger, "FROM range(2500)").out.split() == expected
    run("query", ledger, "FROM range(2500)", "--output", tmp_path / "rows.txt")
    assert (tmp_path / "rows.txt").read_text().split() == expected
    assert run("query", ledger, "FROM range(0)").out.split() == expected[:2]


def test_a_long_table_on_a_terminal_says_that_it_is_cut(ledger, monkeypatch):
    monkeypatch.setattr(io, "BytesIO", type("Screen", (io.BytesIO,), {"isatty": lambda _: True}))
    result = run("query", ledger, "FROM range(1500)")
    assert (result.out.count("\n"), "first 1,000 rows" in result.err) == (1002, True)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM current_awards", "current_awards does not exist! The views are: releases, memberships"),
        ("", "one SELECT"),
        ("COPY suppliers TO 'x.csv'", "one SELECT"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("SELECT CASE WHEN range > 400000 THEN error('late') END FROM range(500000)", "late"),
    ],
)
def test_a_bad_query_names_its_cause_and_keeps_the_old_output(ledger, tmp_path, sql, cause):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "kept.csv").write_bytes(b"kept")
    assert cause in run("query", ledger, sql, "--output", tmp_path / "out" / "kept.csv", expect=2).err
    assert files_in(tmp_path / "out") == {"kept.csv": b"kept"}


def test_the_views_can_be_listed_described_and_pivoted(ledger):
    assert {"latest_observed", "suppliers"} <= {row["name"] for row in query(ledger, "SHOW TABLES")}
    assert query(ledger, "DESCRIBE latest_observed")[3]["column_type"] == "DECIMAL(38,2)"
    assert query(ledger, "PIVOT memberships ON reconstructed_change USING count(*) GROUP BY edition")[0]["new"] == 8


def test_awards_with_no_supplier_are_one_row_that_summary_does_not_count(ledger):
    assert [(row["supplier_id"], row["awards"]) for row in run("suppliers", ledger, "--json").json] == [
        (None, 1),
        ("S1", 7),
    ]
    assert_figures(ledger, {"suppliers": 1, "outlay_latest": None, "obligated_latest": "9" * 30 + ".92"})
    assert run("suppliers", ledger, "--top", 1).out.splitlines()[-1].startswith("(no supplier)")


def test_source_columns_that_clash_with_ours_are_renamed(tmp_path):
    names = ["Edition", "source_edition", "AWARD_ID", "obligated", "file_row_number", "_position", "_release", "_until"]
    names += [
        "change_type",
        "first_edition",
        "seen",
        "segment",
        "awards",
        "is_update",
        "previous_position",
        'it\'s "x"; --',
    ]
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    for day in (1, 2):
        ledger.append(
            plain_file(tmp_path, f"2026-03-0{day}", [award("A", **{name: f"{name} {day}" for name in names})])
        )
    views = all_views(ledger)
    (row,) = views["latest_observed"]
    assert (row["award_id"], row["edition"], row["obligated"]) == ("A", "2026-03-02", Decimal(1))
    assert {
        name: row[name] for name in ("source_source_Edition", "source_edition", "source_AWARD_ID", "file_row_number")
    } == {
        "source_source_Edition": "Edition 2",
        "source_edition": "source_edition 2",
        "source_AWARD_ID": "AWARD_ID 2",
        "file_row_number": "file_row_number 2",
    }
    assert {f"{name} 2" for name in names} <= {*row.values()}
    assert {change["field"] for change in views["field_changes"]} == {*names}
    assert len(run("diff", ledger.url, "--from", "2026-03-01", "--json").json["fields"]) == len(names)


def test_an_interval_is_written_as_a_duration(ledger):
    assert query(ledger, "SELECT INTERVAL '1 day 90.5 seconds' AS lag") == [{"lag": "P0M1DT90.5S"}]


def test_a_total_too_large_to_hold_is_refused(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    ledger.append(plain_file(tmp_path, "2026-03-01", [award(key, "9" * 36) for key in "AB"]))
    assert "past the 36 digits" in run("summary", ledger.url, expect=1).err


def test_an_empty_ledger_has_empty_views_and_no_totals(tmp_path):
    run("init", tmp_path, "--feed", "usaspending")
    assert not any(all_views(tmp_path).values())
    assert_figures(tmp_path, {"editions": 0, "edition": None, "awards": 0, "obligated_latest": None})
    assert "No editions yet" in run("summary", tmp_path).out


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        (["--edition", "2026-02-28"], 1, "before the first edition, which at checkpoint 1 is 2026-03-01"),
        (["--edition", "3/1/26"], 2, "is not an edition"),
        (["--checkpoint", 2], 1, "they run from 0 to 1"),
        (["--history-version", 2], 1, "no history version 2"),
        (["--checkpoint", 1, "--history-version", 1], 2, "only one of --checkpoint, --history-version and --as-of"),
    ],
)
def test_a_point_that_does_not_exist_is_an_error(ledger, options, code, cause):
    assert cause in run("summary", ledger, *options, expect=code).err


def test_a_folder_that_is_no_ledger_is_named_and_left_alone(tmp_path):
    assert "There is no ledger" in run("summary", tmp_path / "typo", expect=1).err
    assert (
        "There is no ledger" in run("append", tmp_path / "typo", plain_file(tmp_path, "2026-03-01", []), expect=1).err
    )
    assert not (tmp_path / "typo").exists()


def test_views_stay_at_their_point_and_outlive_their_name(ledger, tmp_path):
    relation = Views(ledger).relation("latest_observed")
    Ledger(ledger).append(plain_file(tmp_path, "2026-03-02", [award("NEW")]))
    assert len(relation.to_arrow_table()) == 8
    assert len(Views(ledger).table("latest_observed")) == 9

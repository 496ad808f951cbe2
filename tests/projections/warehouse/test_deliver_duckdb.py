"""A DuckDB file as a target, and the names that both warehouses get."""

import subprocess
import sys

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.api import Ledger
from ledger.model.feeds.measures import MEASURES
from projections.warehouse.checksums import duckdb_hash
from projections.warehouse.schema import RESERVED, Schema, safe_names
from tests.support.command import files_in, run
from tests.support.releases import PLAIN, award, plain_file
from tests.support.warehouses import DuckDbTarget

HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"

OURS = Schema(MEASURES, {}).ours


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duckdb")
    ledger = Ledger.init(folder / "ledger", PLAIN)
    ledger.append(plain_file(folder, "2026-09-01", [award("A", "1234.5"), award("B", "")]))
    return ledger.url


def test_a_warehouse_never_lands_among_a_ledgers_objects(tmp_path):
    ledger = Ledger.init(tmp_path / "ledger", PLAIN)
    before = files_in(ledger.url)
    assert "its own objects" in run("deliver", ledger.url, f"{ledger.url}/log/{1:020d}.json", expect=2).err
    assert files_in(ledger.url) == before


def test_the_text_tells_what_happened(ledger, tmp_path):
    first = run("deliver", ledger, tmp_path / "w.duckdb").out
    assert "Sent 2 rows: 2 inserted, 0 changed, 0 only seen again, 0 retracted." in first
    assert "$1,234.50" in first
    assert "already holds batch 1" in run("deliver", ledger, tmp_path / "w.duckdb").out
    assert "already past this point" in run("deliver", ledger, tmp_path / "w.duckdb", "--checkpoint", 0).out


@pytest.mark.parametrize("name", ["awards.csv", "notes.duckdb"])
def test_a_file_that_is_no_database_is_left_as_it_is(ledger, tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    assert "not a DuckDB database" in run("deliver", ledger, tmp_path / name, expect=1).err
    assert (tmp_path / name).read_text() == "a,b\n1,2\n"


def test_a_file_that_another_program_holds_can_be_tried_again(ledger, tmp_path):
    target = DuckDbTarget(tmp_path / "w.duckdb")
    with subprocess.Popen([sys.executable, "-c", HOLD, target.url], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        assert "is in use" in target.deliver(ledger, expect=3)
    assert target.deliver(ledger)["status"] == "applied"


def test_a_file_that_this_program_holds_is_not_opened_twice(ledger, tmp_path):
    target = DuckDbTarget(tmp_path / "w.duckdb")
    with target.cursor():
        assert "is in use" in target.deliver(ledger, expect=3)


def test_a_name_that_duckdb_would_interpret_is_a_file(ledger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("deliver", ledger, ":memory:")
    assert DuckDbTarget(tmp_path / ":memory:").column("batch_id") == {"A": 1, "B": 1}


@pytest.mark.parametrize(
    "arguments",
    [["."], ["no/w.duckdb"], ["snowflake:prod"], ["w", "--table", "a;b"], ["w", "--accept-malformed", " "]],
)
def test_wrong_usage_creates_nothing(ledger, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    run("deliver", ledger, *arguments, expect=2)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("obligated", "(n - 2000) * 0.01::DECIMAL(38,2)"),
        ("note", "'1234567' || chr(48 + n::INT // 64) || '1234567' || chr(48 + n::INT % 64)"),
    ],
)
def test_values_that_duckdb_hashes_alike_are_told_apart(column, value):
    layout = Schema(MEASURES, {"note": "note"})
    row = ", ".join(f"{value if name == column else 'NULL'} AS {name}" for name in layout.compared)
    hashes = f"SELECT DISTINCT {duckdb_hash(layout)} FROM (SELECT {row} FROM range(4096) AS r(n))"
    assert len(duckdb.connect().sql(hashes).fetchall()) == 4096


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text("aA_ -1é日", max_size=4) | st.sampled_from([*OURS, "Order", "x" * 300]), unique=True))
def test_any_header_gets_distinct_names_that_need_no_quotes(header):
    names = [*safe_names(header, OURS, ["a"]).values()]
    assert len({*names, *OURS, "a"}) == len(header) + len(OURS) + 1
    assert all(name.isascii() and name.isidentifier() and name.islower() and len(name) < 255 for name in names)
    assert not RESERVED & {*names}


def test_a_name_that_is_already_safe_is_kept():
    assert safe_names(["COVID-19", "covid_19"], OURS, []) == {"COVID-19": "covid_19_2", "covid_19": "covid_19"}


def test_every_word_that_duckdb_reserves_is_avoided():
    words = duckdb.connect().sql("FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')")
    assert {word for word, _ in words.fetchall()} <= RESERVED

"""A query only reads, builds only the views that it reads, and can be stopped."""

import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import pytest

from ledger.errors import Refused, WrongUsage
from projections import Views
from projections.projector import Projector
from tests.support.command import files_in, parts_in, query, run
from tests.support.effort import slow
from tests.support.published import small_ledger

ENDLESS = "SELECT sum(hash(range)) FROM range(1_000_000_000_000)"


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("querying")
    return small_ledger(folder / "ledger", folder / "in")


@pytest.fixture(scope="module")
def views(ledger, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWARD_LEDGER_CACHE", str(tmp_path_factory.mktemp("cache")))
        opened = Views(ledger, projectors=[Projector("agency", 1, lambda scan: 1 / 0)])
    with opened:
        yield opened


@pytest.mark.parametrize(
    "text",
    [
        "EXPLAIN ANALYZE COPY (SELECT 1) TO 'kept.csv'",
        "/* é */ explain (analyze, format json) COPY (SELECT 1) TO 'kept.csv'",
        "COPY (PIVOT releases ON edition USING count(*)) TO 'kept.csv'",
        "WITH done AS (COPY (SELECT 1) TO 'kept.csv') SELECT 1",
        "FROM (WITH done AS (COPY (SELECT 1) TO 'kept.csv') PIVOT releases ON edition)",
        "EXPLAIN ANALYZE WITH done AS (COPY (SELECT 1) TO 'kept.csv') PIVOT releases ON edition",
        "ATTACH 'new.duckdb'",
        "PIVOT releases ON edition IN (WITH done AS (COPY (SELECT 1) TO 'kept.csv') SELECT 1)",
        "EXPLAIN ANALYZE SET autoload_known_extensions = true",
        "EXPLAIN ANALYZE LOAD json",
        "CREATE TABLE made AS PIVOT releases ON edition",
        "WITH done AS (DELETE FROM editions) SELECT 1",
        "FROM enable_logging(storage = 'file', storage_path = 'kept.csv')",
        "SELECT (FROM system.main.\"Enable_Profiling\"(save_location = 'kept.csv'))",
        "PIVOT (FROM releases, enable_profiling(save_location = 'kept.csv')) ON edition",
        "FROM query('WITH done AS (COPY (SELECT 1) TO ''kept.csv'') SELECT 1')",
        "FROM json_execute_serialized_sql(json_serialize_sql('FROM enable_logging()'))",
        "SELECT json_serialize_plan('FROM enable_logging()')",
    ],
)
def test_a_query_writes_nothing(views, tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kept.csv").write_bytes(b"kept")
    with pytest.raises(WrongUsage, match="A query"):
        views.rows(text)
    assert files_in(tmp_path) == {"kept.csv": b"kept"}


def test_a_query_reaches_no_network(ledger):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for text in (f"EXPLAIN ANALYZE INSTALL x FROM '{url}'", f"FROM '{url}/a.csv'", f"FROM read_duckdb('{url}/a')"):
            run("query", ledger, text, expect=2)
        server.shutdown()
    assert requests == []


@pytest.mark.parametrize("form", ["FROM '{}'", "FROM releases, read_csv('{}')"])
def test_a_file_that_a_query_cannot_have_is_no_reason_to_retry_or_to_install(views, form):
    with pytest.raises(WrongUsage, match=r'there is no file "typo\.csv"'):
        views.rows(form.format("typo.csv"))
    with pytest.raises(WrongUsage, match=r"only local files\. Download http://127\.0\.0\.1:9/a\.csv first"):
        views.rows(form.format("http://127.0.0.1:9/a.csv"))


def test_a_query_loads_no_extension_that_the_user_has_installed(ledger, tmp_path, monkeypatch):
    [(platform,)] = duckdb.sql("PRAGMA platform").fetchall()
    folder = tmp_path / ".duckdb" / "extensions" / f"v{duckdb.__version__}" / platform
    folder.mkdir(parents=True)
    (folder / "sqlite_scanner.duckdb_extension").write_bytes(b"never opened")
    (tmp_path / "theirs.db").write_bytes(b"SQLite format 3\0".ljust(4096, b"\0"))
    monkeypatch.setenv("HOME", str(tmp_path))
    error = run("query", ledger, f"FROM '{tmp_path}/theirs.db'", expect=None).err
    assert "not found" in error
    assert str(folder) not in error


def test_a_query_joins_local_files(ledger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("award_id,owner\nA,us\n")
    run("query", ledger, "FROM 'mine.csv'", "--output", "mine.parquet")
    for source in ("'mine.csv'", "read_csv('mine.csv')", f"read_parquet('{tmp_path}/*.parquet')"):
        found = query(ledger, f"SELECT owner, obligated FROM latest_observed JOIN {source} USING (award_id)")
        assert found == [{"owner": "us", "obligated": "12.50"}]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("SELECT award_id AS agency, 'agency' AS copy FROM Latest_Observed; -- agency", 4),
        ("WITH agency AS (FROM releases) FROM agency", 3),
        ('WITH suppliers AS (FROM main."suppliers") FROM suppliers AS agency', 2),
        ("WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 3) FROM n", 3),
        ("FROM query_table('award_suppliers'), unnest([1])", 7),
        ("PIVOT (SELECT 'é' AS e, edition FROM releases) ON edition -- last", 1),
        ("PIVOT memberships ON edition, upper(reconstructed_change) USING count(*) AS n GROUP BY award_id;", 4),
        ("PIVOT memberships ON edition IN ('2026-01-01' AS first), award_id GROUP BY supplier_id ORDER BY 1", 2),
        ("PIVOT memberships ON edition IN (SELECT edition FROM releases) GROUP BY award_id LIMIT 3", 3),
        ("FROM (PIVOT memberships AS m JOIN releases USING (edition) ON trust GROUP BY award_id) LIMIT 2", 2),
        ("UNPIVOT (SELECT unchanged, updated FROM releases) ON unchanged, updated", 6),
        ("SUMMARIZE SELECT edition FROM running_totals", 1),
        ("DESCRIBE SELECT edition FROM running_totals", 1),
        ("-- why?\nEXPLAIN FROM field_changes", 1),
        ("EXPLAIN (FORMAT json) (FROM releases)", 1),
        ("EXPLAIN ANALYZE PIVOT releases ON edition", 1),
        ("SELECT " + " + ".join(["1"] * 400), 1),
    ],
    ids=lambda value: str(value)[:60],
)
def test_every_form_of_query_runs_and_a_broken_view_stops_none_that_does_not_read_it(views, text, rows):
    assert len(views.rows(text)) == rows


def test_a_broken_view_stops_the_query_that_reads_it(views):
    with pytest.raises(Refused, match="The projector agency failed"):
        views.query("FROM releases JOIN agency ON true")


def test_a_view_that_is_only_mentioned_is_not_built(ledger, cache):
    with Views(ledger) as views:
        views.rows("SELECT 1 AS suppliers, 'information_schema' AS field_changes")
    assert parts_in(cache) == {}


@pytest.mark.parametrize(
    "text", ["SHOW ALL TABLES", slow("FROM information_schema.tables"), slow("FROM duckdb_views()")]
)
def test_a_listing_has_every_view(ledger, text):
    assert "supplier_history" in run("query", ledger, text, "--format", "csv").out


@pytest.fixture
def ctrl_c():
    """Press it soon, from another thread."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.4, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    yield
    timer.cancel()
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("text", [ENDLESS, "FROM range(1_000_000_000_000) WHERE range < 500_000 OR hash(range) = 1"])
def test_ctrl_c_stops_the_command_and_leaves_no_output(ledger, tmp_path, ctrl_c, text):
    assert "Interrupted" in run("query", ledger, text, "--output", tmp_path / "out.csv", expect=3).err
    assert files_in(tmp_path) == {}


def test_ctrl_c_stops_a_query_in_python_and_the_views_go_on(views, ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        views.rows(f"{ENDLESS} WHERE range > ?", [0])
    assert len(views.rows("FROM releases")) == 3


def test_running_out_of_memory_names_the_limit_that_is_set(ledger, monkeypatch):
    monkeypatch.setenv("AWARD_LEDGER_MEMORY", "20MB")
    failed = run("query", ledger, "SELECT len(list(range)) FROM range(100_000_000)", expect=1)
    assert "Raise AWARD_LEDGER_MEMORY from 20MB" in failed.err

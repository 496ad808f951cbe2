"""The floor and the peers. Each runs in its own process: `python -m scripts.bench.peers WORK FOLDER FILE...`."""

import hashlib
import json
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

TOTAL = "count(*), sum(try_cast(total_obligated_amount_usd AS DECIMAL(38, 2)))"
# It compares 64 bits of each row's hash, as the ledger does, which is quicker than comparing the text.
EACH_EDITION = """
    WITH observations AS (
        SELECT award_id, edition::DATE AS edition, hash(content_hash) AS state,
            coalesce(try_cast(total_obligated_amount_usd AS DECIMAL(18, 2)), 0) AS amount
        FROM read_parquet($files)
    ), steps AS (
        SELECT edition, state, lag(state) OVER award AS state_before, amount - lag(amount, 1, 0) OVER award AS change
        FROM observations WINDOW award AS (PARTITION BY award_id ORDER BY edition)
    )
    SELECT edition::VARCHAR AS edition,
        count(*) FILTER (state_before IS NULL) AS new,
        count(*) FILTER (state_before <> state) AS updated,
        (sum(sum(change)) OVER (ORDER BY steps.edition))::VARCHAR AS total
    FROM steps GROUP BY steps.edition ORDER BY steps.edition
"""


def parse(file: Path, data: bytes, threads: bool = True) -> pa.Table:
    """All columns as text, with the edition."""
    names = data[: data.index(b"\n")].decode().split(",")
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=threads, block_size=None if threads else len(data) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    return table.append_column("edition", pa.repeat(file.parent.name, len(table)))


def floor(folder: Path, files: Sequence[Path]) -> None:
    """What any such ledger must do, on two threads, with no checks and no fsync."""

    def store(file: Path) -> None:
        data = file.read_bytes()
        name = hashlib.sha256(data).hexdigest()
        pq.write_table(parse(file, data, False).sort_by("award_id"), folder / f"{name}.parquet", compression="zstd")
        (folder / f"{name}.zst").write_bytes(pa.compress(data, "zstd"))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(store, files))


def plain_parquet(folder: Path, files: Sequence[Path]) -> None:
    """One Parquet file a release. It checks nothing and keeps no raw file."""

    def store(file: Path) -> None:
        pq.write_table(
            parse(file, file.read_bytes(), False), folder / f"{file.parent.name}.parquet", compression="zstd"
        )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(store, files))


def duckdb_tables(folder: Path, files: Sequence[Path]) -> None:
    """A history table, and a latest table kept by delete and insert: one transaction a release, and no index."""
    # By default DuckDB would checkpoint after each of these releases, and take twice as long.
    with duckdb.connect(folder / "awards.duckdb", config={"checkpoint_threshold": "1GB"}) as connection:
        for file in files:
            connection.register("incoming", parse(file, file.read_bytes()))
            connection.execute("""
                BEGIN;
                CREATE TABLE IF NOT EXISTS history AS FROM incoming LIMIT 0;
                CREATE TABLE IF NOT EXISTS latest AS FROM incoming LIMIT 0;
                INSERT INTO history FROM incoming;
                DELETE FROM latest USING incoming WHERE latest.award_id = incoming.award_id;
                INSERT INTO latest FROM incoming;
                COMMIT;
            """)


def delta_merge(folder: Path, files: Sequence[Path]) -> None:
    """A history table, and a latest table kept by MERGE and vacuumed every ten releases."""
    from deltalake import DeltaTable, write_deltalake

    write_deltalake(folder / "latest", parse(files[0], files[0].read_bytes()).slice(0, 0))
    for number, file in enumerate(files, start=1):
        _merge_into_delta(folder, file)
        if number % 10 == 0:
            DeltaTable(folder / "latest").vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)


def duckdb_start(folder: Path, files: Sequence[Path]) -> None:
    """The tables as they would stand, from a CSV for its columns and the latest rows as Parquet. No history is kept."""
    with duckdb.connect(folder / "awards.duckdb", config={"preserve_insertion_order": False}) as connection:
        connection.execute(f"CREATE TABLE latest AS {_as_delivered(files)}")


def duckdb_day(folder: Path, files: Sequence[Path]) -> None:
    duckdb_tables(folder, files)
    answer(folder, files)


def delta_start(folder: Path, files: Sequence[Path]) -> None:
    from deltalake import write_deltalake

    rows = _connect(folder).sql(_as_delivered(files)).to_arrow_reader(100_000)
    write_deltalake(folder / "latest", rows, configuration={"delta.enableChangeDataFeed": "true"})


def delta_day(folder: Path, files: Sequence[Path]) -> None:
    _merge_into_delta(folder, files[0])
    answer(folder, files)


def _merge_into_delta(folder: Path, file: Path) -> None:
    from deltalake import DeltaTable, write_deltalake

    table = parse(file, file.read_bytes())
    write_deltalake(folder / "history", table, mode="append")
    merge = DeltaTable(folder / "latest").merge(
        table, "old.award_id = new.award_id", source_alias="new", target_alias="old"
    )
    merge.when_matched_update_all().when_not_matched_insert_all().execute()


def _as_delivered(files: Sequence[Path]) -> str:
    sample, *latest = files
    names = parse(sample, sample.read_bytes()).column_names
    return f"SELECT {', '.join(names)} FROM read_parquet({list(map(str, latest))}, hive_partitioning = false)"


def answer(folder: Path, files: Sequence[Path]) -> None:
    """The latest total of whichever peer wrote this folder."""
    connection = _connect(folder)
    if (folder / "awards.duckdb").exists():
        connection.execute(f"ATTACH '{folder}/awards.duckdb' AS stored (READ_ONLY)")
        connection.execute(f"SELECT {TOTAL} FROM stored.latest")
    else:
        from deltalake import DeltaTable

        connection.execute(
            f"SELECT {TOTAL} FROM read_parquet($files)", {"files": DeltaTable(folder / "latest").file_uris()}
        )
    _print_total(connection)


def each_edition(folder: Path, files: Sequence[Path]) -> None:
    """Each edition's new and updated counts and its total, from plain Parquet. Its memory is not limited."""
    figures = _connect(folder).sql(EACH_EDITION, params={"files": f"{folder}/*.parquet"})
    print(json.dumps(figures.to_arrow_table().to_pylist()))


def current_versions(folder: Path, files: Sequence[Path]) -> None:
    """The latest total, from a target with one publication of `award_versions`."""
    select = "SELECT count(*), sum(obligated) FROM read_parquet($files) WHERE valid_to IS NULL"
    _print_total(_connect(folder).execute(select, {"files": f"{folder}/publications/*/award_versions-*/*.parquet"}))


def _print_total(result: duckdb.DuckDBPyConnection) -> None:
    ((awards, total),) = result.fetchall()
    print(json.dumps({"awards": awards, "obligated_latest": str(total)}))


def _connect(folder: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"preserve_insertion_order": False, "temp_directory": f"{folder}.spill"})
    connection.execute("SET enable_progress_bar = false")
    return connection


if __name__ == "__main__":
    works: list[Callable[[Path, Sequence[Path]], None]] = [
        floor,
        plain_parquet,
        duckdb_tables,
        delta_merge,
        duckdb_start,
        duckdb_day,
        delta_start,
        delta_day,
        answer,
        each_edition,
        current_versions,
    ]
    work = {each.__name__: each for each in works}
    work[sys.argv[1]](Path(sys.argv[2]), [Path(each) for each in sys.argv[3:]])

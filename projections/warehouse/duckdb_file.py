"""A DuckDB file as a warehouse."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from ledger.errors import WrongUsage
from ledger.storage.apart import require_apart
from projections.engine import interrupts
from projections.engine.database import failing, not_attached
from projections.scanning import sql
from projections.warehouse.checksums import duckdb_hash
from projections.warehouse.schema import Schema
from projections.warehouse.warehouse import MATCH_COLUMNS, SAME_KEY, Batch, Warehouse


class DuckDbFile(Warehouse):
    """Attached beside the views, so that one memory limit covers both."""

    def __init__(self, path: Path, beside: duckdb.DuckDBPyConnection) -> None:
        if path.is_dir() or not path.parent.is_dir():
            raise WrongUsage(f"Cannot deliver to {path}: it must be a file in a folder that exists.")
        require_apart(path)
        self.label = str(path)
        self._session = beside.cursor()
        interrupts.connections.add(self._session)
        try:
            # Left to guess, DuckDB takes `md:x` for a service, and opens `x.csv` as a database in memory.
            self._session.execute(f"ATTACH {sql.literal(str(path.resolve()))} AS target (TYPE duckdb); USE target")
        except duckdb.Error as error:
            self._session.close()
            raise not_attached(path, error) from error

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with failing(f"Delivering to {self.label}"):
            return self._session.execute(statement, parameters or None).fetchall()

    def name(self, name: str) -> str:
        return sql.name(name)

    def stage(self, batch: Batch, columns: Mapping[str, str]) -> str:
        staged = f"staged_{secrets.token_hex(8)}"
        self.execute(f"CREATE TEMPORARY VIEW {staged} AS FROM {sql.parquet(batch.files)}")
        return staged

    def match(self, table: str, staged: str) -> str:
        """Kept with each row's `rowid`, so that `merge` need not search the whole table again."""
        self.execute(f"""
            CREATE TEMPORARY TABLE {staged}_matches AS
            SELECT {MATCH_COLUMNS}, t.rowid AS held_row FROM {staged} AS s LEFT JOIN {table} AS t ON {SAME_KEY}
        """)
        return f"{staged}_matches"

    def merge(self, table: str, staged: str, columns: Collection[str]) -> None:
        """Not by MERGE: DuckDB holds updated values in memory until the commit, and a revision may change every row."""
        names = ", ".join(map(self.name, columns))
        self.execute(f"DELETE FROM {table} WHERE rowid IN (SELECT held_row FROM {staged}_matches)")
        self.execute(f"INSERT INTO {table} ({names}) SELECT {names} FROM {staged} WHERE NOT _retracted")

    def repeated_keys(self, table: str) -> list[str]:
        """Sorting hashes takes a quarter of the time that grouping the keys does. Only equal hashes need the keys."""
        with failing(f"Delivering to {self.label}"):
            hashes = self._session.execute(f"SELECT hash(award_id) AS hash FROM {table}").fetchnumpy()["hash"]
        in_order = np.sort(hashes)
        return super().repeated_keys(table) if np.any(in_order[1:] == in_order[:-1]) else []

    def row_hash(self, schema: Schema) -> str:
        return duckdb_hash(schema)

    def close(self) -> None:
        with suppress(duckdb.Error):  # what was committed is already durable
            self._session.execute("USE memory; DETACH target")
        self._session.close()

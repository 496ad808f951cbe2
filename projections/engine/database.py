"""A DuckDB connection that can read a ledger's segments, with its working tables, and its errors as ours."""

import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ledger.core import LedgerCore
from ledger.errors import LedgerError, Refused, Unavailable, WrongUsage
from ledger.model.events import Segment
from ledger.storage.cache import Cache
from ledger.storage.urls import shown
from projections.engine import interrupts
from projections.engine.editions_table import select_editions
from projections.scanning import sql
from projections.scanning.refs import EditionsRef, Ref, Refs, SegmentsRef
from projections.scanning.scan import release_of

Parameters = Mapping[str, Any] | Sequence[Any]  # for $name, or for ?

_MEMORY = "800MB"  # past this DuckDB spills to the cache folder
# Version 2 has the encodings that make sorted keys and positions small. Large dictionaries take a fifth of the time.
_PARQUET = (
    "FORMAT parquet, PARQUET_VERSION V2, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false, "
    "DICTIONARY_SIZE_LIMIT 4096"
)


class Database:
    """Each method that takes SQL resolves its refs first. This class knows those to segments and to the log."""

    def __init__(self, ledger: LedgerCore) -> None:
        self.ledger = ledger
        self.refs = Refs()
        self.is_afresh = False  # if so, no derived file is trusted that was there before
        self.unsound_row_files: set[str] = set()  # found missing or damaged
        self._resolved: dict[Ref, str] = {}
        self._segments: dict[Segment, Path] = {}  # those that have been checked
        self._downloaded: list[Path] = []  # those of them that are in the cache
        self._tables: list[str] = []

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Opened on first use, so that reading only the log needs no cache folder."""
        return _connect(self.ledger.cache)

    def resolve(self, text: str) -> str:
        """SQL that DuckDB can run. Whatever it refers to has been fetched or built."""

        def once(ref: Ref) -> str:
            if ref not in self._resolved:
                self._resolved[ref] = self._resolve(ref)
            return self._resolved[ref]

        return self.refs.replace(text, once)

    def sql(self, select: str) -> duckdb.DuckDBPyRelation:
        return self.connection.sql(self.resolve(select))

    def execute(self, statement: str, parameters: Parameters | None = None) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(self.resolve(statement), parameters)

    def rows(self, select: str) -> list[dict[str, Any]]:
        return dictionaries(self.sql(select))

    def value(self, select: str) -> Any:
        """The result of a query that gives one row of one column."""
        [(value,)] = self.execute(select).fetchall()
        return value

    def distinct(self, value: str, table: str) -> list[Any]:
        """The few values that an expression has in a table, in order."""
        return [each for (each,) in self.execute(f"SELECT DISTINCT {value} FROM {table} ORDER BY 1").fetchall()]

    def releases_at(self, position: str, table: str) -> list[int]:
        """The releases that a column of positions points into, so that only their segments need be read."""
        return self.distinct(release_of(position), f"(FROM {table} WHERE {position} IS NOT NULL)")

    def write_parquet(self, select: str, path: Path) -> None:
        self.execute(f"COPY ({select}) TO {sql.literal(str(path))} ({_PARQUET})")

    def create_table(self, select: str) -> str:
        """A working table under a new name, which it returns."""
        self._tables.append(self._create(select))
        return self._tables[-1]

    def drop_table(self, table: str) -> None:
        self._tables.remove(table)
        self.connection.execute(f"DROP TABLE {table}")

    def load_table(self, table: pa.Table) -> str:
        with self.registered(table) as incoming:
            return self.create_table(f"FROM {incoming}")

    @contextmanager
    def temporary_tables(self) -> Iterator[None]:
        """The working tables that are created in here are dropped afterwards."""
        before = len(self._tables)
        yield
        while len(self._tables) > before:
            self.drop_table(self._tables[-1])

    @contextmanager
    def registered(self, table: pa.Table) -> Iterator[str]:
        """A name under which SQL can read an Arrow table in here."""
        view = f"_arrow_{secrets.token_hex(8)}"
        self.connection.register(view, table)
        try:
            yield view
        finally:
            self.connection.unregister(view)

    @contextmanager
    def in_any_order(self) -> Iterator[None]:
        """Rows are written as the threads finish them, which is quicker and holds less."""
        before = self.value("SELECT current_setting('preserve_insertion_order')")
        self.connection.execute("SET preserve_insertion_order = false")
        try:
            yield
        finally:
            self.connection.execute(f"SET preserve_insertion_order = {before}")

    def _resolve(self, ref: Ref) -> str:
        if isinstance(ref, EditionsRef):
            return self._create(select_editions(ref.history))
        assert isinstance(ref, SegmentsRef)
        unchecked = [segment for segment in dict.fromkeys(ref.segments) if segment not in self._segments]
        paths = self.ledger.objects.local_all(unchecked)
        self._segments.update(zip(unchecked, paths, strict=True))
        self._downloaded += [path for path in paths if path.is_relative_to(self.ledger.cache.root)]
        return sql.parquet(self._segments[segment] for segment in ref.segments)

    def _create(self, select: str) -> str:
        """Its schema keeps the table out of a user's SHOW TABLES."""
        table = f"working.table_{secrets.token_hex(8)}"
        self.execute(f"CREATE TABLE {table} AS {select}")
        return table


def dictionaries(relation: duckdb.DuckDBPyRelation) -> list[dict[str, Any]]:
    """A small result as Python objects."""
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]


def _connect(cache: Cache) -> duckdb.DuckDBPyConnection:
    memory = os.environ.get("AWARD_LEDGER_MEMORY")
    config: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": memory or _MEMORY,
        "temp_directory": str(cache.scratch_path()),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        # Some files make DuckDB load an installed extension even so. It finds none here.
        "extension_directories": [str(cache.scratch_path())],
        "python_enable_replacements": False,
        "enable_external_file_cache": False,
    }
    if not memory:  # each thread needs its share of the memory
        config["threads"] = min(os.cpu_count() or 1, 4)
    try:
        connection = duckdb.connect(config=config)
    except duckdb.Error as error:
        raise WrongUsage(f"AWARD_LEDGER_MEMORY must be a size such as 4GB: {error}") from None
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'; CREATE SCHEMA working")
    interrupts.connections.add(connection)
    return connection


@contextmanager
def failing(task: str, otherwise: type[LedgerError] = Refused) -> Iterator[None]:
    """DuckDB's errors as ours. Ctrl-C stops its work in here."""
    try:
        with interrupts.interruptible():
            yield
    except duckdb.Error as error:
        untyped = str(error) if type(error) is duckdb.Error else ""  # one that came through Arrow keeps only its text
        if isinstance(error, duckdb.OutOfMemoryException) or "Out of Memory" in untyped:
            memory = os.environ.get("AWARD_LEDGER_MEMORY") or _MEMORY
            raise Refused(f"{task} ran out of memory. Raise AWARD_LEDGER_MEMORY from {memory}.") from error
        if isinstance(error, duckdb.IOException) or "IO Error" in untyped:
            raise Unavailable(f"{task} could not finish: {error}") from error
        if re.search("Overflow in (HUGEINT|.* of DECIMAL)", str(error)):
            raise Refused(
                f"{task} met a total past the 36 digits of {sql.MONEY}. Query `memberships` by `abs(obligated)` or "
                "another measure to find the amounts, and replace or withdraw their edition."
            ) from error
        raise otherwise(f"{task} failed: {error}") from error


def not_attached(path: Path, error: duckdb.Error) -> Refused | Unavailable:
    if "not a valid DuckDB database" in str(error):
        return Refused(f"{path} is not a DuckDB database, and was left as it is. Name one that is, or a new file.")
    if isinstance(error, duckdb.ResourceInUseException) or "Could not set lock" in str(error):
        return Unavailable(f"{path} is in use. Close it in the other program, or let that finish. {error}")
    return Unavailable(f"Could not open {path}: {error}")


def missing_table(error: duckdb.CatalogException) -> str:
    """The lower-case name of the table that a query lacks. Empty if it lacks something else."""
    missing = re.search(r"Table with name (\w+) does not exist", str(error).splitlines()[0])
    return missing[1].lower() if missing else ""


def unreadable_file(error: duckdb.Error) -> WrongUsage | None:
    """For a file that a user's query names. DuckDB's own error would ask for a retry, or for an extension."""
    if missing := re.search("No files found that match the pattern (.*)", str(error)):
        return WrongUsage(f"The query failed: there is no file {missing[1]}.")
    if remote := re.search(r"File (\w+://.*) requires the extension", str(error)):
        return WrongUsage(f"A query reads only local files. Download {shown(remote[1])} first.")
    return None

"""Working with DuckDB: users' text as SQL, working tables, the connection, and its errors as ours."""

import glob
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Context
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from ledger.errors import LedgerError, Refused, Unavailable, WrongUsage
from ledger.model.amounts import AMOUNT, SHORT_AMOUNT
from ledger.model.formats import Rewrites
from ledger.storage.cache import Cache
from projections.engine import interrupts

MONEY = "DECIMAL(38,2)"
EXACT = Context(prec=80)  # for such amounts in Python, whose default rounds at 28 digits
_MEMORY = "800MB"  # past this DuckDB spills to the cache folder


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def literal(text: str | None) -> str:
    return "NULL::VARCHAR" if text is None else "'" + text.replace("'", "''") + "'"


def parquet(paths: Iterable[Path]) -> str:
    """Exactly these files: no globbing, and no column from a `key=value` folder."""
    files = ", ".join(literal(_unglobbed(path)) for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false)"


def _unglobbed(path: Path) -> str:
    """DuckDB splits a pattern at a backslash, even one inside a name. It then finds nothing, and tries it as a path."""
    return str(path) if "\\" in path.as_posix() else glob.escape(str(path))


def amount(text: str, rewrites: Rewrites = ()) -> str:
    """The amount in a text, or NULL. Nearly all fit 18 digits, which DuckDB parses many times quicker than 38."""
    plain = rewritten(text, rewrites)
    return (
        f"CASE WHEN regexp_full_match({text}, '{SHORT_AMOUNT}') THEN {text}::DECIMAL(18,2)::{MONEY} "
        f"WHEN regexp_full_match({plain}, '{SHORT_AMOUNT}') THEN {plain}::DECIMAL(18,2)::{MONEY} "
        f"WHEN regexp_full_match({plain}, '{AMOUNT}') THEN {plain}::{MONEY} END"
    )


def rewritten(text: str, rewrites: Rewrites) -> str:
    """A source's own way to write a value, turned into the plain one."""
    for pattern, replacement in rewrites:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)})"
    return text


def numbers(values: Iterable[int]) -> str:
    """A list, as one text, which DuckDB plans far quicker than thousands of literals."""
    return f"('{list(values)}'::BIGINT[])"


def create_table(connection: duckdb.DuckDBPyConnection, select: str) -> str:
    """A working table under a new name, which it returns. Its schema keeps it out of a user's SHOW TABLES."""
    table = f"working.table_{secrets.token_hex(8)}"
    connection.execute(f"CREATE TABLE {table} AS {select}")
    return table


def write_parquet(connection: duckdb.DuckDBPyConnection, select: str, path: Path) -> None:
    """Version 2 has the encodings that make sorted keys and positions small."""
    options = "FORMAT parquet, PARQUET_VERSION V2, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false"
    connection.execute(f"COPY ({select}) TO {literal(str(path))} ({options})")


def load_table(connection: duckdb.DuckDBPyConnection, table: pa.Table) -> str:
    with registered(connection, table) as incoming:
        return create_table(connection, f"FROM {incoming}")


@contextmanager
def registered(connection: duckdb.DuckDBPyConnection, table: pa.Table) -> Iterator[str]:
    """A name under which SQL can read an Arrow table in here."""
    view = f"_arrow_{secrets.token_hex(8)}"
    connection.register(view, table)
    try:
        yield view
    finally:
        connection.unregister(view)


def connect(cache: Cache) -> duckdb.DuckDBPyConnection:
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


def dictionaries(relation: duckdb.DuckDBPyRelation) -> list[dict[str, Any]]:
    """A small result as Python objects."""
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]


def distinct(connection: duckdb.DuckDBPyConnection, value: str, table: str) -> list[Any]:
    """The few values that an expression has in a table, in order."""
    return [each for (each,) in connection.execute(f"SELECT DISTINCT {value} FROM {table} ORDER BY 1").fetchall()]


@contextmanager
def in_any_order(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Rows are written as the threads finish them, which is quicker and holds less."""
    [(before,)] = connection.execute("SELECT current_setting('preserve_insertion_order')").fetchall()
    connection.execute("SET preserve_insertion_order = false")
    try:
        yield
    finally:
        connection.execute(f"SET preserve_insertion_order = {before}")


@contextmanager
def failing(task: str, otherwise: type[LedgerError] = Refused) -> Iterator[None]:
    """DuckDB's errors as ours. Ctrl-C stops its work in here."""
    try:
        with interrupts.interruptible():
            yield
    except duckdb.OutOfMemoryException as error:
        memory = os.environ.get("AWARD_LEDGER_MEMORY") or _MEMORY
        raise Refused(f"{task} ran out of memory. Raise AWARD_LEDGER_MEMORY from {memory}.") from error
    except duckdb.IOException as error:
        raise Unavailable(f"{task} could not finish: {error}") from error
    except duckdb.Error as error:
        if re.search("Overflow in (HUGEINT|.* of DECIMAL)", str(error)):
            raise Refused(
                f"{task} met a total past the 36 digits of {MONEY}. Query `memberships` by `abs(obligated)` or "
                "another measure to find the amounts, and replace or withdraw their edition."
            ) from error
        raise otherwise(f"{task} failed: {error}") from error

"""A result as CSV, JSON or Parquet, a batch at a time."""

import mmap
import os
import re
import secrets
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Literal, cast, get_args

import duckdb
import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from ledger.api import Ledger
from ledger.core import LedgerCore
from ledger.errors import Unavailable, WrongUsage
from ledger.model.formats import matches
from ledger.storage.apart import require_apart
from ledger.storage.opening import open_store
from ledger.storage.store import sha256
from ledger.storage.urls import Url, local_path, require_usable_credentials, shown

Format = Literal["csv", "json", "parquet"]
FORMATS: tuple[Format, ...] = get_args(Format)
Writer = Callable[[pa.RecordBatch], None]

_BATCH_ROWS = 122_880
_ROWS_AT_ONCE = 1024  # as Python objects
_BATCH_CELLS = 2_000_000
_FORMULA = r"^(\s*[=+\-@]|[\t\r\n])"
_NUMBER = r"[+-]?[0-9]+(\.[0-9]+)?"
_JSON = msgspec.json.Encoder(enc_hook=str)  # decimals become strings, so money stays exact


def by_suffix(name: str | None) -> Format | None:
    for format in FORMATS:
        if name and name.lower().endswith(f".{format}"):
            return format
    return None


def write(relation: duckdb.DuckDBPyRelation, format: Format, file: IO[bytes]) -> int:
    """Returns the number of rows."""
    return write_batches(*record_batches(relation), format, file)


def write_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch], format: Format, file: IO[bytes]) -> int:
    rows = 0
    writers = {"csv": _csv, "json": _json, "parquet": _parquet}
    with writers[format](file, schema) as write_batch:
        for batch in batches:
            write_batch(batch)
            rows += len(batch)
    return rows


def record_batches(
    relation: duckdb.DuckDBPyRelation, most: int = _BATCH_ROWS
) -> tuple[pa.Schema, Generator[pa.RecordBatch]]:
    """With distinct column names, and in batches whose size suits the width."""
    names: list[str] = []
    for name in relation.columns:
        while name in names:
            name += "_1"
        names.append(name)
    reader = relation.to_arrow_reader(min(most, _BATCH_CELLS // len(names)))
    schema = pa.schema([field.with_name(name) for field, name in zip(reader.schema, names, strict=True)])
    return schema, (batch.rename_columns(names) for batch in _with_duckdb_errors(reader))


def rows_of(relation: duckdb.DuckDBPyRelation) -> Iterator[tuple[object, ...]]:
    _, batches = record_batches(relation, _ROWS_AT_ONCE)
    for batch in batches:
        yield from (tuple(row.values()) for row in _readable(batch).to_pylist())


def output_folder(url: Url) -> Path:
    """A local folder to write files in, which need not exist yet."""
    folder = local_path(url)
    if folder is None:
        raise WrongUsage(f"Cannot write to {shown(str(url))}: give a local folder, and copy it there afterwards.")
    if folder.exists() and not folder.is_dir():
        raise WrongUsage(f"{folder} is a file. Give a folder.")
    require_apart(folder)
    return folder


def output_file(url: str, ledger: Ledger) -> AbstractContextManager[IO[bytes]]:
    """A file or an S3 object that appears whole or not at all."""
    path = local_path(url)
    return replacing(path) if path else _uploading(url, ledger.core)


@contextmanager
def _uploading(url: str, ledger: LedgerCore) -> Iterator[IO[bytes]]:
    """By way of the cache folder, so that a query which fails sends nothing."""
    require_usable_credentials(url)
    if not re.fullmatch(r"s3a?://[^/]+/.*[^/]", url):
        raise WrongUsage(f"Cannot write {shown(url)}: it must be a local file, or s3://BUCKET/KEY.")
    require_apart(open_store(url, ledger.storage_options), ledger.storage_options)
    folder, _, name = url.rpartition("/")
    with ledger.cache.scratch() as temporary:
        with temporary.open("wb") as file:
            yield file
        with temporary.open("rb") as written, mmap.mmap(written.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            data = cast(bytes, mapped)  # a result may be larger than memory, and is sent a slice at a time
            open_store(folder, ledger.storage_options).overwrite(name, data, sha256(data))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all."""
    require_apart(path)
    if path.is_dir() or not path.parent.is_dir():
        raise WrongUsage(f"Cannot write {path}: it must be a file in a folder that exists.")
    if path.exists() and not path.is_file():  # such as /dev/stdout
        with path.open("wb") as file:
            yield file
        return
    destination = path.resolve()  # a link stays a link
    stem = f".{sha256(os.fsencode(destination.name))[:16]}"
    temporary = destination.with_name(f"{stem}-{secrets.token_hex(8)}.tmp")
    try:
        for abandoned in destination.parent.glob(f"{stem}-*.tmp"):  # by a run that was killed
            abandoned.unlink(missing_ok=True)
        with temporary.open("wb") as file:
            yield file
        temporary.replace(destination)
    except OSError as error:
        raise Unavailable(f"Could not write {path}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def _with_duckdb_errors(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """An error in mid-query reaches us through Arrow, as an OSError. Make it DuckDB's again."""
    try:
        yield from reader
    except (OSError, pa.ArrowException) as error:
        raise duckdb.Error(str(error)) from error


def _readable(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Intervals as ISO 8601 durations, since Arrow has no text for them."""
    for at, field in enumerate(batch.schema):
        if pa.types.is_interval(field.type):
            texts = [None if each is None else _duration(each) for each in batch[at].to_pylist()]
            batch = batch.set_column(at, field.name, pa.array(texts, pa.string()))
    return batch


def _duration(interval: pa.MonthDayNano) -> str:
    return f"P{interval.months}M{interval.days}DT{Decimal(interval.nanoseconds) / 10**9:f}S"


@contextmanager
def _parquet(file: IO[bytes], schema: pa.Schema) -> Iterator[Writer]:
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        yield writer.write_batch


@contextmanager
def _json(file: IO[bytes], schema: pa.Schema) -> Iterator[Writer]:
    # A sum of integers arrives as a decimal with no places. It is a count, not money.
    counts = [field.name for field in schema if pa.types.is_decimal(field.type) and not field.type.scale]
    separator = b"["

    def write_batch(batch: pa.RecordBatch) -> None:
        nonlocal separator
        for row in _readable(batch).to_pylist():
            row.update({name: int(row[name]) for name in counts if row[name] is not None})
            file.write(separator + _JSON.encode(row))
            separator = b",\n "

    yield write_batch
    file.write(b"[]\n" if separator == b"[" else b"]\n")


@contextmanager
def _csv(file: IO[bytes], schema: pa.Schema) -> Iterator[Writer]:
    names = _defused(pa.array(schema.names, pa.string())).to_pylist()

    def for_spreadsheets(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.RecordBatch.from_arrays([_cells(column) for column in _readable(batch).columns], names)

    empty = for_spreadsheets(pa.RecordBatch.from_pylist([], schema))
    with pyarrow.csv.CSVWriter(file, empty.schema) as writer:
        yield lambda batch: writer.write_batch(for_spreadsheets(batch))


def _cells(column: pa.Array) -> pa.Array:
    """Numbers and dates as they are, and all else as safe text. A list or a struct becomes JSON."""
    kind = column.type
    if pa.types.is_decimal(kind) or pa.types.is_primitive(kind):
        return column
    if not pa.types.is_string(kind):
        texts = (
            each if each is None or isinstance(each, str) else _JSON.encode(each).decode()
            for each in column.to_pylist()
        )
        column = pa.array(texts, pa.string())
    return _defused(column)


def _defused(text: pa.Array) -> pa.Array:
    """An apostrophe before text that a spreadsheet would run as a formula. A signed number is not one."""
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), matches(text, _NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)

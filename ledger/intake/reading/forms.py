"""Which reader a file gets, going by its first bytes. A new form needs a `Header` and a `Table`, and is chosen here."""

import re
import zlib
from collections.abc import Iterator, Sequence
from gzip import BadGzipFile, GzipFile
from pathlib import Path
from typing import IO

from ledger.intake.reading.csv_header import CsvHeader
from ledger.intake.reading.csv_table import CsvTable
from ledger.intake.reading.json_table import JsonHeader, JsonTable
from ledger.intake.reading.table import GZIP, Header, Table
from ledger.model import limits
from ledger.model.events import Fault, Faulty
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import JSON, is_table, suffix_of

# More than a bracket, with which the title above a CSV header may start.
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*("|\}|\Z)|\[\s*([\[\]{"]|\Z|null|-?[\d.]+\s*(,|\]\s*\Z)))')
_LINES = re.compile(r"\.(jsonl|ndjson)(\.gz)?\Z", re.I)


def read_header(name: str, stream: IO[bytes], feed: Feed, may_be_spaced: bool = True) -> CsvHeader | JsonHeader:
    start = stream.read(limits.HEADER_BYTES)
    is_named_json = suffix_of(name) in JSON
    if not _JSON.match(start):
        header = CsvHeader(start, feed, may_be_spaced)
        if header.has_key or header.other_kind or not is_named_json:
            return header
    data = start + stream.read(limits.JSON_BYTES + 1 - len(start))
    as_json = JsonHeader(data, feed, is_lines=bool(_LINES.search(name)))
    # The title above a CSV header may be in JSON.
    if as_json.problem and as_json.problem[0] == "malformed" and is_table(name) and not is_named_json:
        header = CsvHeader(start, feed, may_be_spaced)
        if header.has_key:
            return header
    return as_json


def delivered_header(name: str, stream: IO[bytes], feed: Feed) -> Header:
    """Of a file that may be gzipped. If it cannot be unpacked, the header says so."""
    is_gzip = stream.read(len(GZIP)) == GZIP
    stream.seek(0)
    try:
        return read_header(name, GzipFile(fileobj=stream) if is_gzip else stream, feed)  # type: ignore[arg-type]
    except (BadGzipFile, EOFError, zlib.error):
        return Header(GZIP, feed, [name], has_rows=True)


def gunzipped(name: str, path: Path) -> Iterator[bytes]:
    try:
        with GzipFile(path) as stream:
            block, size = stream.read(limits.HEADER_BYTES), 0
            limit = limits.JSON_BYTES if _JSON.match(block) else limits.FILE_BYTES
            limit = min(limit, max(limits.CHUNK_BYTES, limits.GZIP_RATIO * path.stat().st_size))
            while block:
                if (size := size + len(block)) > limit:
                    raise Faulty(Fault("limit", f"{name} unpacks past the limit of {limit:,} bytes for such a file."))
                yield block
                block = stream.read(limits.MIB)
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise Faulty(Fault("cut-short", f"{name} is gzip that is damaged or cut short ({error}).")) from None


def open_tables(parts: Sequence[tuple[str, Path]], feed: Feed, may_be_spaced: bool = True) -> list[Table]:
    """The parts of one file, each given by its name and its private copy."""
    tables: list[Table] = []
    for name, path in parts:
        with path.open("rb") as stream:
            header = read_header(name, stream, feed, may_be_spaced)
        tables.append(JsonTable(name, path, header) if isinstance(header, JsonHeader) else CsvTable(name, path, header))
    headers = [table.header for table in tables if isinstance(table.header, JsonHeader)]
    keys = dict.fromkeys(key for header in headers for key in header.keys)
    for header in headers:
        header.widen(keys)
    return tables

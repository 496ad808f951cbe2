"""Reading a CSV file as text, a chunk at a time, with every guess turned off."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ledger.errors import clipped, counted
from ledger.intake.reading.chunk import Chunk
from ledger.intake.reading.csv_header import CsvHeader, Row, rows_in
from ledger.intake.reading.faults import fault_of_row
from ledger.intake.reading.table import Table
from ledger.model import limits
from ledger.model.events import Fault, Faulty
from ledger.model.formats import matches

FOOTER_ADVICE = "If it is a footer, remove it, or declare it in the feed's `files.footer`"
_OTHER_ROWS = 20  # that a refusal lists
_FOOTER_BYTES = 2**16
_NOT_UTF8 = re.compile("[\\udc80-\\udcff]")  # what `surrogateescape` makes of such bytes
_QUOTE = ord('"')
_BLOCK = 2**18  # bytes that stay in the processor's cache

# Python's reader only reads headers and finds faults, but must not give up before our own limit.
csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.CHUNK_BYTES))


class _BadRow(NamedTuple):
    number: int
    cause: str
    problem: str


class CsvTable(Table):
    header: CsvHeader

    def __init__(self, name: str, path: Path, header: CsvHeader) -> None:
        super().__init__(name, path)
        self.header = header
        self._feed = header.feed
        cells = header.cells
        # A header may end in delimiters that its rows lack.
        if header.first_row and not any(cells[len(header.first_row.cells) :]):
            cells = cells[: len(header.first_row.cells)]
        self._columns = [name or f" {at}" for at, name in enumerate(cells, start=1)]  # no real name starts with a space

    def _faults_of_layout(self) -> Iterable[Fault]:
        header, row = self.header, self.header.row
        if row.end == len(header.start) < self.bytes:
            problem = f"is past the limit of {limits.HEADER_BYTES:,} bytes, or has an open quote"
            raise Faulty(Fault("limit", f"The header of {self.name} {problem}."))
        try:
            next(self._strictly(_text(memoryview(header.start[row.start : row.end])), header.skips_spaces))
        except csv.Error as error:
            raise self._refusal(
                1, "malformed", _bad_quote(error, header.start[row.start : row.end].decode(errors="replace"))
            ) from None
        if row.end == self.bytes and not header.start.endswith((b"\n", b"\r")) and not self._feed.manifest:
            problem = "ends in its header, with no line end, so it was probably cut short"
            raise Faulty(Fault("cut-short", f"{self.name} {problem}."))
        if header.number and not header.has_any_role:
            problem = f"has no header: its first row holds values, such as {clipped(header.number)!r}"
            raise Faulty(Fault("header", f"{self.name} {problem}. Add a first line that names the columns."))
        return header.faults_of_layout(self.name)

    def _chunks(self) -> Iterator[Chunk]:
        """Not Arrow's own streaming, which keeps threads running after a fault and accepts an open quote."""
        first_row = 2  # the header is row 1
        at, end = self.header.row.end, self._end_of_rows()
        while at < end:
            data = self._mapped(at, min(end - at, limits.CHUNK_BYTES))
            quotes = _count_quotes(data, self.header.delimiter)
            if at + len(data) < end:
                data = data[: self._last_row_end(data, quotes, first_row)]
            size = len(data)
            at += size
            is_open_ended = at == end and self.is_open_ended
            if quotes is None or (at == end and quotes % 2 == 1):  # a stray quote, or one that is never closed
                self._check_rows(data, first_row, is_open_ended)
            table = self._parse(data, first_row, is_open_ended)
            del data  # its pages count as memory while the chunk is being stored
            chunk = Chunk(self.name, table, np.arange(first_row, first_row + len(table)), size, is_open_ended)
            first_row += len(table)
            yield self._without_unnamed(chunk)

    @property
    def is_spaced(self) -> bool:
        return self.header.is_spaced

    @property
    def is_open_ended(self) -> bool:
        """Whether the last row has no line end. A footer or a last line of spaces is no row."""
        end = self._end_of_rows()
        start = max(self.header.row.end, end - _FOOTER_BYTES)
        last_line = bytes(self._mapped(start, end - start)).replace(b"\r", b"\n").rpartition(b"\n")[2]
        return bool(last_line.replace(self.header.delimiter.encode(), b"").strip())

    def _mapped(self, start: int, size: int) -> memoryview:
        """Some of the file, without copying it. That is safe because the file is a private copy."""
        with pa.memory_map(str(self.path)) as file:
            file.seek(start)
            return memoryview(file.read_buffer(size))

    def last_rows(self) -> Iterator[Row]:
        """The last lines that are not blank, from the end upwards. Their offsets are those in the file."""
        with self.path.open("rb") as file:
            file.seek(max(self.header.row.end, self.bytes - _FOOTER_BYTES))
            lines = file.read().splitlines(keepends=True)
        end = self.bytes
        for line in reversed(lines):
            row = replace(next(rows_in(line, self.header.delimiter)), start=end - len(line), end=end)
            end = row.start
            if row.filled:
                yield row

    def _end_of_rows(self) -> int:
        """Where the footer that the feed declares begins, or the file ends."""
        if not self._feed.files.footer:
            return self.bytes
        footer = takewhile(lambda row: self._is_footer(self._columns, row.cells), self.last_rows())
        return min((row.start for row in footer), default=self.bytes)

    def _last_row_end(self, data: memoryview, quotes: int | None, first_row: int) -> int:
        if quotes is None:
            rows = rows_in(bytes(data), self.header.delimiter, self.header.is_spaced)
            end = max((row.end for row in rows if row.end < len(data)), default=0)
        else:
            end = _last_line_end_outside_quotes(data, quotes)
        if not end:
            problem = f"is past the limit of {limits.ROW_BYTES:,} bytes a row, or has a quote that is never closed"
            raise self._refusal(first_row, "limit", problem)
        return end

    def _parse(self, data: memoryview, first_row: int, is_open_ended: bool) -> pa.Table:
        plain = self._without_spaces(data) if self.header.is_spaced else data
        try:
            return self._read(plain)
        except pa.ArrowInvalid:
            self._check_rows(data, first_row, is_open_ended)
        try:
            return self._read(plain, self._on_other_width)
        except pa.ArrowInvalid as error:
            raise Faulty(Fault("malformed", f"{self.name} cannot be read as CSV: {clipped(str(error))}")) from None

    def _on_other_width(self, row: Any) -> str:
        """What Arrow is to do with a row that is not as wide as the header: only an empty one is skipped."""
        content = row.text.replace(self.header.delimiter, "").replace('"', "").strip()
        return "error" if content else "skip"

    def _without_spaces(self, data: memoryview) -> memoryview:
        """Arrow cannot skip the space after a delimiter, so such a file is written out again for it."""
        plain = io.StringIO()
        csv.writer(plain, delimiter=self.header.delimiter).writerows(self._strictly(_text(data), skips_spaces=True))
        return memoryview(plain.getvalue().encode(errors="surrogateescape"))

    def _read(self, data: memoryview, on_other_width: Callable[[Any], str] | None = None) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=self._columns, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self.header.delimiter, newlines_in_values=True, invalid_row_handler=on_other_width
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._columns, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def _strictly(self, text: Iterable[str], skips_spaces: bool) -> Iterator[list[str]]:
        return csv.reader(text, delimiter=self.header.delimiter, skipinitialspace=skips_spaces, strict=True)

    def _check_rows(self, data: memoryview, first_row: int, is_open_ended: bool) -> None:
        """Go through a suspect chunk slowly, and refuse it with the numbers of any rows that cannot be read."""
        found = self._bad_rows(data, first_row, is_open_ended)
        first = next(found, None)
        if first is None:
            return
        problem = first.problem
        if others := [f"{row.number:,}" for row in islice(found, _OTHER_ROWS + 1)]:
            more = " and more" if len(others) > _OTHER_ROWS else ""
            problem += f". Other rows that cannot be read: {', '.join(others[:_OTHER_ROWS])}{more}"
        raise self._refusal(first.number, first.cause, problem)

    def _bad_rows(self, data: memoryview, number: int, is_open_ended: bool) -> Iterator[_BadRow]:
        """`number` is that of the first row in the data."""
        width, line = len(self._columns), ""

        def lines() -> Iterator[str]:
            nonlocal line
            for line in _text(data):  # noqa: UP028
                yield line

        def fault(cause: str, problem: str) -> _BadRow:
            if is_open_ended and not line.endswith(("\n", "\r")):
                problem += ". The file ends there with no line end, so it was probably cut short"
            return _BadRow(number, cause, problem)

        try:
            for row in self._strictly(lines(), self.header.is_spaced):
                if len(row) != width and _is_empty(row):
                    continue
                if _NOT_UTF8.search(",".join(row)):
                    yield fault("encoding", "is not UTF-8 text. Save the file in the UTF-8 encoding")
                elif len(row) != width:
                    yield fault("row-width", self._problem_of_width(row))
                number += 1
        except csv.Error as error:
            yield fault("malformed", _bad_quote(error, line))

    def _problem_of_width(self, row: list[str]) -> str:
        width = len(self._columns)
        problem = f"has {counted(len(row), 'field')}, where the header's width is {width} columns"
        if len(row) > width and _is_empty(row[width:]):
            problem += ": it ends in a delimiter that the header lacks, or a value has one and no quotes"
        problem += f". It starts {clipped(row[0])!r}"
        if len(row) < width and not self._feed.manifest:
            problem += f". {FOOTER_ADVICE}"
        return problem

    def _without_unnamed(self, chunk: Chunk) -> Chunk:
        """Drop the empty, unnamed columns that a spreadsheet adds, and row numbers. Other values are a fault."""
        unnamed = [name for name in self._columns if name.startswith(" ")]
        first = list(takewhile(unnamed.__contains__, self._columns))  # each trip through pandas adds one
        for name in unnamed:
            filled = pc.index(pc.utf8_is_space(chunk.table[name]), False).as_py()
            if filled >= 0 and not (name in first and pc.all(matches(chunk.table[name], r"\s*[0-9]*(\.0)?")).as_py()):
                raise self._refusal(
                    int(chunk.rows[filled]), "header", f"has a value in column{name}, which has no name"
                )
        return replace(chunk, table=chunk.table.drop_columns(unnamed)) if unnamed else chunk

    def _refusal(self, row: int, cause: str, problem: str) -> Faulty:
        return Faulty(fault_of_row(self.name, row, cause, problem))


def _bad_quote(error: csv.Error, line: str) -> str:
    if '\\"' in line:
        return 'escapes a quote with a backslash, as \\", where CSV doubles it, as "". Export it with doubled quotes'
    return f"has a quote that is not closed properly ({error})"


def _text(data: memoryview) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="surrogateescape", newline="")


def _is_empty(row: list[str]) -> bool:
    return not "".join(row).strip()


def _count_quotes(data: memoryview, delimiter: str) -> int | None:
    """How many quotes some rows have, or None if one stands inside a field, as in `5" pipe`.

    Arrow reads on past such a quote. If it was meant to open a field, the rows since an unclosed one are swallowed.
    """
    text = np.frombuffer(data, np.uint8)
    is_edge = np.zeros(256, bool)  # the bytes that may stand before an opening quote and after a closing one
    is_edge[list(f'{delimiter}\r\n"'.encode())] = True
    seen = 0
    for start in range(0, len(text), _BLOCK):
        quotes = np.flatnonzero(text[start : start + _BLOCK] == _QUOTE) + start
        opening, closing = quotes[seen % 2 :: 2], quotes[1 - seen % 2 :: 2]
        outside = text.take(np.concatenate([opening - 1, closing + 1]), mode="clip")
        if not is_edge[outside].all():
            return None
        seen += len(quotes)
    return seen


def _last_line_end_outside_quotes(data: memoryview, quotes: int) -> int:
    """The offset just past it, or 0. `quotes` is how many quotes the data has."""
    text = np.frombuffer(data, np.uint8)
    for start in reversed(range(0, len(text), _BLOCK)):
        block = text[start : start + _BLOCK]
        here = np.flatnonzero(block == _QUOTE)
        quotes -= len(here)  # which leaves those before this block
        ends = np.flatnonzero((block == ord("\n")) | (block == ord("\r")))
        outside = ends[(quotes + np.searchsorted(here, ends)) % 2 == 0]
        if len(outside):
            return start + int(outside[-1]) + 1
    return 0

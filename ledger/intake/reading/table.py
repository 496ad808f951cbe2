"""Reading a CSV file as text, a chunk at a time, with every guess turned off."""

import codecs
import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ledger.errors import counted
from ledger.faults import Unfit, clipped
from ledger.intake.reading import quoting
from ledger.model import limits
from ledger.model.columns import tidy

CHUNK_BYTES = 32 * limits.MIB  # and so the most that one segment holds
_LINE_ENDS = (b"\n", b"\r")

# Python's reader only reads headers and finds faults, but must not give up before our own limit.
csv.field_size_limit(max(csv.field_size_limit(), 2 * CHUNK_BYTES))


@dataclass(frozen=True)
class Chunk:
    file: str
    table: pa.Table
    rows: np.ndarray  # each row's number in the file, where the header is row 1
    bytes: int
    is_open_ended: bool = False  # the file ends in its last row, with no line end

    def filter(self, keep: pa.Array) -> "Chunk":
        return replace(self, table=self.table.filter(keep), rows=self.rows[np.asarray(keep)])

    def unfit(self, cause: str, problem: str, column: str, faulty: pa.Array) -> Unfit:
        """A fault of the rows where `faulty` is true."""
        found = pc.indices_nonzero(faulty)
        values = self.table[column].take(found[: limits.EXAMPLES]).to_pylist()
        examples = [
            {"file": self.file, "row": int(self.rows[at]), "column": column, "value": value and clipped(value)}
            for at, value in zip(found[: limits.EXAMPLES].to_pylist(), values, strict=True)
        ]
        value = f" is {examples[0]['value']!r}" if values[0] else ""
        message = f"{self.file}, row {examples[0]['row']:,}, column {column!r}{value}: {problem}"
        return Unfit(cause, message, {"rows": len(found)}, examples)


class CsvFile:
    def __init__(self, name: str, path: Path, delimiter: str) -> None:
        self.name = name
        self._path = path
        self._delimiter = delimiter
        self._size = path.stat().st_size
        with path.open("rb") as file:
            self.start = file.read(limits.HEADER_BYTES)
        text = self.start.removeprefix(codecs.BOM_UTF8)
        header, end = next(((row, end) for row, end in self._rows(text) if not _is_blank(row)), ([], len(text)))
        self.header = tuple(map(tidy, header))
        self._body_at = len(self.start) - len(text) + end

    @property
    def ends_in_header(self) -> bool:
        return self._body_at == self._size and not self.start.endswith(_LINE_ENDS)

    def check_header_ends(self) -> None:
        """Not done on opening, so that a caller can first say what a file is that is no CSV at all."""
        if self._body_at == len(self.start) < self._size:
            limit = f"{limits.HEADER_BYTES:,} bytes"
            raise Unfit("limit", f"The header of {self.name} is past the limit of {limit}, or has an open quote.")
        self._find_fault(self.start[: self._body_at].removeprefix(codecs.BOM_UTF8), 1)

    def chunks(self) -> Iterator[Chunk]:
        """Whole rows. Arrow's own streaming keeps threads running after a fault, and accepts an open quote."""
        self.check_header_ends()
        first_row, left = 2, self._size - self._body_at
        with self._path.open("rb") as file:
            while left > 0:
                file.seek(-left, io.SEEK_END)
                data = file.read(min(left, CHUNK_BYTES))
                quotes = quoting.count(data, self._delimiter)
                if len(data) < left:
                    data = data[: self._last_row_end(data, quotes, first_row)]
                left -= len(data)
                is_open_ended = not left and not data.endswith(_LINE_ENDS)
                if quotes is None or (quotes % 2 and not left):
                    self._find_fault(data, first_row, is_open_ended)
                table = self._parse(data, first_row, is_open_ended)
                chunk = Chunk(self.name, table, np.arange(first_row, first_row + len(table)), len(data), is_open_ended)
                _check_sizes(chunk)
                first_row += len(table)
                yield chunk

    def _rows(self, data: bytes) -> Iterator[tuple[list[str], int]]:
        """Each row, read slowly and leniently, and where it ends."""
        end = 0

        def lines() -> Iterator[str]:
            nonlocal end
            for line in data.splitlines(keepends=True):
                end += len(line)
                yield line.decode(errors="replace")

        return ((row, end) for row in csv.reader(lines(), delimiter=self._delimiter))

    def _last_row_end(self, data: bytes, quotes: int | None, first_row: int) -> int:
        if quotes is None:
            end = max((end for _, end in self._rows(data) if end < len(data)), default=0)
        else:
            end = quoting.last_row_end(data, quotes)
        if not end:
            problem = f"is past the limit of {limits.ROW_BYTES:,} bytes a row, or has a quote that is never closed"
            raise self._unfit("limit", first_row, problem)
        return end

    def _parse(self, data: bytes, first_row: int, is_open_ended: bool) -> pa.Table:
        try:
            return self._read(data)
        except pa.ArrowInvalid:
            self._find_fault(data, first_row, is_open_ended)
        try:
            return self._read(data, lambda row: "error" if row.text.replace(self._delimiter, "").strip() else "skip")
        except pa.ArrowInvalid as error:
            raise Unfit("malformed", f"{self.name} cannot be read as CSV: {clipped(str(error))}") from None

    def _read(self, data: bytes, on_other_width: Callable[[Any], str] | None = None) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=self.header, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter, newlines_in_values=True, invalid_row_handler=on_other_width
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self.header, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )

    def _find_fault(self, data: bytes, first_row: int, is_open_ended: bool = False) -> None:
        """Go through a suspect chunk slowly, to name the row."""
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="surrogateescape", newline="")
        number, width = first_row, len(self.header)

        def unfit(cause: str, problem: str) -> Unfit:
            if is_open_ended and not text.read(1):
                problem += ". The file ends there with no line end, so it was probably cut short"
            return self._unfit(cause, number, problem)

        try:
            for row in csv.reader(text, delimiter=self._delimiter, strict=True):
                if len(row) != width and _is_blank(row):
                    continue
                ",".join(row).encode()
                if len(row) != width:
                    problem = f"has {counted(len(row), 'field')}, where the header's width is {width} columns"
                    if len(row) > width and _is_blank(row[width:]):
                        problem += ": it ends in a delimiter that the header lacks"
                    raise unfit("row-width", f"{problem}. It starts {clipped(row[0])!r}")
                number += 1
        except UnicodeEncodeError:
            raise unfit("encoding", "is not UTF-8 text. Save the file in the UTF-8 encoding") from None
        except csv.Error as error:
            raise unfit("malformed", f"has a quote that is not closed properly ({error})") from None

    def _unfit(self, cause: str, row: int, problem: str) -> Unfit:
        return Unfit(cause, f"{self.name}, row {row:,} {problem}.", examples=[{"file": self.name, "row": row}])


def _is_blank(row: list[str]) -> bool:
    return not "".join(row).strip()


def _check_sizes(chunk: Chunk) -> None:
    if chunk.bytes <= limits.FIELD_BYTES:
        return
    row_sizes = np.zeros(len(chunk.table), np.int32)
    for name, column in zip(chunk.table.column_names, chunk.table.columns, strict=True):
        values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)
        sizes = offsets[1:] - offsets[:-1]
        if sizes.max(initial=0) > limits.FIELD_BYTES:
            too_long = pa.array(sizes > limits.FIELD_BYTES)
            raise chunk.unfit("limit", f"past the limit of {limits.FIELD_BYTES:,} bytes a field.", name, too_long)
        row_sizes += sizes
    if row_sizes.max(initial=0) > limits.ROW_BYTES:
        row = chunk.rows[row_sizes.argmax()]
        raise Unfit("limit", f"{chunk.file}, row {row:,} is past the limit of {limits.ROW_BYTES:,} bytes a row.")

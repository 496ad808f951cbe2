"""Reading a CSV file as text, a chunk at a time, with every guess turned off."""

import codecs
import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ledger import limits
from ledger.columns import tidy
from ledger.faults import Unfit, clipped

CHUNK_BYTES = 32 * limits.MIB  # and so the most that one segment holds

# Python's reader only reads headers and finds faults, but must not give up before our own limit.
csv.field_size_limit(max(csv.field_size_limit(), 2 * CHUNK_BYTES))


@dataclass(frozen=True)
class Chunk:
    file: str
    table: pa.Table
    rows: np.ndarray  # each row's number in the file, where the header is row 1
    bytes: int

    def filter(self, keep: pa.Array) -> "Chunk":
        return Chunk(self.file, self.table.filter(keep), self.rows[np.asarray(keep)], self.bytes)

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
        with path.open("rb") as file:
            self.start = file.read(limits.MIB)
        self._body_at = 0
        self.header = self._read_header()

    def chunks(self) -> Iterator[Chunk]:
        first_row = 2
        for data in self._pieces():
            table = self._parse(data, first_row)
            chunk = Chunk(self.name, table, np.arange(first_row, first_row + len(table)), len(data))
            _check_field_sizes(chunk)
            first_row += len(table)
            yield chunk

    def _read_header(self) -> tuple[str, ...]:
        text = self.start.removeprefix(codecs.BOM_UTF8)
        self._body_at = len(self.start) - len(text)

        def lines() -> Iterator[str]:
            for line in text.splitlines(keepends=True):
                self._body_at += len(line)
                yield line.decode(errors="replace")

        header = next((row for row in csv.reader(lines(), delimiter=self._delimiter) if "".join(row).strip()), [])
        return tuple(map(tidy, header))

    def _pieces(self) -> Iterator[bytes]:
        """Whole rows. Arrow's own streaming keeps threads running after a fault, and accepts an open quote."""
        left = self._path.stat().st_size - self._body_at
        with self._path.open("rb") as file:
            file.seek(self._body_at)
            while left > 0:
                data = file.read(min(left, CHUNK_BYTES))
                end = len(data) if len(data) == left else _last_row_end(data)
                if not end:
                    raise Unfit("limit", f"{self.name} has a row past the limit of {limits.ROW_BYTES:,} bytes.")
                file.seek(end - len(data), io.SEEK_CUR)
                left -= end
                yield data[:end]

    def _parse(self, data: bytes, first_row: int) -> pa.Table:
        if _quotes(data) % 2:
            self._find_fault(data, first_row)
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=self.header, block_size=len(data) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(self.header, pa.string()), null_values=[""], strings_can_be_null=True
                ),
            )
        except pa.ArrowInvalid as error:
            self._find_fault(data, first_row)
            raise Unfit("malformed", f"{self.name} cannot be read as CSV: {clipped(str(error))}") from None

    def _find_fault(self, data: bytes, first_row: int) -> None:
        """Go through a suspect chunk slowly, to name the row."""
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="surrogateescape", newline="")
        number = first_row
        try:
            for row in filter(None, csv.reader(text, delimiter=self._delimiter, strict=True)):
                ",".join(row).encode()
                if len(row) != len(self.header):
                    problem = f"has {len(row)} fields, where the header's width is {len(self.header)} columns"
                    raise self._unfit("row-width", number, f"{problem}. It starts {clipped(row[0])!r}")
                number += 1
        except UnicodeEncodeError:
            raise self._unfit("encoding", number, "is not UTF-8 text. Save the file in the UTF-8 encoding") from None
        except csv.Error as error:
            raise self._unfit("malformed", number, f"has a quote that is not closed properly ({error})") from None

    def _unfit(self, cause: str, row: int, problem: str) -> Unfit:
        return Unfit(cause, f"{self.name}, row {row:,} {problem}.", examples=[{"file": self.name, "row": row}])


def _quotes(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord('"')))


def _last_row_end(data: bytes) -> int:
    """Just past the last line end with an even number of quotes before it, or failing that, past the last one."""
    tail = np.frombuffer(data, np.uint8)[-limits.ROW_BYTES :]
    quotes = np.flatnonzero(tail == ord('"'))
    ends = np.flatnonzero((tail == ord("\n")) | (tail == ord("\r")))
    outside = ends[(_quotes(data) - len(quotes) + np.searchsorted(quotes, ends)) % 2 == 0]
    best = outside if len(outside) else ends
    return len(data) - len(tail) + int(best[-1]) + 1 if len(best) else 0


def _check_field_sizes(chunk: Chunk) -> None:
    for name, column in zip(chunk.table.column_names, chunk.table.columns, strict=True):
        if column.nbytes > limits.FIELD_BYTES:
            too_long = pc.greater(pc.binary_length(column), limits.FIELD_BYTES)
            if pc.any(too_long).as_py():
                raise chunk.unfit("limit", f"past the limit of {limits.FIELD_BYTES:,} bytes a field.", name, too_long)

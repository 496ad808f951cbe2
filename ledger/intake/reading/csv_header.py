"""Finding the header of a CSV file, which may have a title above it and any of the usual delimiters."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ledger.errors import clipped
from ledger.intake.reading.table import Header
from ledger.model.columns import casefold, tidy
from ledger.model.events import Fault
from ledger.model.feeds.feed import Feed

_LINES = 50  # among which the header is looked for
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FILLED_LINE = re.compile(rb"\s*[^\r\n]+")
_ROW_NUMBERS = re.compile(r"(?i)unnamed: 0(\.[0-9]+)?|\.\.\.1")  # what pandas and R call an unnamed first column
_NUMBER = re.compile(r"-?[$€£]?\d[\d,.]+")
_YEAR = re.compile(r"(19|20)\d\d")
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}


@dataclass(frozen=True)
class Row:
    cells: list[str]
    start: int  # in bytes
    end: int

    @property
    def filled(self) -> int:
        """How many cells are not blank."""
        return len([cell for cell in self.cells if cell.strip()])

    @property
    def label(self) -> str:
        """The first cell that is filled."""
        return next(filter(None, map(tidy, self.cells)), "")


def rows_in(data: bytes, delimiter: str, skips_spaces: bool = False, start: int = 0) -> Iterator[Row]:
    """Each row from `start` on, read slowly and leniently."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(data, start):
            end = line.end()
            yield line[0].decode(errors="replace")

    for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=skips_spaces):
        yield Row(cells, start, end)
        start = end


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """How many rows have the commonest width, and that width."""
    for width, count in Counter(len(row.cells) for row in rows).most_common(1):
        return count, width
    return 0, 0


class CsvHeader(Header):
    """The first line that has the key's columns, under any delimiter. If none has, the likeliest line."""

    def __init__(self, start: bytes, feed: Feed, may_be_spaced: bool = True) -> None:
        self.start = start
        self._top = len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0
        # Spaces after a delimiter are skipped in finding the header, and in the rows only if the file `is_spaced`.
        self.skips_spaces = may_be_spaced and not feed.manifest
        delimiters = list(dict.fromkeys([feed.files.delimiter, *_DELIMITERS]))
        self.delimiter, self.row = self._with_the_key(delimiters, feed) or self._likeliest(delimiters)
        self.first_row = next(self._rows(self.delimiter, self.row.end), None)
        self.is_spaced = self.skips_spaces and self._is_spaced(self.row) and self._is_spaced(self.first_row)
        cells = ["" if _ROW_NUMBERS.fullmatch(tidy(cell)) else cell for cell in self.row.cells]
        super().__init__(start, feed, cells, has_rows=self.first_row is not None)

    def _rows(self, delimiter: str, start: int) -> Iterator[Row]:
        return (row for row in rows_in(self.start, delimiter, self.skips_spaces, start) if row.filled)

    def _with_the_key(self, delimiters: Sequence[str], feed: Feed) -> tuple[str, Row] | None:
        """Line by line, so that a stray quote in a title cannot hide the header."""
        key = set(map(casefold, feed.key_columns))
        start = self._top
        for _ in range(_LINES):
            for delimiter in delimiters:
                row = next(self._rows(delimiter, start), None)
                if row and key <= set(map(casefold, feed.our_names(row.cells))):
                    return delimiter, row
            if not (line := _FILLED_LINE.match(self.start, start)):
                break
            start = line.end()
        return None

    def _likeliest(self, delimiters: Sequence[str]) -> tuple[str, Row]:
        """Under the delimiter that gives most rows one width, the first row that is about as full as any."""
        tables = {
            delimiter: [row for row in islice(self._rows(delimiter, self._top), _LINES) if row.filled > 1]
            for delimiter in delimiters
        }
        delimiter = max(tables, key=lambda each: _usual_width(tables[each]))
        if not (rows := tables[delimiter]):  # one column, or none
            return delimiter, next(self._rows(delimiter, self._top), Row([], 0, len(self.start)))
        _, width = _usual_width(rows)
        fullest = max(row.filled for row in rows if len(row.cells) == width)
        return delimiter, next(row for row in rows if len(row.cells) >= width and row.filled >= fullest - 1)

    def _is_spaced(self, row: Row | None) -> bool:
        """Whether a space follows each delimiter that has a value after it."""
        if row is None or len(row.cells) < 2:
            return False
        text = self.start[row.start : row.end].rstrip() + b" "
        later_values = [cell for cell in row.cells[1:] if cell]
        return text.count(f"{self.delimiter} ".encode()) >= max(1, len(later_values))

    @property
    def number(self) -> str | None:
        """A number with another below it, which shows the likeliest line to be an award. A year may be a name."""
        if self.has_key or self.first_row is None:
            return None
        for cell, below in zip(map(str.strip, self.row.cells), self.first_row.cells, strict=False):
            if _NUMBER.fullmatch(cell) and _NUMBER.fullmatch(below.strip()) and not _YEAR.fullmatch(cell):
                return cell
        return None

    def faults_of_layout(self, file: str) -> Iterator[Fault]:
        above = [row for row in rows_in(self.start[: self.row.start], self.delimiter, start=self._top) if row.filled]
        # A title fills a cell or two. More may be an award, as when a sort has moved the header.
        enough = min(len(self.names), max(3, len(self.names) // 4))
        for row in above:
            if len(self.names) <= len(row.cells) <= len(self.cells) and row.filled >= enough:
                problem = f"has a row of its table above its header, which starts {clipped(row.cells[0])!r}"
                yield Fault("header", f"{file} {problem}. Move the row below the header, or remove it.")
                break
        if not self.feed.manifest:
            return
        # A publisher's file is held to its feed exactly.
        if above:
            yield Fault("header", f"{file} has a title or other lines above its header.")
        if self.delimiter != self.feed.files.delimiter:
            found, expected = _DELIMITERS[self.delimiter], _DELIMITERS.get(self.feed.files.delimiter)
            yield Fault("delimiter", f"{file} is separated by {found}, where `files.delimiter` says {expected}.")
        if "" in self.cells:
            yield Fault("header", f"Column {self.cells.index('') + 1} of {file} has no name.")

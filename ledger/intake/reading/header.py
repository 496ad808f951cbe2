"""Finding a file's header, and saying what is wrong with it or what else the file is."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from ledger.errors import clipped, listed
from ledger.model import limits
from ledger.model.columns import casefold, tidy
from ledger.model.events import Fault
from ledger.model.feeds.feed import Feed

_LINES = 50  # among which the header is looked for
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FILLED_LINE = re.compile(rb"\s*[^\r\n]+")
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}
_SIGNATURES = {
    codecs.BOM_UTF16_LE: "UTF-16 text. Save it in the UTF-8 encoding",
    codecs.BOM_UTF16_BE: "UTF-16 text. Save it in the UTF-8 encoding",
    b"PK\x03\x04": "a zip or a spreadsheet workbook, not CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook, not CSV",
    b"PAR1": "Parquet, not CSV",
    b"%PDF": "a PDF, not CSV",
    b"\x1f\x8b": "gzip-compressed. Unpack it first",
    b"<": "an HTML or XML page, not CSV: probably a server's error page. Download it again",
    b"{": "JSON, not CSV: probably a server's error reply. Download it again",
}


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


class _Width(NamedTuple):
    """The greater of two is the one that more rows have, or else the wider."""

    rows: int  # that have it
    width: int


def _usual_width(rows: Sequence[Row]) -> _Width:
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: widths[each], default=0)
    return _Width(widths[width], width)


class Header:
    """The first line that has the key's columns, under any delimiter. If none has, the likeliest line."""

    def __init__(self, data: bytes, feed: Feed, may_be_spaced: bool = True) -> None:
        """`data` is the start of the file."""
        self.data = data
        self._feed = feed
        self._top = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        # Spaces after a delimiter are skipped in finding the header, and in the rows only if the file `is_spaced`.
        self.skips_spaces = may_be_spaced and not feed.manifest
        delimiters = list(dict.fromkeys([feed.files.delimiter, *_DELIMITERS]))
        keyed = self._with_the_key(delimiters)
        self.has_key = keyed is not None
        self.delimiter, self.row = keyed or self._likeliest(delimiters)
        self.cells = feed.our_names(map(tidy, self.row.cells))
        self.names = tuple(filter(None, self.cells))
        self.first_row = next(self._rows(self.delimiter, self.row.end), None)
        self.is_spaced = self.skips_spaces and self._is_spaced(self.row) and self._is_spaced(self.first_row)

    def _rows(self, delimiter: str, start: int) -> Iterator[Row]:
        return (row for row in rows_in(self.data, delimiter, self.skips_spaces, start) if row.filled)

    def _with_the_key(self, delimiters: Sequence[str]) -> tuple[str, Row] | None:
        """Line by line, so that a stray quote in a title cannot hide the header."""
        key = set(map(casefold, self._feed.key_columns))
        start = self._top
        for _ in range(_LINES):
            for delimiter in delimiters:
                row = next(self._rows(delimiter, start), None)
                if row and key <= set(map(casefold, self._feed.our_names(row.cells))):
                    return delimiter, row
            if not (line := _FILLED_LINE.match(self.data, start)):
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
            return delimiter, next(self._rows(delimiter, self._top), Row([], 0, len(self.data)))
        width = _usual_width(rows).width
        fullest = max(row.filled for row in rows if len(row.cells) == width)
        return delimiter, next(row for row in rows if len(row.cells) >= width and row.filled >= fullest - 1)

    def _is_spaced(self, row: Row | None) -> bool:
        """Whether a space follows each delimiter that has a value after it."""
        if row is None or len(row.cells) < 2:
            return False
        text = self.data[row.start : row.end].rstrip() + b" "
        later_values = [cell for cell in row.cells[1:] if cell]
        return text.count(f"{self.delimiter} ".encode()) >= max(1, len(later_values))

    @property
    def other_kind(self) -> str | None:
        """What the file is, if it is plainly not the feed's."""
        names = set(map(casefold, self.names))
        for column, kind in self._feed.files.wrong_files.items():
            if casefold(column) in names:
                return f"{kind}: it has the column {column!r}"
        if self.has_key:
            return None
        if not names:
            return "empty. Download it again"
        start = self.data[self._top :].lstrip()
        for signature, kind in _SIGNATURES.items():
            if start.startswith(signature):
                return kind
        return "not UTF-8 text: it has zero bytes. Save it as CSV, in UTF-8" if b"\0" in start[:1024] else None

    def faults(self, file: str) -> Iterator[Fault]:
        names = [casefold(name) for name in self.names]
        if what := self.other_kind:
            yield Fault("wrong-file", f"{file} is {what}.")
            return
        if len(self.cells) > limits.COLUMNS:
            yield Fault("limit", f"{file} has {len(self.cells):,} columns, past the limit of {limits.COLUMNS:,}.")
            return
        yield from self._faults_of_layout(file)
        if odd := [name for name in names if "\N{REPLACEMENT CHARACTER}" in name or not name.isprintable()]:
            problem = f"is not plain UTF-8 text: it has {clipped(odd[0])!r}. Save it in the UTF-8 encoding"
            yield Fault("encoding", f"The header of {file} {problem}.")
        if casefold(self.cells[0]) in ("...1", "unnamed: 0"):
            yield row_numbers(file)
        if twice := [repr(name) for name, count in Counter(names).items() if count > 1]:
            yield Fault("header", f"The header of {file} repeats {listed(twice)}, ignoring case and spacing.")
        yield from self._faults_of_roles(file)

    def _faults_of_roles(self, file: str) -> Iterator[Fault]:
        """The columns that the feed needs and the file lacks. Those with a similar name are listed first."""
        names = [casefold(name) for name in self.names]
        required = self._feed.required_columns
        if missing := {setting: column for setting, column in required.items() if casefold(column) not in names}:
            wanted = listed((f"{column!r} (feed setting `{setting}`)" for setting, column in missing.items()), 30)
            near = {match for column in missing.values() for match in get_close_matches(casefold(column), names, 2)}
            present = (repr(clipped(name)) for name in sorted(self.names, key=lambda name: casefold(name) not in near))
            yield Fault("missing-role", f"{file} lacks the column {wanted}. It has: {listed(present, 15)}.")

    def _faults_of_layout(self, file: str) -> Iterator[Fault]:
        above = [row for row in rows_in(self.data[: self.row.start], self.delimiter, start=self._top) if row.filled]
        # A title fills a cell or two. More may be an award, as when a sort has moved the header.
        enough = min(len(self.names), max(3, len(self.names) // 4))
        for row in above:
            if len(self.names) <= len(row.cells) <= len(self.cells) and row.filled >= enough:
                problem = f"has a row of its table above its header, which starts {clipped(row.cells[0])!r}"
                yield Fault("header", f"{file} {problem}. Move the row below the header, or remove it.")
                break
        if not self._feed.manifest:
            return
        # A publisher's file is held to its feed exactly.
        if above:
            yield Fault("header", f"{file} has a title or other lines above its header.")
        if self.delimiter != self._feed.files.delimiter:
            found, expected = _DELIMITERS[self.delimiter], _DELIMITERS.get(self._feed.files.delimiter)
            yield Fault("delimiter", f"{file} is separated by {found}, where `files.delimiter` says {expected}.")
        if "" in self.cells:
            yield Fault("header", f"Column {self.cells.index('') + 1} of {file} has no name.")


def row_numbers(file: str) -> Fault:
    return Fault(
        "rewritten",
        f"{file} was rewritten by R or pandas: its first column has no name, as their row numbers do. "
        "Load the file as it was downloaded.",
    )

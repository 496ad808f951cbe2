"""A table: a file of any form, as a header and chunks of text rows. These are the checks that all forms share."""

import codecs
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pyarrow as pa

from ledger.errors import clipped, listed
from ledger.intake.reading.chunk import Chunk
from ledger.intake.reading.faults import Faults, fault_of_row, fault_of_rows
from ledger.model import limits
from ledger.model.columns import casefold, tidy
from ledger.model.events import Fault, Faulty, Form
from ledger.model.feeds.feed import Feed

GZIP = b"\x1f\x8b"

_UNREAD = "Only CSV and JSON are read"
_SIGNATURES = {  # the first that fits counts
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it in the UTF-8 encoding",
    rb"PK\x03\x04": f"a zip or a spreadsheet workbook. {_UNREAD}",
    rb"\xd0\xcf\x11\xe0": f"an Excel workbook. {_UNREAD}",
    rb"PAR1": f"Parquet. {_UNREAD}",
    rb"%PDF": f"a PDF. {_UNREAD}",
    rb"SQLite format 3": f"a SQLite database. {_UNREAD}",
    GZIP: "gzip that is damaged, cut short or packed twice",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "compressed, but not with zip or gzip. Unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer, and not the file that it stands for. Load that from a checkout",
    rb"(?is)(<[?!].*?)?<(!doctype html|html|head|body|title|h1|p|div|center|br)\b": (
        "an HTML page: probably a server's error page"
    ),
    rb"<": f"XML. {_UNREAD}",
    rb"\{": "neither CSV nor valid JSON",
}


class Header:
    """What the start of a file shows. That is enough to choose among files without copying them."""

    form: Form = "csv"

    def __init__(self, start: bytes, feed: Feed, cells: Iterable[str], has_rows: bool) -> None:
        self.start = start
        self.feed = feed
        self.cells = feed.our_names(map(tidy, cells))  # blank for a column that has no name
        self.names = tuple(filter(None, self.cells))
        self.has_rows = has_rows
        self._folded = set(map(casefold, self.names))
        self.has_key = all(map(self.has, feed.key_columns))

    def has(self, column: str) -> bool:
        return casefold(column) in self._folded

    @property
    def has_any_role(self) -> bool:
        return not self._folded.isdisjoint(self.feed.role_columns)

    @property
    def other_kind(self) -> str | None:
        """What the file is, if it is plainly not the feed's."""
        for column, kind in self.feed.files.wrong_files.items():
            if self.has(column):
                return f"{kind}: it has the column {column!r}"
        if self.has_key:
            return None
        start = self.start.removeprefix(codecs.BOM_UTF8).lstrip()
        for signature, kind in _SIGNATURES.items():
            if re.match(signature, start):
                return kind
        if not self.names:
            return "empty"
        return "not UTF-8 text: it has zero bytes. Save it as CSV, in UTF-8" if b"\0" in start[:1024] else None


class Table(ABC):
    """`path` is a private copy of the file. Messages call it `name`."""

    header: Header

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path
        self.bytes = path.stat().st_size

    @abstractmethod
    def _chunks(self) -> Iterator[Chunk]:
        """The rows, with a column of text for each of the header's names. An empty value is NULL."""

    @abstractmethod
    def _faults_of_layout(self) -> Iterable[Fault]:
        """What this form finds wrong with the header. It raises `Faulty` if the names cannot be trusted."""

    @property
    def is_spaced(self) -> bool:
        """Whether a space after each delimiter is taken as part of the delimiter."""
        return False

    @property
    def is_open_ended(self) -> bool:
        """Whether nothing marks the end of the last row, so that its last value may be cut short."""
        return False

    def check_header(self, missing_columns: Iterable[Fault] = ()) -> None:
        """Refuse a faulty header. The caller knows which columns it needs, and those faults are listed last."""
        header = self.header
        if kind := header.other_kind:
            raise Faulty(Fault("wrong-file", f"{self.name} is {kind}."))
        missing = list(missing_columns)
        if missing and self._is_message:
            problem = f"is no table, but the text {clipped(header.names[0])!r}: perhaps a server's error reply"
            raise Faulty(Fault("wrong-file", f"{self.name} {problem}."))
        of_layout = list(self._faults_of_layout())
        if len(header.cells) > limits.COLUMNS:
            problem = f"has {len(header.cells):,} columns, past the limit of {limits.COLUMNS:,}"
            raise Faulty(Fault("limit", f"{self.name} {problem}."))
        Faults([*of_layout, *self._faults_of_names(), *missing]).check()

    @property
    def _is_message(self) -> bool:
        """Whether the file is a line or so of plain text, with none of the feed's columns."""
        header = self.header
        if header.form != "csv" or header.has_any_role:
            return False
        return not header.has_rows or (len(header.names) == 1 and " " in header.names[0])

    def chunks(self) -> Iterator[Chunk]:
        for chunk in self._chunks():
            _check_sizes(chunk)
            yield chunk

    def _is_footer(self, columns: Sequence[str], cells: Sequence[str]) -> bool:
        """Whether the feed declares a last row to be a footer, by its first cell that is filled."""
        feed, label = self.header.feed, next(filter(None, map(casefold, cells)), "")
        footer = [casefold(pattern) for pattern in feed.files.footer]
        if label in footer:
            return True
        # `Total*` also fits the supplier Total Systems, so a row with a key beside its label stays.
        key = set(map(casefold, feed.key_columns))
        if len(cells) == len(columns):
            keys = {casefold(cell) for name, cell in zip(columns, cells, strict=True) if casefold(name) in key}
            if keys - {"", label}:
                return False
        return any(fnmatchcase(label, each.replace("[", "[[]")) for each in footer)

    def _faults_of_names(self) -> Iterator[Fault]:
        names = [casefold(name) for name in self.header.names]
        if odd := [name for name in names if "\N{REPLACEMENT CHARACTER}" in name or not name.isprintable()]:
            problem = f"is not plain UTF-8 text: it has {clipped(odd[0])!r}. Save it in the UTF-8 encoding"
            yield Fault("encoding", f"The header of {self.name} {problem}.")
        if twice := [repr(name) for name, count in Counter(names).items() if count > 1]:
            yield Fault("header", f"The header of {self.name} repeats {listed(twice)}, ignoring case and spacing.")


def _check_sizes(chunk: Chunk) -> None:
    if chunk.table.get_total_buffer_size() <= limits.FIELD_BYTES:
        return
    row_sizes = np.zeros(len(chunk.table), np.int32)
    for name in chunk.names:
        values = chunk.column(name)
        # Read from Arrow's own offsets, which is quicker than a call for each of hundreds of columns.
        offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)
        sizes = offsets[1:] - offsets[:-1]
        if sizes.max(initial=0) > limits.FIELD_BYTES:
            problem = f"past the limit of {limits.FIELD_BYTES:,} bytes a field."
            raise Faulty(fault_of_rows(chunk, name, pa.array(sizes > limits.FIELD_BYTES), "limit", problem))
        row_sizes += sizes
    if row_sizes.max(initial=0) > limits.ROW_BYTES:
        problem = f"is past the limit of {limits.ROW_BYTES:,} bytes a row"
        raise Faulty(fault_of_row(chunk.file, int(chunk.rows[row_sizes.argmax()]), "limit", problem))

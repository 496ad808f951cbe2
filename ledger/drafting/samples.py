"""The files that a draft reads, and what it keeps of a whole series of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from ledger.drafting.vocabulary import ROLES
from ledger.errors import WrongUsage, listed
from ledger.intake.checking.strays import TOTAL
from ledger.intake.finding.locations import File
from ledger.intake.finding.spool import Spool
from ledger.intake.reading.chunk import Chunk, is_blank
from ledger.intake.reading.csv_header import Row
from ledger.intake.reading.csv_table import CsvTable
from ledger.model import limits
from ledger.model.columns import casefold
from ledger.model.content_hash import joined_rows
from ledger.model.feeds.feed import Feed, FileLayout, Roles
from ledger.model.feeds.measures import MEASURES
from ledger.model.formats import AMOUNT, matches
from ledger.storage.scratch import scratch_folder

CANDIDATES = 20  # files of one release, or kinds of file in one folder, that may be the award file

_KEPT_BYTES = 64 * limits.MIB  # of rows, from the whole series. Values are judged by these
_ACTIONS = "a transactions file, with a row for each action"
_WRONG_FILES = {f"{kind}_transaction_unique_key": _ACTIONS for kind in ("contract", "assistance")}


class Likeness(NamedTuple):
    """How much a header is like an award file's. Earlier fields count for more."""

    has_key: bool
    measures: int
    roles: int


class Sample:
    """A file that may be the award file. Only its header is read, until `chunks` is called."""

    def __init__(self, name: str, file: File, key: str | None) -> None:
        self.name = name
        self._file = file
        # With no key to look for, the header is the likeliest line.
        self._feed = Feed(files=FileLayout(wrong_files=_WRONG_FILES), columns=Roles(award_id=key or "\0"))
        self.header = file.header(self._feed).names
        # Reading the rows fills in the rest.
        self.sha256, self.bytes, self.rows = "", 0, 0
        self.layout = self._feed.files

    @property
    def likeness(self) -> Likeness:
        roles = {role for role, names in ROLES.items() if any(map(names.rank, self.header))}
        return Likeness("award_id" in roles, len(roles.intersection(MEASURES)), len(roles))

    def chunks(self) -> Iterator[Chunk]:
        """Its rows as a load would read them, without empty ones and a footer."""
        with scratch_folder() as folder:
            spool = Spool(folder)
            copy = spool.copy("awards", self.name, self.name, self._file.blocks())
            self.sha256, self.bytes = copy.file.sha256, copy.file.bytes
            [table] = spool.tables(self._feed)
            table.check_header()
            if isinstance(table, CsvTable):
                self.layout = replace(self.layout, delimiter=table.header.delimiter, footer=_footer(table))
                [table] = spool.tables(replace(self._feed, files=self.layout))
            for chunk in table.chunks():
                self.rows += len(chunk.table)
                yield chunk.without_empty_rows()


def _footer(table: CsvTable) -> tuple[str, ...]:
    """How the last rows start, if they are totals or sentences that stand alone. From a digit on, that is `*`."""

    def is_footer(row: Row) -> bool:
        if '"' in "".join(row.cells):  # the last line of a value that has several
            return False
        if re.fullmatch(TOTAL, row.label):  # or a supplier's name, if other words stand beside it
            return sum(any(map(str.isalpha, cell)) for cell in row.cells) == 1
        return row.filled == 1 and " " in row.label and len(table.header.names) > 1

    rows = takewhile(is_footer, table.last_rows())
    return tuple(re.sub(r"(\w{3}\W*)[0-9].*", r"\1*", row.label) for row in rows)


class Columns:
    """The newest file's columns. A key is tested on every row, and other values on the first rows of each file."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        """`samples` are in edition order."""
        self.names = list(samples[-1].header)
        self.rows = 0
        self.overlaps: dict[str, list[float]] = defaultdict(list)  # the share of each file's keys that the next has
        self._no_key: dict[str, str] = {}  # why a column cannot be the key
        self._filled: Counter[str] = Counter()
        self._kept: list[Chunk] = []
        before: dict[str, pa.Array] = {}
        for sample in samples:
            keys = self._read(sample, _KEPT_BYTES // len(samples))
            for name, values in keys.items():
                if len(before.get(name, ())):
                    self.overlaps[name].append(pc.is_in(before[name], value_set=values).true_count / len(before[name]))
            before = keys

    def _read(self, sample: Sample, kept_bytes: int) -> dict[str, pa.Array]:
        """Returns the values of the columns that can still be the key."""
        keys: dict[str, list[pa.Array]] = {casefold(name): [] for name in self.names}
        distinct_rows: set[int] = set()  # since identical rows count once
        for number, chunk in enumerate(sample.chunks()):
            table = chunk.table
            self.rows += len(table)
            self._filled.update({name: len(table) - chunk.column(name).null_count for name in chunk.names})
            if number == 0 and len(table):
                kept = 1 + len(table) * kept_bytes // table.nbytes
                self._kept.append(chunk.filter(pa.array(np.arange(len(table)) < kept)))
            rows = set(map(hash, joined_rows(table.columns).to_pylist()))
            distinct_rows.update(rows)
            for name in keys.keys() - self._no_key.keys():
                keys[name].append(pc.unique(chunk.column(name)))
                self._test_as_key(name, keys[name][-1], len(rows))
        found = {}
        for name in keys.keys() - self._no_key.keys():
            values = pc.unique(pa.chunked_array(keys[name], pa.string()))
            self._test_as_key(name, values, len(distinct_rows))
            if name not in self._no_key:
                found[name] = values
        return found

    def _test_as_key(self, name: str, distinct: pa.Array, rows: int) -> None:
        if is_blank(distinct).true_count:
            self._no_key[name] = "is blank in some rows"
        elif len(distinct) < rows:
            self._no_key[name] = "repeats within a release"

    def named(self, name: str) -> str:
        for each in self.names:
            if casefold(each) == casefold(name):
                return each
        raise WrongUsage(f"There is no column {name!r} in the newest file. There are: {listed(self.names, 40)}.")

    def by_file(self, name: str) -> list[pa.Array]:
        return [chunk.column(name) for chunk in self._kept]

    def values(self, name: str) -> pa.Array:
        """The values that were kept, without blanks."""
        return pa.chunked_array(self.by_file(name), pa.string()).combine_chunks().drop_null()

    def has_blanks(self, name: str) -> bool:
        return self._filled[casefold(name)] < self.rows

    def distinct(self, name: str) -> list[str]:
        """The first few distinct values."""
        words: list[str] = pc.unique(self.values(name))[:10].to_pylist()
        return words

    def any_fit(self, name: str, pattern: str) -> bool:
        return bool(matches(self.values(name), pattern).true_count)

    def all_fit(self, name: str, pattern: str) -> bool:
        fits = matches(self.values(name), pattern)
        return len(fits) > 0 and not fits.false_count

    def holds_money(self, name: str) -> bool:
        """Some amounts must have cents, since codes and years are digits too."""
        return self.all_fit(name, AMOUNT) and self.any_fit(name, r"[+-]?[0-9]+\.[0-9]{2}")

    def why_not_key(self, name: str) -> str | None:
        if casefold(name) in self._no_key:
            return self._no_key[casefold(name)]
        if self.all_fit(name, "[0-9]{1,9}") and all(map(_counts_rows, self.by_file(name))):
            return "only numbers the rows"
        return None


def _counts_rows(values: pa.Array) -> bool:
    low, high = pc.min_max(values.cast(pa.int64())).as_py().values()
    return bool(low <= 1 and high - low + 1 == len(values))

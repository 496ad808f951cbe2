"""The start of an award file, which is all that a draft looks at."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from tempfile import mkdtemp
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ledger.drafting.vocabulary import ROLES
from ledger.errors import Refused
from ledger.faults import Unfit
from ledger.intake.reading.header import check_header
from ledger.intake.reading.table import CsvFile
from ledger.model import limits
from ledger.model.feeds.feed import MEASURES, Feed, FileLayout, Roles

T = TypeVar("T")

TABLES = (".csv", ".tsv", ".txt")
RELEASES = 4  # that are read, of any number
CANDIDATES = 20  # files of one release, or kinds of file in one folder, that may be the award file

_ACTIONS = "a transactions file, with a row for each action"
_ANY_TABLE = Feed(
    files=FileLayout(wrong_files={f"{kind}_transaction_unique_key": _ACTIONS for kind in ("contract", "assistance")}),
    columns=Roles(award_id="\N{REPLACEMENT CHARACTER}"),  # in no header, so that every check for a non-table runs
)


class Sample:
    """A private copy of a file that may be the award file."""

    def __init__(self, name: str, blocks: Iterable[bytes], scratch: Path) -> None:
        self.name = name
        self.bytes = 0
        path, digest = Path(mkdtemp(dir=scratch)) / "file", hashlib.sha256()
        with path.open("wb") as file:
            for block in blocks:
                self.bytes += file.write(block)
                if self.bytes > limits.FILE_BYTES:
                    raise Refused(f"{name} is larger than the limit of {limits.FILE_BYTES:,} bytes.")
                digest.update(block)
        self.sha256 = digest.hexdigest()
        readings = {delimiter: CsvFile(name, path, delimiter) for delimiter in ",;\t|"}
        self.delimiter, self._file = max(readings.items(), key=lambda reading: len(reading[1].header))
        self.header = self._file.header

    @property
    def likeness(self) -> tuple[bool, int, int]:
        """How much the header is like an award file's: a key, then measures, then other roles."""
        roles = {role for role, names in ROLES.items() if any(map(names.rank, self.header))}
        return "award_id" in roles, len(roles & {*MEASURES}), len(roles)

    @property
    def table(self) -> pa.Table:
        """The first chunk of rows."""
        return self._contents.table

    @property
    def rows(self) -> int:
        return self._contents.rows

    @cached_property
    def _contents(self) -> "_Contents":
        try:
            self._check_header()
            chunks = (chunk.table for chunk in self._file.chunks())
            first = next(chunks, pa.schema(dict.fromkeys(self.header, pa.string())).empty_table())
            rows = len(first) + sum(map(len, chunks))
        except Unfit as unfit:
            raise Refused(unfit.fault.message) from None
        return _Contents(first.filter(reduce(pc.or_, map(pc.is_valid, first.columns))), rows)

    def _check_header(self) -> None:
        try:
            check_header(self._file, _ANY_TABLE)
        except Unfit as unfit:
            if unfit.fault.cause != "missing-role":
                raise


@dataclass(frozen=True)
class _Contents:
    table: pa.Table
    rows: int


def spread(items: Sequence[T]) -> list[T]:
    """A few from first to last, the newest first."""
    positions = {round(step * (len(items) - 1) / (RELEASES - 1)) for step in range(RELEASES)}
    return [items[at] for at in sorted(positions, reverse=True)]

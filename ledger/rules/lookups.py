"""What the rules may ask about a release's rows. The writer answers, so that the rules read no file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from ledger.index.fingerprints import Fingerprints, LastSeen
from ledger.log.state import RevisedEdition
from ledger.model.events import Release


class OpenRow(NamedTuple):
    """A file's last row, where no line end follows it."""

    id: str
    last_value: str  # in words, with its place
    is_short: bool  # the values above it have one shape, as dates do, and it is only the start of one


class UnreadDates(NamedTuple):
    """A column's values that seem to be dates, in a format that the feed does not declare."""

    rows: int = 0
    example: str = ""
    place: str = ""  # of the example
    gain_if_swapped: int = 0  # how many more of the column's dates are read with day and month in the other order


@dataclass(frozen=True)
class Observed:
    """A release's rows, in key order."""

    file: str
    award_ids: pa.ChunkedArray
    fingerprints: Fingerprints
    rows: np.ndarray  # their numbers in the file
    published: np.ndarray | None  # the publisher's labels
    open_rows: Sequence[OpenRow]
    doubts: Mapping[str, str]  # why a row may be no award, by its id
    is_known: Mapping[str, np.ndarray]  # in each role's column, whether a value is neither blank nor unparsed
    unread_dates: Mapping[str, UnreadDates]


class Lookups(Protocol):
    """What the ledger knows of a release's awards. An array has a value for each of its rows."""

    observed: Observed

    @property
    def last_seen(self) -> LastSeen:
        """The award's last observation before this edition."""

    @property
    def is_updated(self) -> np.ndarray:
        """Whether the award differs from that observation."""

    @property
    def modified(self) -> np.ndarray:
        """The day of the award's last modification, by the source's own account."""

    @property
    def is_unmatched(self) -> np.ndarray:
        """Whether the row is unmatched, or its key was in the preceding edition."""

    @property
    def left(self) -> int:
        """How many keys of the preceding edition's own awards no row has."""

    @property
    def respelt_keys(self) -> list[tuple[str, str]]:
        """Each absent award's key that a new one has but for its case or a `.0`, and that new key."""

    def count_lacking(self, release: Release) -> int:
        """The same as `left`, for any other release."""

    def is_same_in(self, release: Release, award_id: str) -> bool:
        """Whether another release has an award with the same content, whatever a publisher's hash says."""

    def has_line_end(self, release: Release) -> bool:
        """Whether another release's last row had one."""

    def count_known(self, release: Release, column: str) -> int:
        """How many values another release has in a role's column, without blank and unparsed ones."""

    def count_lost(self, column: str) -> tuple[int, int]:
        """How many of the awards had such a value when last observed, and how many of those now have none."""

    def is_touched_by(self, revision: RevisedEdition) -> np.ndarray:
        """Whether a revision added, dropped or altered the award."""

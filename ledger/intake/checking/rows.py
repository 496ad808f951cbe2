"""A pass over a file's rows, with the checks that awards and transactions share: each row has an id of its own."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import clipped, counted
from ledger.index.fingerprints import Fingerprints
from ledger.intake.checking.strays import Strays
from ledger.intake.reading.chunk import Chunk, is_blank
from ledger.intake.reading.faults import Faults
from ledger.intake.reading.table import Table
from ledger.model import limits
from ledger.model.content_hash import joined_rows
from ledger.model.events import Example, Fault, Faulty
from ledger.model.feeds.feed import Feed
from ledger.rules.labels import OpenRow

Progress = Callable[[int, int], None]  # bytes read, of all


class RowChecker(ABC):
    """One pass. It gathers `faults`, and raises only those after which nothing more can be read."""

    key_name = "award key"

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.faults = Faults()
        self.rows_read = 0
        self.repeated_rows = 0
        self.open_rows: list[OpenRow] = []
        self._strays = Strays(feed, self.faults)
        self._ids: list[pa.Array] = []  # each of these has an item for each chunk
        self._fingerprints: list[Fingerprints] = []
        self._rows: list[np.ndarray] = []
        self._files: list[str] = []
        self._digests: set[bytes] = set()  # of the rows seen whose ids repeat

    def ids_of(self, chunk: Chunk) -> pa.Array:
        return _award_ids(chunk, self.feed)

    @abstractmethod
    def take(self, chunk: Chunk, ids: pa.Array) -> pa.Array:
        """Check and keep some rows, each of which has an id. Returns their content hashes."""

    def read(self, parts: Sequence[Table], progress: Progress, repeating: pa.Array | None = None) -> None:
        """Rows with one of the `repeating` ids are left out if an identical row came before."""
        done, total = 0, sum(part.bytes for part in parts)
        try:
            for chunk in (chunk for part in parts for chunk in part.chunks()):
                done += chunk.bytes
                self.rows_read += len(chunk.table)
                self._take_keyed(chunk, repeating)
                progress(done, total)
        except Faulty as error:
            self.faults.add(error.fault)
            self.faults.check()
        finally:
            progress(total, total)

    def _take_keyed(self, chunk: Chunk, repeating: pa.Array | None) -> None:
        key = self.feed.key_columns
        open_row = chunk.rows[-1] if chunk.is_open_ended and len(chunk.rows) else None
        if not self.feed.manifest:
            chunk = self._strays.without(chunk)
        blank = check_filled(chunk, key, self.key_name, "award-id", self.faults)
        if blank.true_count:
            chunk = chunk.filter(pc.invert(blank))
        if repeating is not None:
            chunk = self._without_repeats(chunk, repeating)
        if len(chunk.table):
            ids = self.ids_of(chunk)
            hashes = self.take(chunk, ids)
            self._fingerprints.append(Fingerprints.of(ids, hashes))
            self._ids.append(ids)
            self._rows.append(chunk.rows)
            self._files.append(chunk.file)
            if chunk.rows[-1] == open_row:
                self.open_rows.append(_open_row(chunk, ids[-1].as_py()))

    def _without_repeats(self, chunk: Chunk, repeating: pa.Array) -> Chunk:
        suspects = np.flatnonzero(np.asarray(pc.is_in(self.ids_of(chunk), value_set=repeating)))
        keep = np.ones(len(chunk.table), bool)
        rows = joined_rows(chunk.table.take(suspects).columns).to_pylist()
        for at, row in zip(suspects, rows, strict=True):
            digest = hashlib.sha256(row).digest()
            keep[at] = digest not in self._digests
            self._digests.add(digest)
        self.repeated_rows += int((~keep).sum())
        return chunk.filter(pa.array(keep))

    # What the pass found. `order` sorts the rows by key, and the other arrays are in that order.

    @cached_property
    def order(self) -> np.ndarray:
        return np.argsort(Fingerprints.joined(self._fingerprints).keys, kind="stable")

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints.joined(self._fingerprints).take(self.order)

    @cached_property
    def ids(self) -> pa.ChunkedArray:
        return pa.chunked_array(self._ids, pa.string()).take(self.order)

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *self._rows]).take(self.order)

    @cached_property
    def repeats(self) -> np.ndarray:
        """The indices of the rows that have the same id as the row after them."""
        keys = self.fingerprints.keys
        return np.flatnonzero(keys[1:] == keys[:-1])

    def check_unique(self) -> None:
        repeats = self.repeats
        if not len(repeats):
            return
        first_in_file = repeats[np.argsort(self.order[repeats + 1])[: limits.EXAMPLES]]
        chunks = np.repeat(np.arange(len(self._files)), [len(ids) for ids in self._ids])[self.order]
        examples: list[Example] = [
            {
                "award_id": clipped(self.ids[at].as_py()),
                "file": self._files[chunks[at]],
                "row": int(self.rows[at]),
                "again_in_file": self._files[chunks[at + 1]],
                "again_in_row": int(self.rows[at + 1]),
            }
            for at in first_in_file
        ]
        key, file, row, other_file, other_row = examples[0].values()
        where = f"rows {row:,} and {other_row:,} of {file}"
        if file != other_file:
            where = f"row {row:,} of {file} and row {other_row:,} of {other_file}"
        message = f"It has {counted(len(repeats), f'duplicate {self.key_name}')}: {key!r} occurs twice, in {where}."
        if not self.feed.manifest:
            message += " The two rows differ."
        self.faults.add(Fault("duplicate-award", message, {"rows": len(repeats)}, tuple(examples)))


def check_filled(chunk: Chunk, columns: tuple[str, ...], role: str, cause: str, faults: Faults) -> pa.Array:
    """Flag rows that are blank in all the columns, and values with spaces around them. Returns the blank rows."""
    blank = reduce(pc.and_, (is_blank(chunk.column(name)) for name in columns))
    faults.flag(chunk, columns[0], blank, f"blank-{cause}", f"the {role} is blank.")
    for name in columns:
        values = chunk.column(name)
        padded = pc.and_not(pc.not_equal(pc.utf8_trim_whitespace(values), values), blank)
        problem = f"the {role} has spaces around it, so it would not match itself."
        faults.flag(chunk, name, padded, f"padded-{cause}", problem)
    return blank


def _award_ids(chunk: Chunk, feed: Feed) -> pa.Array:
    parts = [chunk.column(name) for name in feed.key_columns]
    if len(parts) > 1:
        # Escaped, so that no two keys give one id.
        escaped = [pc.replace_substring_regex(part, r"[|\\]", r"\\\0") for part in parts]
        return pc.binary_join_element_wise(*escaped, "|", null_handling="replace")
    if feed.rekeying:
        return _rekeyed(parts[0], chunk.column(feed.rekeying.old_suffix), chunk.column(feed.rekeying.new_suffix))
    return parts[0]


def _rekeyed(keys: pa.Array, old_suffix: pa.Array, new_suffix: pa.Array) -> pa.Array:
    """Each key that ends in its row's old suffix, with the new one in its place."""
    stem = pc.replace_substring_regex(keys, "_[^_]*$", "")
    is_old = pc.equal(keys, pc.binary_join_element_wise(stem, old_suffix, "_"))
    return pc.coalesce(pc.if_else(is_old, pc.binary_join_element_wise(stem, new_suffix, "_"), None), keys)


def _open_row(chunk: Chunk, row_id: str) -> OpenRow:
    column = chunk.table.column_names[-1]
    lengths = pc.fill_null(pc.binary_length(chunk.table[column]), 0).to_numpy()
    above = lengths[:-1]
    is_short = len(above) >= 4 and above.min() == above.max() >= 8 and lengths[-1] < above[0]
    value = clipped(chunk.table[column][-1].as_py() or "")
    return OpenRow(row_id, f"{chunk.file}, row {chunk.rows[-1]:,}, column {column!r} is {value!r}", bool(is_short))


Checker = TypeVar("Checker", bound=RowChecker)


def read_rows(parts: Sequence[Table], new_checker: Callable[[], Checker], progress: Progress) -> Checker:
    """Only a file whose ids repeat is read twice: with no manifest, rows that are identical count once."""
    checker = new_checker()
    checker.read(parts, progress)
    if len(checker.repeats) and not checker.feed.manifest:
        repeating = pc.unique(checker.ids.take(checker.repeats))
        checker = new_checker()
        checker.read(parts, progress, repeating)
    return checker

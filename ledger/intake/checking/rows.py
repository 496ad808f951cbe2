"""A pass over a file's rows, with the checks that awards and transactions share: each row gets an id of its own."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import clipped, counted
from ledger.index.fingerprints import Fingerprints
from ledger.intake.checking.strays import Strays
from ledger.intake.reading.chunk import Chunk, is_blank, is_true
from ledger.intake.reading.faults import Faults
from ledger.intake.reading.table import Table
from ledger.model import limits
from ledger.model.events import Example, Fault, Faulty
from ledger.model.feeds.feed import Feed
from ledger.model.keys import are_unmatched, award_keys, has_placeholder, unmatched_id
from ledger.rules.lookups import OpenRow

Progress = Callable[[int, int], None]  # bytes read, of all

# A plan says what becomes of each row of a release: one of these, or an unmatched row's number among equals.
_OWN_KEY, _REPEAT = 0, -1


class RowChecker(ABC):
    """One pass. It gathers `faults`, and raises only those after which nothing more can be read."""

    key_name = "award key"

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.faults = Faults()
        self.rows_read = 0
        self.repeated_rows = 0
        self.unmatched_rows = 0
        self.open_rows: list[OpenRow] = []
        self.doubts: dict[str, str] = {}  # why a row may be no award, by its id
        self.needs_plan = False  # some rows were only fingerprinted, so another pass must follow
        self._strays = Strays(feed, self.faults)
        self._plan: np.ndarray | None = None  # for the rows still to come
        self._ids: list[pa.Array] = []  # each of these has an item for each chunk
        self._fingerprints: list[Fingerprints] = []
        self._is_keyless: list[np.ndarray] = []
        self._rows: list[np.ndarray] = []
        self._files: list[str] = []

    def keys_of(self, chunk: Chunk) -> pa.Array:
        return award_keys(chunk.column, self.feed)

    @abstractmethod
    def hashes_of(self, chunk: Chunk) -> pa.Array:
        """Equal for two rows of one key if neither would be an update of the other."""

    @abstractmethod
    def take(self, chunk: Chunk, ids: pa.Array, hashes: pa.Array) -> None:
        """Check and keep some rows, each of which has an id."""

    def read(self, parts: Sequence[Table], progress: Progress, plan: np.ndarray | None = None) -> None:
        self._plan = plan
        done, total = 0, sum(part.bytes for part in parts)
        try:
            for chunk in (chunk for part in parts for chunk in part.chunks()):
                done += chunk.bytes
                self.rows_read += len(chunk.table)
                self._read_chunk(chunk)
                progress(done, total)
        except Faulty as error:
            self.faults.add(error.fault)
            self.faults.check()
        finally:
            progress(total, total)

    def _read_chunk(self, chunk: Chunk) -> None:
        open_row = chunk.rows[-1] if chunk.is_open_ended and len(chunk.rows) else None
        if not self.feed.manifest:
            chunk = self._strays.without(chunk)
        chunk, ids, is_keyless = self._keyed(chunk)
        if not len(ids):
            return
        hashes = self.hashes_of(chunk)
        if self._plan is not None:
            chunk, ids, hashes = self._as_planned(self._plan, chunk, ids, hashes)
        elif not self.feed.manifest:
            self._is_keyless.append(is_keyless)
            self.needs_plan |= bool(is_keyless.any()) or len(pc.unique(ids)) < len(ids)
        if not len(ids):
            return
        if not self.needs_plan:
            self.take(chunk, ids, hashes)
        self._fingerprints.append(Fingerprints.of(ids, hashes))
        self._ids.append(ids)
        self._rows.append(chunk.rows)
        self._files.append(chunk.file)
        for at in np.flatnonzero(np.isin(chunk.rows, list(self._strays.doubts))):
            self.doubts[ids[at].as_py()] = self._strays.doubts[chunk.rows[at]]
        if chunk.rows[-1] == open_row:
            self.open_rows.append(_open_row(chunk, ids[-1].as_py()))

    def _keyed(self, chunk: Chunk) -> tuple[Chunk, pa.Array, np.ndarray]:
        """The rows that can have an id, their keys, and which of those are blank or placeholders."""
        keys, column = self.keys_of(chunk), self.feed.key_columns[0]
        problem = f"the {self.key_name} ends as the ledger's own ids of unmatched rows do."
        self.faults.flag(chunk, column, are_unmatched(keys), "reserved-award-id", problem)
        blank, placeholder = pc.equal(keys, ""), has_placeholder(chunk.column, self.feed)
        is_keyless = is_true(pc.or_(blank, placeholder))
        if self.feed.keeps_unmatched or not is_keyless.any():
            return chunk, keys, is_keyless
        self.faults.flag(chunk, column, blank, "blank-award-id", f"the {self.key_name} is blank.")
        self.faults.flag(chunk, column, placeholder, "blank-award-id", f"the {self.key_name} is a placeholder.")
        has_key = pa.array(~is_keyless)
        return chunk.filter(has_key), keys.filter(has_key), is_keyless[~is_keyless]

    def plan(self) -> np.ndarray:
        """After a first pass. It takes only the fingerprints, so no row is held beyond its chunk."""
        found = Fingerprints.joined(self._fingerprints)
        order = np.lexsort((found.states, found.keys))  # stable, so equal rows stay in the file's order
        keys, states, at = found.keys[order], found.states[order], np.arange(len(order))
        starts_key = np.append(True, keys[1:] != keys[:-1])
        starts_content = starts_key | np.append(True, states[1:] != states[:-1])
        number = 1 + at - np.maximum.accumulate(np.where(starts_content, at, 0))
        key_number = np.cumsum(starts_key) - 1
        is_disputed = np.bincount(key_number, starts_content)[key_number] > 1  # the rows of its key differ
        plan = np.where(number > 1, _REPEAT, is_disputed)
        if self.feed.keeps_unmatched:
            plan = np.where(np.concatenate(self._is_keyless)[order], number, plan)
        else:
            plan[is_disputed] = _OWN_KEY  # all stay, for `check_unique` to count
        in_file_order: np.ndarray = plan[np.argsort(order)]
        return in_file_order

    def _as_planned(
        self, plan: np.ndarray, chunk: Chunk, keys: pa.Array, hashes: pa.Array
    ) -> tuple[Chunk, pa.Array, pa.Array]:
        """The rows without their repeats, with their ids and hashes."""
        numbers, self._plan = plan[: len(keys)], plan[len(keys) :]
        is_unmatched, is_kept = pa.array(numbers > 0), pa.array(numbers != _REPEAT)
        facts = (values.filter(is_unmatched).to_pylist() for values in (keys, hashes, pa.array(numbers)))
        ids = pc.replace_with_mask(keys, is_unmatched, pa.array(map(unmatched_id, *facts), pa.string()))
        self.unmatched_rows += is_unmatched.true_count
        self.repeated_rows += is_kept.false_count
        return chunk.filter(is_kept), ids.filter(is_kept), hashes.filter(is_kept)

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
    def has_repeated_ids(self) -> bool:
        keys = self.fingerprints.keys
        return bool((keys[1:] == keys[:-1]).any())

    def check_unique(self) -> None:
        if not self.has_repeated_ids:
            return
        _, starts, counts = np.unique(self.fingerprints.keys, return_index=True, return_counts=True)
        starts, counts = starts[counts > 1], counts[counts > 1]
        shown = np.lexsort((self.order[starts + 1], -counts))[: limits.EXAMPLES]  # the commonest, then the first
        chunks = np.repeat(np.arange(len(self._files)), [len(ids) for ids in self._ids])[self.order]
        examples: list[Example] = [
            {
                "award_id": clipped(self.ids[at].as_py()),
                "file": self._files[chunks[at]],
                "row": int(self.rows[at]),
                "again_in_file": self._files[chunks[at + 1]],
                "again_in_row": int(self.rows[at + 1]),
            }
            for at in starts[shown]
        ]
        key, file, row, other_file, other_row = examples[0].values()
        where = f"rows {row:,} and {other_row:,} of {file}"
        if file != other_file:
            where = f"row {row:,} of {file} and row {other_row:,} of {other_file}"
        times = "twice," if counts.max() == 2 else f"{counts.max():,} times, first"
        message = (
            f"It has {counted(len(starts), f'repeated {self.key_name}')}, in {counts.sum():,} rows"
            f"{'' if self.feed.manifest else ' that differ'}: {key!r} occurs {times} in {where}."
        )
        extent = {"keys": len(starts), "rows": int(counts.sum())}
        self.faults.add(Fault("duplicate-award", message, extent, tuple(examples)))


def check_filled(chunk: Chunk, column: str, role: str, cause: str, faults: Faults) -> None:
    """Flag values that are blank, or have spaces around them."""
    values = chunk.column(column)
    blank = is_blank(values)
    faults.flag(chunk, column, blank, f"blank-{cause}", f"the {role} is blank.")
    padded = pc.and_not(pc.not_equal(pc.utf8_trim_whitespace(values), values), blank)
    problem = f"the {role} has spaces around it, so it would not match itself."
    faults.flag(chunk, column, padded, f"padded-{cause}", problem)


def _open_row(chunk: Chunk, row_id: str) -> OpenRow:
    column = chunk.table.column_names[-1]
    shapes = pc.replace_substring_regex(pc.fill_null(chunk.table[column], ""), "[0-9]", "0")
    last, above = shapes[-1].as_py(), pc.unique(shapes[:-1])
    usual = above[0].as_py() if len(above) == 1 and len(shapes) > 4 else ""
    is_whole_number = re.fullmatch(r"\D*0+", usual)  # which may have any length
    is_short = len(usual) >= 8 and not is_whole_number and usual.startswith(last) and usual != last
    value = clipped(chunk.table[column][-1].as_py() or "")
    return OpenRow(row_id, f"{chunk.file}, row {chunk.rows[-1]:,}, column {column!r} is {value!r}", is_short)


Checker = TypeVar("Checker", bound=RowChecker)


def read_rows(parts: Sequence[Table], new_checker: Callable[[], Checker], progress: Progress) -> Checker:
    """Only a file with repeated or missing keys is read twice. A manifest vouches for its keys, so it has no plan."""
    checker = new_checker()
    checker.read(parts, progress)
    if checker.needs_plan or (checker.has_repeated_ids and not checker.feed.manifest):
        plan = checker.plan()
        checker = new_checker()
        checker.read(parts, progress, plan)
    return checker

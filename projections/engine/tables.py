"""Derived tables: which parts hold the rows of some releases, and which are missing. Nothing here builds one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from ledger.model.events import Release
from ledger.storage.derived import DerivedFiles
from ledger.storage.store import sha256
from projections.engine.parts import Part, Prefixes, batches_in, batches_of, joined, part_named
from projections.scanning import sql


class Slice(NamedTuple):
    """The rows of some releases, in a part that may have others too."""

    releases: range
    part: Part
    path: Path


@dataclass
class Table(ABC):
    """One derived table, of one history."""

    name: str
    definition: object  # all that decides its rows, besides the releases
    columns: str  # SQL with the table's columns
    history: Sequence[Release]
    prefixes: Prefixes
    files: DerivedFiles

    def __post_init__(self) -> None:
        self.signature = sha256(repr((self.definition, self.columns)).encode())[:16]

    @abstractmethod
    def missing(self, releases: range) -> list[range]:
        """What must be built, in this order, before `select` can give these releases' rows."""

    def fragmented(self, releases: range) -> list[range]:
        """The whole batches among some releases that are in several parts, and should be in one."""
        return []

    def select(self, releases: range) -> str:
        return _union(self.history, self.slices(releases)) if releases else self.empty

    def compacted(self, releases: range) -> str:
        """SQL for the one part that can take the place of these releases' slices."""
        return f"FROM {self.select(releases)}"

    def slices(self, releases: range) -> list[Slice]:
        """What there is of some releases' rows."""
        found = self.exactly(releases)
        return [found] if found else []

    def complete_parts(self) -> list[Part]:
        """The parts that it has once all is built and merged."""
        return [self.part(batch) for batch in batches_of(self.history)]

    def part(self, releases: range) -> Part:
        """The part that building these releases gives."""
        return Part(self.name, self.signature, releases, self.prefixes.digests[releases.stop])

    def exactly(self, releases: range) -> Slice | None:
        part = self.part(releases)
        path = self.files.open(part.stem)
        return Slice(part.releases, part, path) if path else None

    def add(self, releases: range, write: Callable[[Path], None]) -> Path:
        return self.files.add(self.part(releases).stem, write)

    @property
    def empty(self) -> str:
        """It holds the signature, so that the signature of a table that reads this one depends on it."""
        return f"(FROM ({self.columns}) LIMIT 0 /* {self.signature} */)"

    def _furthest(self, covered_until: Callable[[Part], int], goal: int) -> tuple[Part, Path] | None:
        """The undamaged part that covers most. The ledger is listed only if no part in the cache reaches the goal.

        `covered_until` gives the first release that a part lacks, or 0 if the part is of no use.
        """
        while True:
            part = max(self._own(self.files.cached), key=covered_until, default=None)
            if part is None or covered_until(part) < goal:
                part = max(self._own([*self.files.cached, *self.files.stored]), key=covered_until, default=None)
            if part is None or not covered_until(part):
                return None
            if path := self.files.open(part.stem):
                return part, path

    def _own(self, stems: Iterable[str]) -> list[Part]:
        start = f"{self.name}-{self.signature}-"
        return [part for stem in stems if stem.startswith(start) and (part := part_named(stem))]


class AppendedTable(Table):
    """Each release adds rows, which have its `edition`. So a part of another history serves as far as the two agree."""

    def missing(self, releases: range) -> list[range]:
        """A batch at a time, which bounds the memory."""
        return [each for batch in batches_in(self.history, releases) for each in self._unbuilt(batch)]

    def fragmented(self, releases: range) -> list[range]:
        whole = [batch for batch in batches_of(self.history[: releases.stop]) if batch.start >= releases.start]
        return [batch for batch in whole if len(self.slices(batch)) > 1]

    def slices(self, releases: range) -> list[Slice]:
        return [
            each
            for batch in batches_in(self.history, releases)
            for each in self._walk(batch)
            if isinstance(each, Slice)
        ]

    def _unbuilt(self, releases: range) -> list[range]:
        return [each for each in self._walk(releases) if isinstance(each, range)]

    def _walk(self, releases: range) -> Iterator[Slice | range]:
        """Some releases from end to end, as the slices that there are and the unbuilt ranges between them."""
        while releases:
            covered_until = partial(self._covered_until, releases=releases)
            if found := self._furthest(covered_until, releases.stop):
                part, path = found
                stop = covered_until(part)
                yield Slice(range(releases.start, stop), part, path)
            else:
                stop = self._end_of_unbuilt(releases)
                yield range(releases.start, stop)
            releases = range(stop, releases.stop)

    def _covered_until(self, part: Part, releases: range) -> int:
        """The first of these releases that a part lacks. 0 if it lacks the first."""
        if releases.start not in part.releases:
            return 0
        stop = min(self.prefixes.shared_with(part.prefix), part.releases.stop, releases.stop)
        return stop if stop > releases.start else 0

    def _end_of_unbuilt(self, releases: range) -> int:
        """Where the first useful part begins among releases that start with none, or else their end."""
        parts = self._own([*self.files.cached, *self.files.stored])
        later = [part for part in parts if part.releases.start in releases[1:]]
        useful = [part for part in later if self._covered_until(part, range(part.releases.start, releases.stop))]
        return min((part.releases.start for part in useful), default=releases.stop)


class DifferencesTable(AppendedTable):
    def missing(self, releases: range) -> list[range]:
        """All at once, since each build reads every old segment."""
        return self._unbuilt(releases)


class LinksTable(AppendedTable):
    def missing(self, releases: range) -> list[range]:
        """With any small batches that follow, since each fold reads the last observation of every award."""
        if not super().missing(releases):
            return []
        to_the_end = joined(self.history, super().missing(range(releases.start, len(self.history))))
        return [each for each in to_the_end if each.start < releases.stop]


class LastSeenTable(AppendedTable):
    """Each part has the last observations within its own releases, so a later part overrules an earlier one."""

    def compacted(self, releases: range) -> str:
        rows = self.select(releases)
        return f"FROM {rows} WHERE _position IN (SELECT max(_position) FROM {rows} GROUP BY award_id)"

    def _covered_until(self, part: Part, releases: range) -> int:
        """A part cannot be sliced, since a row that it overruled is gone. So it serves whole or not at all."""
        is_inside = part.releases.start == releases.start and part.releases.stop <= releases.stop
        return part.releases.stop if is_inside and self.prefixes.include(part) else 0


class MergedTable(Table):
    """Each release changes the rows, so a part has them all, as of its last release.

    One is kept for the end of each batch, to go on from after a revision.
    """

    def missing(self, releases: range) -> list[range]:
        def covered_until(part: Part) -> int:
            return part.releases.stop if part.releases.stop <= releases.stop and self.prefixes.include(part) else 0

        found = self._furthest(covered_until, releases.stop) if releases else None
        start = found[0].releases.stop if found else 0
        stops = [batch.stop for batch in batches_of(self.history[: releases.stop]) if batch.stop > start]
        return [range(*ends) for ends in pairwise([start, *stops])]

    def part(self, releases: range) -> Part:
        return super().part(range(releases.stop))


class WholeTable(Table):
    """Built from the whole history at once, so no part of another history is of use."""

    def missing(self, releases: range) -> list[range]:
        return [] if self.exactly(releases) else [releases]

    def select(self, releases: range) -> str:
        return _union(self.history, self.slices(releases))

    def complete_parts(self) -> list[Part]:
        return []


def _union(history: Sequence[Release], slices: Sequence[Slice]) -> str:
    """In order, with one reader for each stretch of whole parts."""
    selects = []
    for is_whole, stretch in groupby(slices, lambda each: each.releases == each.part.releases):
        if is_whole:
            selects.append(f"FROM {sql.parquet(each.path for each in stretch)}")
            continue
        for releases, _, path in stretch:
            first, last = (sql.literal(history[number].edition) for number in (releases[0], releases[-1]))
            selects.append(f"FROM {sql.parquet([path])} WHERE edition BETWEEN {first} AND {last}")
    return f"({' UNION ALL '.join(selects)})"

"""A series: derived rows that grow with the history, kept in parts.

Asking for some releases' rows finds the parts that there are, and makes those that there are not. So a first build, a
daily step and the way on from a revision are one path.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ledger.storage.store import sha256
from projections.engine import sql
from projections.engine.parts import Part, Shelf
from projections.engine.positions import overlap, runs_of
from projections.engine.scan import Scan


class Piece(NamedTuple):
    """The rows of some releases, in a part that may have others too."""

    run: range
    part: Part
    path: Path


class Series(ABC):
    """`blank` is SQL for its columns and no rows, and `recipe` is all else that decides its rows."""

    def __init__(self, scan: Scan, shelf: Shelf, name: str, blank: str, recipe: object) -> None:
        self.scan = scan
        self.shelf = shelf
        self.name = name
        self.seed = sha256(repr((blank, recipe)).encode())[:16]
        # With the seed in it, so that whatever is built on this series has a seed that depends on ours.
        self._blank = f"(FROM ({blank}) LIMIT 0 /* {self.seed} */)"

    def rows(self, run: range) -> str:
        """SQL for the rows of some releases."""
        return self._rows(run) if run else self._blank

    @abstractmethod
    def resting_runs(self) -> list[range]:
        """The runs of the parts that hold the whole history, once all merges are done."""

    @abstractmethod
    def part(self, run: range) -> Piece:
        """The part of exactly one of those runs."""

    def keep(self, run: range, select: str) -> Piece:
        return self.keep_file(run, partial(sql.write_parquet, self.scan.connection, select))

    def keep_file(self, run: range, write: Callable[[Path], None]) -> Piece:
        unsealed = Part(self.name, self.seed, run, self.shelf.positions[run.stop])
        return Piece(run, *self.shelf.stock.add(unsealed, write))

    def exactly(self, run: range) -> Piece | None:
        def gets_to(part: Part) -> int:
            return run.stop if part.run == run and self.shelf.reach(part) == run.stop else 0

        found = self._find(gets_to, run.stop)
        return found and Piece(run, *found)

    @abstractmethod
    def _rows(self, run: range) -> str: ...

    def _find(self, gets_to: Callable[[Part], int], goal: int) -> tuple[Part, Path] | None:
        """The sound part that gets furthest, from the cache if one there will do. `gets_to` is 0 for a useless one."""
        stock = self.shelf.stock
        while True:
            part = max(self._own(stock.cached), key=gets_to, default=None)
            if part is None or gets_to(part) < goal:
                part = max(self._own([*stock.cached, *stock.stored]), key=gets_to, default=None)
            if part is None or not gets_to(part):
                return None
            if path := stock.open(part):
                return part, path

    def _own(self, parts: Iterable[Part]) -> list[Part]:
        return [part for part in parts if (part.name, part.seed) == (self.name, self.seed)]

    def _runs_through(self, stop: int) -> list[range]:
        return runs_of(self.scan.history.releases[:stop])


class Appended(Series):
    """Each release adds rows, which have its `edition`. `make` must keep the rows of the run that it is given."""

    def __init__(
        self, scan: Scan, shelf: Shelf, name: str, blank: str, recipe: object, make: Callable[[range], None]
    ) -> None:
        super().__init__(scan, shelf, name, blank, recipe)
        self._make = make

    def resting_runs(self) -> list[range]:
        return runs_of(self.scan.history.releases)

    def part(self, run: range) -> Piece:
        rows = self._rows(run)
        return self.exactly(run) or self.keep(run, self._merged(rows))

    def pieces(self, run: range) -> list[Piece]:
        """What there is of a run, without making anything."""
        return [each for each in self._walk(run) if isinstance(each, Piece)]

    def _rows(self, run: range) -> str:
        resting = self._runs_through(run.stop)
        wanted = [part_of for each in resting if (part_of := overlap(each, run))]
        self._fill(wanted)
        for each in wanted:
            if each in resting and len(pieces := self.pieces(each)) > 1:
                self.keep(each, self._merged(self._union(pieces)))
        return self._union([piece for each in wanted for piece in self.pieces(each)])

    def _fill(self, runs: list[range]) -> None:
        """A run at a time, which bounds the memory."""
        for done, run in enumerate(runs):
            for missing in self._missing(run):
                self.scan.ledger.observer.progress(f"Building {self.name.strip('_')}", done, len(runs))
                self._make(missing)
        self.scan.ledger.observer.progress(f"Building {self.name.strip('_')}", len(runs), len(runs))

    def _merged(self, rows: str) -> str:
        return f"FROM {rows}"

    def _gets_to(self, part: Part, run: range) -> int:
        """How far into a run a part has its rows, from the run's start. 0 if it has none."""
        reach = self.shelf.reach(part)
        return min(reach, run.stop) if part.run.start <= run.start < reach else 0

    def _missing(self, run: range) -> list[range]:
        return [each for each in self._walk(run) if isinstance(each, range)]

    def _walk(self, run: range) -> Iterator[Piece | range]:
        """A run from end to end, as the pieces that there are and the releases between them."""
        while run:
            gets_to = partial(self._gets_to, run=run)
            if found := self._find(gets_to, run.stop):
                stop = gets_to(found[0])
                yield Piece(range(run.start, stop), *found)
            else:
                known = self._own([*self.shelf.stock.cached, *self.shelf.stock.stored])
                later = (part for part in known if part.run.start in run[1:])
                starts = (part.run.start for part in later if self._gets_to(part, range(part.run.start, run.stop)))
                stop = min(starts, default=run.stop)
                yield range(run.start, stop)
            run = range(stop, run.stop)

    def _union(self, pieces: list[Piece]) -> str:
        """In order, with one reader for each stretch of whole parts."""
        selects = []
        for is_whole, stretch in groupby(pieces, lambda piece: piece.run == piece.part.run):
            if is_whole:
                selects.append(f"FROM {sql.parquet(piece.path for piece in stretch)}")
            else:
                selects += map(self._cut, stretch)
        return f"({' UNION ALL '.join(selects)})"

    def _cut(self, piece: Piece) -> str:
        first, last = (sql.literal(self.scan.history.releases[piece.run[end]].edition) for end in (0, -1))
        return f"FROM {sql.parquet([piece.path])} WHERE edition BETWEEN {first} AND {last}"


class Folded(Series):
    """Each release changes the rows. `advance` gives SQL for them after a run, from SQL for them before it.

    A part holds them all, as they stood at its end. One is kept for each run, to go on from after a revision.
    """

    def __init__(
        self, scan: Scan, shelf: Shelf, name: str, blank: str, recipe: object, advance: Callable[[str, range], str]
    ) -> None:
        super().__init__(scan, shelf, name, blank, recipe)
        self._advance = advance

    def resting_runs(self) -> list[range]:
        return [range(run.stop) for run in runs_of(self.scan.history.releases)]

    def part(self, run: range) -> Piece:
        def gets_to(part: Part) -> int:
            return part.run.stop if self.shelf.reach(part) == part.run.stop <= run.stop else 0

        while not (piece := self.exactly(run)):
            found = self._find(gets_to, run.stop)
            reached, rows = (found[0].run.stop, sql.parquet([found[1]])) if found else (0, self._blank)
            stop = next(each.stop for each in self._runs_through(run.stop) if each.stop > reached)
            self.keep(range(stop), self._advance(rows, range(reached, stop)))
        return piece

    def _rows(self, run: range) -> str:
        return sql.parquet([self.part(run).path])


class Whole(Series):
    """Made from the whole history at once, so nothing of an earlier one is of use."""

    def __init__(self, scan: Scan, shelf: Shelf, name: str, recipe: object, write: Callable[[Path], None]) -> None:
        super().__init__(scan, shelf, name, "", recipe)
        self._write = write

    def rows(self, run: range) -> str:
        return self._rows(run)

    def resting_runs(self) -> list[range]:
        return []

    def part(self, run: range) -> Piece:
        return self.exactly(run) or self.keep_file(run, self._write)

    def _rows(self, run: range) -> str:
        return sql.parquet([self.part(run).path])

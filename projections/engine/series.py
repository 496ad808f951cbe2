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


class Piece(NamedTuple):
    """The rows of some releases, in a part that may have others too."""

    run: range
    part: Part
    path: Path


class _Found(NamedTuple):
    part: Part
    path: Path


class Series(ABC):
    """`recipe` is all that decides its rows, besides the releases."""

    def __init__(self, shelf: Shelf, name: str, recipe: object) -> None:
        self.shelf = shelf
        self.scan = shelf.scan
        self.name = name
        self.seed = sha256(repr(recipe).encode())[:16]

    @abstractmethod
    def rows(self, run: range) -> str:
        """SQL for the rows of some releases. What is missing of them is made first."""

    @abstractmethod
    def resting_runs(self) -> list[range]:
        """The runs of the parts that hold the whole history, once all merges are done."""

    @abstractmethod
    def part(self, run: range) -> Piece:
        """The part of exactly one of those runs."""

    def pieces(self, run: range) -> list[Piece]:
        """What there is of a run. Nothing is made."""
        piece = self.exactly(run)
        return [piece] if piece else []

    def keep(self, run: range, select: str) -> Piece:
        return self.keep_file(run, partial(sql.write_parquet, self.scan.connection, select))

    def keep_file(self, run: range, write: Callable[[Path], None]) -> Piece:
        unsealed = Part(self.name, self.seed, run, self.shelf.positions[run.stop])
        return Piece(run, *self.shelf.stock.add(unsealed, write))

    def exactly(self, run: range) -> Piece | None:
        """The part of this very run, if there is one. Nothing is made."""

        def gets_to(part: Part) -> int:
            return run.stop if part.run == run and self.shelf.has_position_of(part) else 0

        found = self._find(gets_to, run.stop)
        return Piece(run, found.part, found.path) if found else None

    def _find(self, gets_to: Callable[[Part], int], goal: int) -> _Found | None:
        """The undamaged part that gets furthest. The ledger is listed only if no part in the cache gets to the goal.

        `gets_to` gives the number of the release before which a part stops being of use, or 0 if it is of none.
        """
        stock = self.shelf.stock
        while True:
            part = max(self._own(stock.cached), key=gets_to, default=None)
            if part is None or gets_to(part) < goal:
                part = max(self._own(stock.cached + stock.stored), key=gets_to, default=None)
            if part is None or not gets_to(part):
                return None
            if path := stock.open(part):
                return _Found(part, path)

    def _no_rows(self, blank: str) -> str:
        """The seed is in this SQL, so that whatever is built on this series has a seed that depends on ours."""
        return f"(FROM ({blank}) LIMIT 0 /* {self.seed} */)"

    def _own(self, parts: Iterable[Part]) -> list[Part]:
        return [part for part in parts if (part.name, part.seed) == (self.name, self.seed)]

    def _runs_through(self, stop: int) -> list[range]:
        return runs_of(self.scan.history.releases[:stop])


class Appended(Series):
    """Each release adds rows, which have its `edition`.

    `blank` is SQL with the series' columns. `make` must work out the rows of a run, and `keep` them.
    """

    def __init__(self, shelf: Shelf, name: str, blank: str, recipe: object, make: Callable[[range], None]) -> None:
        super().__init__(shelf, name, (blank, recipe))
        self._blank = self._no_rows(blank)
        self._make = make

    def rows(self, run: range) -> str:
        if not run:
            return self._blank
        resting = self._runs_through(run.stop)
        wanted = [overlap(each, run) for each in resting if overlap(each, run)]
        self._fill(wanted)
        for each in wanted:
            if each in resting:
                self._merge(each)
        return self._union([piece for each in wanted for piece in self.pieces(each)])

    def resting_runs(self) -> list[range]:
        return runs_of(self.scan.history.releases)

    def part(self, run: range) -> Piece:
        rows = self.rows(run)
        return self.exactly(run) or self.keep(run, self._merged(rows))

    def pieces(self, run: range) -> list[Piece]:
        return [each for each in self._walk(run) if isinstance(each, Piece)]

    def _fill(self, runs: list[range]) -> None:
        """Make what is missing, a run at a time, which bounds the memory."""
        observer, task = self.scan.ledger.observer, f"Building {self.name.strip('_')}"
        for done, run in enumerate(runs):
            for missing in self._missing(run):
                observer.progress(task, done, len(runs))
                self._make(missing)
        observer.progress(task, len(runs), len(runs))

    def _merge(self, run: range) -> None:
        pieces = self.pieces(run)
        if len(pieces) > 1:
            self.keep(run, self._merged(self._union(pieces)))

    def _merged(self, rows: str) -> str:
        """SQL for the rows of one part, from those of the pieces that it replaces."""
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
                stop = gets_to(found.part)
                yield Piece(range(run.start, stop), found.part, found.path)
            else:
                stop = self._next_start(run)
                yield range(run.start, stop)
            run = range(stop, run.stop)

    def _next_start(self, run: range) -> int:
        """Where the first useful part begins within a run that starts with none, or else the run's end."""
        parts = self._own(self.shelf.stock.cached + self.shelf.stock.stored)
        later = [part for part in parts if part.run.start in run[1:]]
        starts = [part.run.start for part in later if self._gets_to(part, range(part.run.start, run.stop))]
        return min(starts, default=run.stop)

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
        releases = self.scan.history.releases
        first, last = releases[piece.run[0]].edition, releases[piece.run[-1]].edition
        return f"FROM {sql.parquet([piece.path])} WHERE edition BETWEEN {sql.literal(first)} AND {sql.literal(last)}"


class Folded(Series):
    """Each release changes the rows. `advance` gives SQL for them after a run, from SQL for them before it.

    A part holds them all, as they stood at its end. One is kept for each run, to go on from after a revision.
    """

    def __init__(
        self, shelf: Shelf, name: str, blank: str, recipe: object, advance: Callable[[str, range], str]
    ) -> None:
        super().__init__(shelf, name, (blank, recipe))
        self._blank = self._no_rows(blank)
        self._advance = advance

    def rows(self, run: range) -> str:
        return sql.parquet([self.part(run).path]) if run else self._blank

    def resting_runs(self) -> list[range]:
        return [range(run.stop) for run in runs_of(self.scan.history.releases)]

    def part(self, run: range) -> Piece:
        while not (piece := self.exactly(run)):
            self._advance_towards(run.stop)
        return piece

    def _advance_towards(self, goal: int) -> None:
        """Go on from the furthest part that there is, to the end of the next run."""

        def gets_to(part: Part) -> int:
            return part.run.stop if part.run.stop <= goal and self.shelf.has_position_of(part) else 0

        found = self._find(gets_to, goal)
        start = found.part.run.stop if found else 0
        rows = sql.parquet([found.path]) if found else self._blank
        stop = next(run.stop for run in self._runs_through(goal) if run.stop > start)
        self.keep(range(stop), self._advance(rows, range(start, stop)))


class Whole(Series):
    """Made from the whole history at once, so nothing of an earlier one is of use."""

    def __init__(self, shelf: Shelf, name: str, recipe: object, write: Callable[[Path], None]) -> None:
        super().__init__(shelf, name, recipe)
        self._write = write

    def rows(self, run: range) -> str:
        return sql.parquet([self.part(run).path])

    def resting_runs(self) -> list[range]:
        return []

    def part(self, run: range) -> Piece:
        return self.exactly(run) or self.keep_file(run, self._write)

"""Parts in the ledger, from which a new machine or a reader with no cache starts."""

from contextlib import suppress

from ledger.errors import LedgerError, Refused, Unavailable
from ledger.storage.store import sha256
from projections.engine import sql
from projections.engine.parts import Part, stored_parts
from projections.engine.series import Piece, Series
from projections.projecting import Projecting

# The series that need no earlier wide row. Those that spare a reader the most work for their size come first.
NARROW = (
    "running_totals",
    "releases",
    "suppliers",
    "_awards_held",
    "_sightings",
    "supplier_history",
    "_links",
    "_heads",
    "_names",
)
_LEAST_ROOM = 2**20  # in a small ledger, a file's own overhead outweighs its rows


def store_parts(projecting: Projecting, complete: bool) -> None:
    """Store the head's parts and prune all others. With `complete`, the narrow series are first brought up to date.

    Parts only save time, so a failure is no error.
    """
    ledger = projecting.scan.ledger
    if not (ledger.store.is_lasting and _is_head(projecting)):
        return
    narrow = [name for name in NARROW if complete or name in projecting.opened]
    others = [name for name in projecting.opened if name not in NARROW]
    with suppress(Refused, Unavailable):
        sharer = _Sharer(projecting)
        for name in narrow:
            sharer.offer(projecting.series(name), may_build=complete)
        for name in others:
            sharer.offer(projecting.series(name), may_build=False)
        if _is_head(projecting):  # or we would prune what a later publisher has just stored
            sharer.prune()


def _is_head(projecting: Projecting) -> bool:
    return projecting.scan.ledger.history().digest == projecting.scan.history.digest


class _Sharer:
    """Fills the ledger's room for parts, which is half the size of its segments, in the order of the offers."""

    def __init__(self, projecting: Projecting) -> None:
        self._shelf = projecting.shelf
        self._store = projecting.scan.ledger.store
        self._stored = stored_parts(projecting.scan.ledger)
        self._room = max(sum(segment.bytes for segment in projecting.scan.history.segments) // 2, _LEAST_ROOM)
        self._kept: set[Part] = set()
        self._offered: set[str] = set()  # the names of the series that had a part to offer

    def offer(self, series: Series, *, may_build: bool) -> None:
        for run in series.resting_runs():
            if part := self._stored_part(series, run):
                self._offered.add(series.name)
                self._keep_if_room(part, self._stored[part])
                continue
            try:
                with sql.failing(f"Building {series.name}"):
                    pieces = self._pieces(series, run, may_build)
            except LedgerError:  # whoever reads this view will hear why, and the other series are still of use
                return
            for piece in pieces:
                self._offered.add(series.name)
                self._store_if_room(piece)

    def prune(self) -> None:
        """Delete the parts that were not kept. Those of other series stay if they are of this history, and fit."""
        for part, size in self._stored.items():
            if part.name not in self._offered and self._shelf.has_position_of(part):
                self._keep_if_room(part, size)
            if part not in self._kept:
                self._store.delete(part.key)

    def _stored_part(self, series: Series, run: range) -> Part | None:
        """The part of a run that the ledger has already, and that therefore need not be fetched."""
        for part in self._stored:
            if (part.name, part.seed, part.run) == (series.name, series.seed, run) and self._is_trusted(part):
                return part
        return None

    def _pieces(self, series: Series, run: range, may_build: bool) -> list[Piece]:
        """One piece for the whole run, if it may be built or takes only a merge. Otherwise, those that there are."""
        pieces = series.pieces(run)
        if may_build or sum(len(piece.run) for piece in pieces) == len(run):
            return [series.part(run)]
        return [piece for piece in pieces if self._shelf.has_position_of(piece.part)]

    def _store_if_room(self, piece: Piece) -> None:
        self._keep_if_room(piece.part, piece.path.stat().st_size)
        if piece.part in self._kept and not self._is_trusted(piece.part):
            data = piece.path.read_bytes()
            self._store.overwrite(piece.part.key, data, sha256(data))

    def _keep_if_room(self, part: Part, size: int) -> None:
        if part not in self._kept and size <= self._room:
            self._room -= size
            self._kept.add(part)

    def _is_trusted(self, part: Part) -> bool:
        """Whether it is stored and not known to be damaged. A rebuild trusts none."""
        stock = self._shelf.stock
        is_doubted = stock.is_afresh or part in stock.damaged
        return part in self._stored and self._shelf.has_position_of(part) and not is_doubted

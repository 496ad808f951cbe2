"""Parts in the ledger, from which a new machine or a reader with no cache starts."""

from contextlib import suppress

from ledger.errors import LedgerError, Refused, Unavailable
from ledger.storage.store import sha256
from projections.engine import sql
from projections.engine.parts import Part, stored_parts
from projections.engine.series import Appended, Piece, Series
from projections.projecting import Projecting

# What never needs an earlier wide row, with those first that spare a reader the most for their size.
NARROW = (
    *("running_totals", "releases", "suppliers", "_awards_held", "_sightings", "supplier_history"),
    *("_links", "_heads"),
)
_LEAST_ROOM = 2**20  # in a small ledger, a file's own overhead outweighs its rows


def store_parts(projecting: Projecting, complete: bool) -> None:
    """Only the head's parts are stored, and all others are pruned. They only save time, so a failure is no error."""
    ledger = projecting.scan.ledger
    if not (ledger.store.is_lasting and _is_head(projecting)):
        return
    for name in NARROW if complete else ():
        projecting.series(name)
    order = sorted(projecting.opened, key=lambda name: NARROW.index(name) if name in NARROW else len(NARROW))
    with suppress(Refused, Unavailable):
        sharer = _Sharer(projecting)
        for name in order:
            sharer.offer(projecting.opened[name], complete and name in NARROW)
        if _is_head(projecting):  # or we would prune what a later publisher has just stored
            sharer.prune()


def _is_head(projecting: Projecting) -> bool:
    return projecting.scan.ledger.history().digest == projecting.scan.history.digest


class _Sharer:
    def __init__(self, projecting: Projecting) -> None:
        self._shelf = projecting.shelf
        self._store = projecting.scan.ledger.store
        self._stored = stored_parts(projecting.scan.ledger)
        self._room = max(sum(segment.bytes for segment in projecting.scan.history.segments) // 2, _LEAST_ROOM)
        self._kept: set[Part] = set()
        self._offered: set[str] = set()

    def offer(self, series: Series, may_build: bool) -> None:
        for run in series.resting_runs():
            if part := self._standing(series, run):
                self._take(part, self._stored[part])
                continue
            try:
                with sql.failing(f"Building {series.name}"):
                    pieces = self._pieces(series, run, may_build)
            except LedgerError:  # whoever reads this view will hear why, and the other series are still of use
                return
            for piece in pieces:
                self._offered.add(series.name)
                if self._take(piece.part, piece.path.stat().st_size) and not self._is_trusted(piece.part):
                    data = piece.path.read_bytes()
                    self._store.overwrite(piece.part.key, data, sha256(data))

    def prune(self) -> None:
        """Parts of a series that was not offered stay while they are of this history, and there is room."""
        for part, size in self._stored.items():
            is_others = part.name not in self._offered and self._shelf.has_position_of(part)
            if part not in self._kept and not (is_others and self._take(part, size)):
                self._store.delete(part.key)

    def _standing(self, series: Series, run: range) -> Part | None:
        """The stored part of a run, which need not be fetched."""
        for part in self._stored:
            if (part.name, part.seed, part.run) == (series.name, series.seed, run) and self._is_trusted(part):
                self._offered.add(series.name)
                return part
        return None

    def _pieces(self, series: Series, run: range, may_build: bool) -> list[Piece]:
        """One for the whole run, if that takes no more than a merge."""
        pieces = series.pieces(run) if isinstance(series, Appended) else [*filter(None, [series.exactly(run)])]
        if may_build or sum(len(piece.run) for piece in pieces) == len(run):
            return [series.part(run)]
        return [piece for piece in pieces if self._shelf.has_position_of(piece.part)]

    def _take(self, part: Part, size: int) -> bool:
        if part not in self._kept and size <= self._room:
            self._room -= size
            self._kept.add(part)
        return part in self._kept

    def _is_trusted(self, part: Part) -> bool:
        """Whether it is stored and not known to be damaged. A rebuild trusts none."""
        stock = self._shelf.stock
        is_doubted = stock.is_afresh or part in stock.damaged
        return part in self._stored and self._shelf.has_position_of(part) and not is_doubted

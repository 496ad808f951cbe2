"""Storing parts and row files in the ledger, so that a new machine or a reader with no cache can start from them."""

from contextlib import suppress

from ledger.errors import LedgerError, Refused, Unavailable
from ledger.observer import in_parallel
from ledger.storage.derived import stem_of
from ledger.storage.store import sha256
from projections.engine import row_files
from projections.engine.database import failing
from projections.engine.engine import Engine
from projections.engine.parts import Part, part_named
from projections.engine.tables import Table
from projections.scanning.refs import DIFFERENCES, LAST_SEEN, LINKS

# The tables that need no earlier wide row. Those that spare a reader the most work for their size come first.
_USUAL = (
    "running_totals",
    "releases",
    "suppliers",
    "_awards_held",
    "_sightings",
    "supplier_history",
    LINKS,
    LAST_SEEN,
)
_LEAST_ROOM = 2**20  # in a small ledger, a file's own overhead outweighs its rows


def store_parts(engine: Engine, *, complete: bool = True) -> None:
    """Store the newest history's parts and prune all others. With `complete`, the usual tables are built too.

    Parts only save time, so a failure is no error.
    """
    in_use = engine.tables_in_use()
    # Windows bring new ids every day, so keeping their names would slow everyone for the few who filter.
    usual = (*_USUAL, "_names") if engine.history.feed.is_snapshot else _USUAL
    first = [name for name in usual if complete or name in in_use]
    others = [name for name in in_use if name not in usual]
    with engine.working("Storing parts"), suppress(Refused, Unavailable):
        if not (engine.ledger.store.is_lasting and _is_newest(engine)):
            return
        sharer = _Sharer(engine)
        for name in first:
            sharer.offer(name, may_build=complete)
        for name in others:
            sharer.offer(name, may_build=False)
        if _is_newest(engine):  # or we would prune what a later publisher has just stored
            sharer.prune()
            _store_row_files(engine, may_build=DIFFERENCES in in_use)


def _store_row_files(engine: Engine, *, may_build: bool) -> None:
    """They are built only by a reader that has needed earlier rows. Those of other histories are deleted."""
    ledger, history = engine.ledger, engine.history
    releases = history.releases if row_files.are_worthwhile(history) else ()
    wanted = {row_files.key_of(segment): (release, segment) for release in releases for segment in release.segments}
    stored = {item.key for item in ledger.store.list(row_files.FOLDER) if "/." not in item.key}
    for key in stored - wanted.keys():
        ledger.store.delete(key)

    def store(key: str) -> None:
        release, segment = wanted[key]
        data = row_files.encode(release, segment, ledger.objects.local(segment))
        ledger.store.overwrite(key, data, sha256(data))

    if may_build:
        sound = set() if engine.is_afresh else stored - engine.unsound_row_files
        in_parallel(store, sorted(wanted.keys() - sound), 2, ledger.observer, "Writing row files")


def _is_newest(engine: Engine) -> bool:
    return engine.ledger.history().digest == engine.history.digest


class _Sharer:
    """Fills the ledger's room for parts, which is half the size of its segments, in the order of the offers."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._files = engine.parts
        self._prefixes = engine.prefixes(engine.history)
        self._listing = self._files.list_ledger()
        self._room = max(sum(segment.bytes for segment in engine.history.segments) // 2, _LEAST_ROOM)
        self._kept: set[str] = set()
        self._offered: set[str] = set()  # the names of the tables that had a part to offer

    def offer(self, name: str, *, may_build: bool) -> None:
        table = self._engine.table(self._engine.scan, name)
        for part in table.complete_parts():
            if stored := self._files.stored.get(part.stem):  # which need not be fetched
                self._offered.add(name)
                self._keep_if_room(part.stem, stored.bytes)
                continue
            try:
                with failing(f"Building {name}"):
                    ready = self._ready(table, part, may_build)
            except LedgerError:  # whoever reads this view will hear why, and the other tables are still of use
                return
            for each, size in ready.items():
                self._offered.add(name)
                if self._keep_if_room(each.stem, size):
                    self._files.upload(each.stem)

    def prune(self) -> None:
        """Delete the parts that were not kept. Those of other tables stay if they are of this history, and fit."""
        for item in self._listing:
            part = part_named(stem_of(item.key))
            if part and part.table not in self._offered and self._prefixes.include(part):
                self._keep_if_room(part.stem, item.bytes)
        self._files.prune(self._listing, keep=self._kept)

    def _ready(self, table: Table, part: Part, may_build: bool) -> dict[Part, int]:
        """The size of a complete part, if it may be built or takes only a merge. Otherwise, of what there is of it."""
        slices = table.slices(part.releases)
        if may_build or sum(len(each.releases) for each in slices) == len(part.releases):
            return {part: self._engine.complete(self._engine.scan, table.name, part.releases).stat().st_size}
        return {each.part: each.path.stat().st_size for each in slices if self._prefixes.include(each.part)}

    def _keep_if_room(self, stem: str, size: int) -> bool:
        if stem not in self._kept and size <= self._room:
            self._room -= size
            self._kept.add(stem)
        return stem in self._kept

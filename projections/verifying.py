"""Checking the parts and row files in a ledger: each against its seal, and on request against the segments."""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from ledger.api import Ledger
from ledger.errors import Damaged, LedgerError
from ledger.log.point import At
from ledger.storage.derived import stem_of
from ledger.verification.verify import Damage, Verification, noting
from projections.engine import row_files
from projections.engine.engine import Engine
from projections.engine.parts import Part, part_named
from projections.projector import Projector
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.selecting.point import open_engine


def verify(
    ledger: Ledger, *, head: str | None = None, deep: bool = False, projectors: Iterable[Projector] = ()
) -> Verification:
    """`Ledger.verify`, and then the parts. With `deep`, each that a reader would use is built again from nothing."""
    result = ledger.verify(head=head, deep=deep)
    if not result.ok:
        return result
    with closing(open_engine(ledger.core, At(), projectors, afresh=True)) as engine:
        problems = _Checker(engine, deep).problems() + _check_row_files(engine, deep)
    return replace(result, ok=not problems, problems=problems)


def _check_row_files(engine: Engine, deep: bool) -> list[Damage]:
    ledger = engine.ledger
    found: list[Damage] = []
    stored = {item.key for item in ledger.store.list(row_files.FOLDER)}
    for _, release, segment in engine.scan.segments(engine.scan.releases):
        key = row_files.key_of(segment)
        if key in stored and (data := ledger.store.read(key)) is not None:
            with noting(found):
                row_files.check(release, segment, data, ledger.objects.local(segment) if deep else None)
    return found


class _Checker:
    def __init__(self, engine: Engine, deep: bool) -> None:
        self._engine = engine
        self._deep = deep
        self._versions: dict[int, Scan] = {}

    def problems(self) -> list[Damage]:
        found: list[Damage] = []
        listing = self._engine.parts.list_ledger()
        parts = {item.key: part for item in listing if (part := part_named(stem_of(item.key)))}
        for done, key in enumerate(sorted(parts, key=lambda key: parts[key].releases.stop), start=1):
            with noting(found):
                data = self._engine.parts.read_stored(key)
                if data is not None and self._deep and self._differs(parts[key], data):
                    raise Damaged(key, "does not match its segments. It is derived, and can be deleted")
            self._engine.ledger.observer.progress("Verifying parts", done, len(parts))
        return found

    def _differs(self, part: Part, data: bytes) -> bool:
        with self._engine.working("Building the parts again"), self._engine.ledger.cache.scratch() as stored:
            scan = self._history_of(part)
            if not scan:
                return False
            stored.write_bytes(data)
            return self._checksum(stored) != self._checksum(self._engine.complete(scan, part.table, part.releases))

    def _history_of(self, part: Part) -> Scan | None:
        """The newest history version that a part is of. None for one that no reader here would use.

        Until the next `publish`, a revised ledger has only parts of earlier versions, and readers still use them.
        """
        engine = self._engine
        for version in range(engine.history.history_version, 0, -1):
            if version not in self._versions:
                self._versions[version] = engine.scan.of(engine.ledger.history(At(history_version=version)))
            scan = self._versions[version]
            with suppress(LedgerError):  # its projector is not installed here
                if (
                    engine.prefixes(scan.history).include(part)
                    and engine.table(scan, part.table).signature == part.signature
                ):
                    return scan
        return None

    def _checksum(self, path: Path) -> object:
        """A sum of digests, since the rows of a part are in no set order, and may not fit in memory."""
        select = f"SELECT count(*), sum(md5_number_lower(_row::VARCHAR)) FROM {sql.parquet([path])} AS _row"
        return self._engine.execute(select).fetchall()

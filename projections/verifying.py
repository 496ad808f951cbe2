"""Checking the parts and row files in a ledger: each against its seal, and on request against the segments."""

from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cache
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
        problems = _check_parts(engine, deep) + _check_row_files(engine, deep)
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


def _check_parts(engine: Engine, deep: bool) -> list[Damage]:
    @cache
    def scan_of(version: int) -> Scan:
        return engine.scan.of(engine.ledger.history(At(history_version=version)))

    found: list[Damage] = []
    parts = {item.key: part for item in engine.parts.list_ledger() if (part := part_named(stem_of(item.key)))}
    for done, key in enumerate(sorted(parts, key=lambda key: parts[key].releases.stop), start=1):
        # Until the next `publish`, a revised ledger has only parts of earlier versions, and readers still use them.
        versions = map(scan_of, range(engine.history.history_version, 0, -1))
        with noting(found):
            data = engine.parts.read_stored(key)
            if data is not None and deep and _differs(engine, parts[key], data, versions):
                raise Damaged(key, "does not match its segments. It is derived, and can be deleted")
        engine.ledger.observer.progress("Verifying parts", done, len(parts))
    return found


def _differs(engine: Engine, part: Part, data: bytes, versions: Iterable[Scan]) -> bool:
    """From the part as it is built again, in the first version that uses it. False if none does."""
    with engine.working("Building the parts again"), engine.ledger.cache.scratch() as stored:
        scan = next((scan for scan in versions if _uses(engine, scan, part)), None)
        if not scan:
            return False
        stored.write_bytes(data)
        return _checksum(engine, stored) != _checksum(engine, engine.complete(scan, part.table, part.releases))


def _uses(engine: Engine, scan: Scan, part: Part) -> bool:
    with suppress(LedgerError):  # its projector is not installed here
        is_of_history = engine.prefixes(scan.history).include(part)
        return is_of_history and engine.table(scan, part.table).signature == part.signature
    return False


def _checksum(engine: Engine, path: Path) -> object:
    """A sum of digests, since the rows of a part are in no set order, and may not fit in memory."""
    select = f"SELECT count(*), sum(md5_number_lower(_row::VARCHAR)) FROM {sql.parquet([path])} AS _row"
    return engine.execute(select).fetchall()

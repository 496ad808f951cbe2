"""Checking the parts in a ledger: each against its seal, and on request against the segments."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from ledger.api import Ledger
from ledger.errors import LedgerError
from ledger.storage.store import sha256
from ledger.verification.problems import Problem
from ledger.verification.verify import Verification
from projections.engine import sql
from projections.engine.parts import Part, Stock, stored_parts
from projections.projecting import Projecting
from projections.projector import Projector
from projections.views import Views

_DERIVED = "It is derived, and can be deleted"


def verify(
    ledger: Ledger, *, head: str | None = None, deep: bool = False, projectors: Iterable[Projector] = ()
) -> Verification:
    """`Ledger.verify`, and then the parts. With `deep`, each that a reader would use is made again from nothing."""
    result = ledger.verify(head=head, deep=deep)
    problems = _check_parts(ledger, deep, projectors) if result.ok and stored_parts(ledger) else []
    return replace(result, ok=False, problems=problems) if problems else result


def _check_parts(ledger: Ledger, deep: bool, projectors: Iterable[Projector]) -> list[Problem]:
    problems = []
    with Views(ledger, projectors=projectors) as views:
        afresh = Projecting(views.scan, Stock(ledger, afresh=True), views.projecting.registry, ())
        parts = sorted(stored_parts(ledger), key=lambda part: (part.run.stop, part.file_name))
        for done, part in enumerate(parts, start=1):
            if (data := ledger.store.read(part.key)) is None:
                pass  # a publisher has just pruned it
            elif not part.has_digest(sha256(data)):
                problems.append(Problem(part.key, f"does not match its checksum. {_DERIVED}"))
            elif deep:
                with sql.failing("Making the parts again"), ledger.cache.scratch() as copy:
                    copy.write_bytes(data)
                    if _differs(afresh, part, copy):
                        problems.append(Problem(part.key, f"does not match its segments. {_DERIVED}"))
            ledger.observer.progress("Verifying parts", done, len(parts))
    return problems


def _differs(afresh: Projecting, part: Part, path: Path) -> bool:
    try:
        series = afresh.series(part.name)
    except LedgerError:  # of a projector that is not installed here
        return False
    if series.seed != part.seed or afresh.shelf.reach(part) != part.run.stop:
        return False
    # Sums of digests, since the rows of a part are in no set order, and may not fit in memory.
    sums = [
        afresh.scan.connection.sql(
            f"SELECT count(*), sum(md5_number_lower(row::VARCHAR)) FROM {rows} AS row"
        ).fetchall()
        for rows in (sql.parquet([path]), sql.parquet([series.part(part.run).path]))
    ]
    return sums[0] != sums[1]

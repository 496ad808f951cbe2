"""Checking the parts in a ledger: each against its seal, and on request against the segments."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ledger.api import Ledger
from ledger.errors import LedgerError
from ledger.storage.store import sha256
from ledger.verification.damage import Damage
from ledger.verification.verify import Verification
from projections.base import BaseViews
from projections.engine import sql
from projections.engine.parts import Part, Stock, stored_parts
from projections.engine.series import Series
from projections.projecting import Projecting
from projections.projector import Projector

_ADVICE = "It is derived, and can be deleted"


def verify(
    ledger: Ledger, *, head: str | None = None, deep: bool = False, projectors: Iterable[Projector] = ()
) -> Verification:
    """`Ledger.verify`, and then the parts. With `deep`, each that a reader would use is made again from nothing."""
    result = ledger.verify(head=head, deep=deep)
    problems = _check_parts(ledger, deep, projectors) if result.ok and stored_parts(ledger) else []
    return replace(result, ok=False, problems=problems) if problems else result


def _check_parts(ledger: Ledger, deep: bool, projectors: Iterable[Projector]) -> list[Damage]:
    problems = []
    with BaseViews(ledger, projectors=projectors) as views:
        remaker = _Remaker(views)
        parts = sorted(stored_parts(ledger), key=lambda part: (part.run.stop, part.file_name))
        for done, part in enumerate(parts, start=1):
            data = ledger.store.read(part.key)
            if data is None:
                pass  # a publisher has just pruned it
            elif not part.has_digest(sha256(data)):
                problems.append(Damage(part.key, f"does not match its checksum. {_ADVICE}"))
            elif deep and remaker.differs(part, data):
                problems.append(Damage(part.key, f"does not match its segments. {_ADVICE}"))
            ledger.observer.progress("Verifying parts", done, len(parts))
    return problems


class _Remaker:
    """Makes parts again from nothing, each in the newest history version that it is of.

    Until the next `publish`, a revised ledger has only parts of earlier versions, and readers still cut rows from them.
    """

    def __init__(self, views: BaseViews) -> None:
        self._views = views
        self._stock = Stock(views.ledger, afresh=True)
        self._versions: dict[int, Projecting] = {}

    def differs(self, part: Part, data: bytes) -> bool:
        with sql.failing("Making the parts again"), self._views.ledger.cache.scratch() as stored:
            series = self._series_of(part)
            if not series:
                return False
            stored.write_bytes(data)
            return self._checksum(stored) != self._checksum(series.part(part.run).path)

    def _series_of(self, part: Part) -> Series | None:
        """None for a part that no reader here would use."""
        for version in range(self._views.history.history_version, 0, -1):
            projecting = self._at(version)
            if projecting.shelf.has_position_of(part):
                with suppress(LedgerError):  # its projector is not installed here
                    series = projecting.series(part.name)
                    if series.seed == part.seed:
                        return series
        return None

    def _at(self, version: int) -> Projecting:
        if version not in self._versions:
            views = self._views
            scan = views.scan.of(views.ledger.history(history_version=version))
            self._versions[version] = Projecting(scan, self._stock, views.projecting.registry, ())
        return self._versions[version]

    def _checksum(self, path: Path) -> object:
        """A sum of digests, since the rows of a part are in no set order, and may not fit in memory."""
        select = f"SELECT count(*), sum(md5_number_lower(_row::VARCHAR)) FROM {sql.parquet([path])} AS _row"
        return self._views.connection.sql(select).fetchall()

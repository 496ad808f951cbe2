"""Opening a ledger for reading at a point, and the ways to name one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta

from ledger.api import Ledger
from ledger.errors import WrongUsage
from ledger.log.clock import AsOf
from ledger.log.history import History
from ledger.model.editions import cutoff, edition_text
from projections.engine.engine import Engine
from projections.projector import Projector
from projections.projectors.registry import Registry

AnyPoint = str | date | int
Start = AnyPoint | timedelta  # of a span, which may also be given by its length


@dataclass(frozen=True)
class At:
    """A point to read at, on both time axes. An axis that is left open means its newest."""

    edition: str | None = None
    checkpoint: int | None = None
    history_version: int | None = None
    as_of: AsOf | None = None

    def moved_to(self, point: str | None) -> "At":
        """An edition, `checkpoint:N` or `as-of:TIME` sets one axis, and the other stays."""
        if point is None:
            return self
        kind, _, value = point.partition(":")
        if kind == "checkpoint" and value.isdecimal():
            return At(self.edition, checkpoint=int(value))
        if kind == "as-of":
            return At(self.edition, as_of=value)
        try:
            cutoff(point)
        except WrongUsage:
            raise WrongUsage(
                f"{point!r} is not a point. Give an edition such as 2026-09-01, checkpoint:N or as-of:TIME. "
                "A start may also be a length, such as 7d or 2w."
            ) from None
        return replace(self, edition=point)

    def uncut(self, ledger: Ledger) -> History:
        """The history at this point in the log, with all of its editions."""
        return ledger.history(checkpoint=self.checkpoint, history_version=self.history_version, as_of=self.as_of)


def point_text(point: Start) -> str:
    """As the command would be given it."""
    if isinstance(point, timedelta):
        if point != timedelta(point.days):
            raise WrongUsage(f"A span's length is a number of whole days, and {point!r} is not.")
        return f"{point.days}d"
    if isinstance(point, date):
        return edition_text(point)
    if isinstance(point, int):
        return f"checkpoint:{point}"
    return point


def open_engine(ledger: Ledger, at: At, projectors: Iterable[Projector] = (), *, afresh: bool = False) -> Engine:
    """The point is fixed now, so later commits change nothing that the engine reads."""
    ledger = ledger.pinned()
    newest = ledger.newest()
    uncut = newest if at == At(at.edition) else at.uncut(ledger)
    relatives = [uncut, newest]
    if uncut.history_version > 1:  # just after a revision, only the version before has parts
        relatives.append(ledger.history(history_version=uncut.history_version - 1))
    return Engine(ledger, uncut.through(at.edition), Registry(projectors), relatives, afresh=afresh)

"""Opening a ledger for reading at a point, and the ways to name one."""

from collections.abc import Iterable
from datetime import date, timedelta

from ledger.core import LedgerCore
from ledger.errors import WrongUsage
from ledger.log.point import NEWEST, At
from ledger.model.editions import edition_text
from projections.engine.engine import Engine
from projections.projector import Projector
from projections.projectors.registry import Registry

AnyPoint = str | date | int
Start = AnyPoint | timedelta  # of a span, which may also be given by its length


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


def open_engine(ledger: LedgerCore, at: At, projectors: Iterable[Projector] = (), *, afresh: bool = False) -> Engine:
    """The point is fixed now, so later commits change nothing that the engine reads."""
    ledger = ledger.pinned()
    newest = ledger.newest()
    uncut = newest if at.uncut == NEWEST else ledger.history(at.uncut)
    related = [uncut, newest]
    if uncut.history_version > 1:  # just after a revision, only the version before has parts
        related.append(ledger.history(At(history_version=uncut.history_version - 1)))
    return Engine(ledger, uncut.through(at.edition), Registry(projectors), related, afresh=afresh)

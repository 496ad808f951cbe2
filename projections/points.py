"""The ways to name a point: an edition, `checkpoint:N` or `as-of:TIME`, and in Python a date or an integer."""

from datetime import date, timedelta

from ledger.api import Ledger
from ledger.errors import WrongUsage
from ledger.model.editions import cutoff, edition_text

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


def parse_point(ledger: Ledger, point: str | None, checkpoint: int, edition: str | None) -> tuple[int, str | None]:
    """A checkpoint and an edition. The point sets one of them, and the other stays as it is given."""
    if point is None:
        return checkpoint, edition
    kind, _, value = point.partition(":")
    if kind == "checkpoint" and value.isdecimal():
        return int(value), edition
    if kind == "as-of":
        return ledger.state(as_of=value).checkpoint, edition
    try:
        cutoff(point)
    except WrongUsage:
        raise WrongUsage(
            f"{point!r} is not a point. Give an edition such as 2026-09-01, checkpoint:N or as-of:TIME. "
            "A start may also be a length, such as 7d or 2w."
        ) from None
    return checkpoint, point

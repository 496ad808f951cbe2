"""A point to read a ledger at, and the checkpoint that a time stands for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

from ledger.errors import Refused, WrongUsage, listed
from ledger.log.entry import Entry
from ledger.model.editions import cutoff, parse_moment
from ledger.observer import Observer

AsOf = str | date | datetime


@dataclass(frozen=True)
class At:
    """A point to read at, on both time axes. An axis that is left open means its newest."""

    edition: str | None = None
    checkpoint: int | None = None
    history_version: int | None = None
    as_of: AsOf | None = None

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.checkpoint, self.history_version, self.as_of)) > 1:
            raise WrongUsage("Give only one of `checkpoint=`, `history_version=` and `as_of=`.")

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

    @property
    def uncut(self) -> "At":
        """The same point in the log, with all of its editions."""
        return replace(self, edition=None)


NEWEST = At()


def checkpoint_at(entries: Sequence[Entry], as_of: AsOf, observer: Observer) -> int:
    """The log up to its first entry with a later time.

    Each time is from its writer's clock, so they need not rise. Stopping there never shows an entry from after the
    moment, and no later commit, whatever its clock, can change the answer.
    """
    moment = _last_moment(as_of)
    later = next((entry for entry in entries if entry.time > moment), None)
    if later is None:
        return entries[-1].number
    if later.number == 0:
        raise Refused(
            f"The ledger knew nothing at {as_of}: it was created at {stamp(later.time)}. "
            "For what had been published by then, give `edition=`."
        )
    if left_out := [entry.number for entry in entries[later.number :] if entry.time <= moment]:
        observer.warning(
            f"The log's times are out of order, so `as_of=` stops before checkpoint {later.number}, of "
            f"{stamp(later.time)}. These follow it with a time up to {as_of}: {listed(left_out)}. "
            "`checkpoint=` reads them."
        )
    return later.number - 1


def stamp(moment: datetime) -> str:
    """As `log` prints an entry's time: rounded up to the second, so that `as_of` with that text includes the entry."""
    rounded = moment + timedelta(microseconds=-moment.microsecond % 1_000_000)
    return f"{rounded.astimezone(UTC).replace(tzinfo=None).isoformat(' ', 'seconds')}Z"


def _last_moment(as_of: AsOf) -> datetime:
    """As with editions, a date covers its whole day, and no zone means UTC."""
    text = as_of.isoformat() if isinstance(as_of, date) else as_of
    try:
        return datetime.combine(date.fromisoformat(text), time.max, UTC)
    except ValueError:
        pass
    try:
        return parse_moment(text)
    except (ValueError, OverflowError):
        raise WrongUsage(
            f"{text!r} is not a time. Give 2026-09-01, 2026-09-01T17:00 (both UTC) or 2026-09-01T17:00-04:00."
        ) from None

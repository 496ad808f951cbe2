"""Finding a checkpoint by the time at which the ledger knew it."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from ledger.errors import Refused, WrongUsage, listed
from ledger.log.entry import Entry
from ledger.model.editions import parse_moment
from ledger.observer import Observer

AsOf = str | date | datetime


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

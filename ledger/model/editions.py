"""Editions are ISO text in UTC, so that comparing the text compares the times."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal, overload

from ledger.errors import WrongUsage

Edition = str | date  # as a caller gives one. A datetime is a date too
EditionKind = Literal["date", "time"]
EXAMPLE = {"date": "2026-09-01", "time": "2026-02-25T19:04:41"}


@overload
def edition_text(edition: Edition) -> str: ...
@overload
def edition_text(edition: Edition | None) -> str | None: ...
def edition_text(edition: Edition | None) -> str | None:
    """As the command would be given it. A midnight with no zone is its whole day, since pandas holds dates so."""
    return edition.isoformat().removesuffix("T00:00:00") if isinstance(edition, date) else edition


def parse_moment(text: str) -> datetime:
    """An ISO date or time in UTC, which is also assumed where the text has no zone."""
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def edition_at(moment: datetime, kind: EditionKind) -> str:
    text = moment.replace(tzinfo=None).isoformat(timespec="seconds")
    return text[:10] if kind == "date" else text


def parse_edition(text: str, kind: EditionKind) -> str:
    """The one spelling of an edition. In a feed of times, a date means its midnight."""
    try:
        return date.fromisoformat(text).isoformat() if kind == "date" else edition_at(parse_moment(text), kind)
    except (ValueError, OverflowError):
        raise WrongUsage(f"{text!r} is not an edition of this feed, which look like {EXAMPLE[kind]}.") from None


def cutoff(point: str) -> str:
    """The last moment that a point covers: a date covers its whole day."""
    try:
        moment = edition_at(parse_moment(point), "time")
    except (ValueError, OverflowError):
        raise WrongUsage(f"{point!r} is not an edition. Give {EXAMPLE['date']} or {EXAMPLE['time']}.") from None
    return f"{moment[:10]}T23:59:59" if len(point) <= len(EXAMPLE["date"]) else moment


def day_after(edition: str, days: int = 1) -> str:
    return str(date.fromisoformat(edition[:10]) + timedelta(days))


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)

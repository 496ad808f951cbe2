"""Which days to ask USAspending for. This is pure."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

import msgspec

from ledger.log.history import uncovered_days
from ledger.model.editions import day_after
from ledger.model.events import Release, Window

LONGEST = 31  # days. A long catch-up commits as it goes


class Due(NamedTuple):
    start: str  # with the overlap
    uncovered: str  # the first day that is wanted, and in no window


class Ask(NamedTuple):
    """One step of a sync. It takes one download, unless that has to be split."""

    window: Window
    late: tuple[str, ...]  # earlier days, asked for again for what was published since. This does not cover them


def due(releases: Sequence[Release], since: str | None, opening: str, overlap: int) -> Due:
    """`since` asks that every day from then on be covered, so it is harmless once they are.

    An empty ledger starts at `opening`.
    """
    windows = [release.window for release in releases if release.window]
    if not windows:
        if begun := last_asked(releases):
            opening = begun.window.start
        elif releases:
            opening = day_after(releases[-1].edition, -overlap)
        start = since or opening
        return Due(start, start)
    first = min(each.start for each in windows)
    uncovered = day_after(max(each.end for each in windows))
    holes = uncovered_days(releases)
    # The overlap stays off days that were left out on purpose.
    given_up = [days for days in holes if days.end not in owed(releases)]
    earliest = day_after(given_up[-1].end) if given_up else first
    start = max(day_after(uncovered, -overlap), earliest, since or "")
    if since:
        wanted = [max(since, days.start) for days in holes if days.end >= since]
        uncovered = since if since < first else min(wanted, default=max(uncovered, since))
    return Due(min(start, uncovered), uncovered)


def asks(releases: Sequence[Release], whole: Window, late_days: int) -> Iterator[Ask]:
    """Each day brings the one `late_days` before it, so late days overlap and catch up as the windows do."""
    covered = [release.window for release in releases if release.window]
    first = min((each.start for each in covered), default=whole.start)
    begun = releases[0].edition[:10] if releases else first  # downloads appended by hand have no window

    def is_followed(day: str) -> bool:
        return begun <= day < first or covers(releases, day)

    days = days_of(whole)
    for at in range(0, len(days), LONGEST):
        step = days[at : at + LONGEST]
        earlier = (day_after(day, -late_days) for day in step)
        late = tuple(day for day in earlier if day < whole.start and is_followed(day))
        yield Ask(Window(start=step[0], end=step[-1]), late)


def last_asked(releases: Sequence[Release]) -> Ask | None:
    """What the newest synced release is, or is a part of."""
    for request in (each.request for each in reversed(releases)):
        if request and "part_of" in request:
            return Ask(msgspec.convert(request["part_of"], Window), tuple(request.get("late", ())))
    return None


def last_sync(releases: Sequence[Release]) -> Sequence[Release]:
    """The newest release, and those that the same sync loaded before it."""
    start = len(releases) - 1
    while start > 0 and _is_one_sync(releases[start - 1], releases[start]):
        start -= 1
    return releases[start:]


def _is_one_sync(earlier: Release, later: Release) -> bool:
    """A sync ends with a release that covers days. If it was interrupted before that, the next one completes it."""
    if not (earlier.request and later.request):
        return False
    return not earlier.window or ("run" in later.request and earlier.request.get("run") == later.request["run"])


def covers(releases: Sequence[Release], day: str) -> bool:
    return any(each.window.start <= day <= each.window.end for each in releases if each.window)


def owed(releases: Sequence[Release]) -> list[str]:
    """The days that could not be fetched whole, as the newest synced release has them."""
    requests = (each.request for each in reversed(releases) if each.request)
    return list(next(requests, {}).get("owed", ()))


def days_of(window: Window) -> tuple[str, ...]:
    length = (date.fromisoformat(window.end) - date.fromisoformat(window.start)).days + 1
    return tuple(day_after(window.start, offset) for offset in range(length))


def stretches(days: Iterable[str]) -> list[Window]:
    """Days in order, as the fewest windows."""
    found: list[Window] = []
    for day in days:
        if found and day_after(found[-1].end) == day:
            found[-1] = Window(start=found[-1].start, end=day)
        else:
            found.append(Window(start=day, end=day))
    return found

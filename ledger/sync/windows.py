"""Which days to ask USAspending for. This is pure."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ledger.editions import day_after
from ledger.log.events import Release, Window
from ledger.log.history import uncovered_days

LONGEST = 31  # days. A long catch-up commits as it goes


class Due(NamedTuple):
    start: str  # with the overlap
    uncovered: str  # the first day that is wanted, and in no window


def due(releases: Sequence[Release], since: str | None, today: str, overlap: int) -> Due:
    """`since` asks that every day from then on be covered, so it is harmless once they are."""
    windows = [release.window for release in releases if release.window]
    if not windows:
        begun = last_asked(releases)
        start = since or (begun.start if begun else day_after(releases[-1].edition if releases else today, -overlap))
        return Due(start, start)
    first, uncovered = min(each.start for each in windows), day_after(max(each.end for each in windows))
    holes = uncovered_days(releases)
    # The overlap stays off days that were left out on purpose.
    start = max(day_after(uncovered, -overlap), day_after(holes[-1].end) if holes else first, since or "")
    if since:
        wanted = [max(since, days.start) for days in holes if days.end >= since]
        uncovered = since if since < first else min(wanted, default=max(uncovered, since))
    return Due(min(start, uncovered), uncovered)


def last_asked(releases: Sequence[Release]) -> Window | None:
    """The window that the newest synced release is, or is a part of."""
    asked = (each.request["part_of"] for each in reversed(releases) if each.request and "part_of" in each.request)
    return next((Window(**window) for window in asked), None)


def days_in(window: Window) -> int:
    return (date.fromisoformat(window.end) - date.fromisoformat(window.start)).days + 1


def pieces(window: Window, days: int = LONGEST) -> Iterator[Window]:
    for offset in range(0, days_in(window), days):
        start = day_after(window.start, offset)
        yield Window(start=start, end=min(day_after(start, days - 1), window.end))

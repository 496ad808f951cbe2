"""Whether a release still gives the values of its roles. Totals and signals leave out what is not known."""

import re

from ledger.errors import counted, listed
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.events import Fault, Faulty, Release
from ledger.rules.labels import Lookups
from ledger.rules.spellings import LOCAL_DATE

_LOST_VALUES = 20  # a source does blank a few
_ALMOST_NONE = 0.1


def lost_values(state: State, release: Release, awards: Lookups) -> str | None:
    """The columns that have turned almost all blank or unparsed, if any have."""
    sparse = [column for column, known in release.known_values.items() if known <= _ALMOST_NONE * release.rows]
    if not sparse or release.rows < _LOST_VALUES:
        return None
    earlier = (each for each in reversed(state.in_order(before=release.edition)) if each.rows >= _LOST_VALUES)
    preceding = next(earlier, None)
    losses = []
    for column in sparse:
        # The counts spare reading segments for a column that is always sparse, or whose loss is on record.
        share = release.known_values[column] / release.rows
        if preceding and 2 * share >= awards.count_known(preceding, column) / preceding.rows:
            continue
        known_before, lost = awards.count_lost(column)
        if lost >= _LOST_VALUES and 2 * lost > known_before:
            name = _name(release, column)
            losses.append(f"{name!r} is blank or unparsed for {lost:,} of the {known_before:,} awards that had a value")
    return listed(losses, 3) if losses else None


def unread_dates(state: State, release: Release, awards: Lookups) -> str | None:
    """The date columns that were read until now and no longer are, if any.

    Dates that were never read, or that a format would read again, are a fault of the feed, which no reason covers.
    """
    date_format = state.feed.values.date_format
    changes = []
    for column, unread in awards.observed.unread_dates.items():
        known, has_format = release.known_values[column], re.fullmatch(LOCAL_DATE, unread.example)
        is_one_odd_value = unread.rows == 1 and (date_format or not has_format)
        if is_one_odd_value or unread.rows <= known:
            continue
        reading = f"as {date_format!r}" if date_format else "without a `values.date_format`"
        problem = (
            f"{_name(release, column)!r} has {counted(unread.rows, 'date')} that cannot be read {reading}, "
            f"such as {unread.example!r} ({unread.place})"
        )
        earlier = state.in_order(before=release.edition)
        if earlier and awards.count_known(earlier[-1], column) > known:
            changes.append(problem)
        elif has_format or not any(each.known_values.get(column) for each in earlier):
            message = f"The column {problem}. No change to these dates would be signalled."
            raise Faulty(Fault("unread-dates", message, {"rows": unread.rows}))
    return listed(changes) if changes else None


def _name(release: Release, column: str) -> str:
    return next(name for name in release.header if casefold(name) == column)

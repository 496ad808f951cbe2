"""Whether a release still gives the values of its roles. Totals and signals leave out what is not known."""

import re

from ledger.errors import counted, listed
from ledger.index.fingerprints import NEVER
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.events import Fault, Faulty, Release
from ledger.model.feeds.feed import Feed
from ledger.rules.lookups import Lookups
from ledger.rules.spellings import LOCAL_DATE

_LOST_VALUES = 20  # a source does blank a few
_MOST, _NEARLY_ALL = 0.75, 0.9


def lost_values(state: State, release: Release, awards: Lookups) -> str | None:
    """The columns that have turned mostly blank or unparsed, if any have."""
    earlier = (each for each in reversed(state.in_order(before=release.edition)) if each.rows >= _LOST_VALUES)
    preceding = next(earlier, None)
    was_seen = awards.last_seen.places != NEVER
    losses = []
    for column, is_known in awards.observed.is_known.items():
        unknown = int((~is_known).sum())
        if unknown < _LOST_VALUES:
            continue
        problem = f"{_name(release, column)!r} is blank or unparsed for"
        share_before = awards.count_known(preceding, column) / preceding.rows if preceding else 1
        # The shares spare reading segments for a column that is always sparse, or whose loss is on record.
        if (was_seen & ~is_known).sum() >= _LOST_VALUES and is_known[was_seen].mean() < (1 - _MOST) * share_before:
            known_before, lost = awards.count_lost(column)
            if lost >= _LOST_VALUES and lost > _MOST * known_before:
                losses.append(f"{problem} {lost:,} of the {known_before:,} awards that had a value")
                continue
        is_emptied = min(share_before, unknown / release.rows) >= _NEARLY_ALL
        if preceding and is_emptied and _is_expected(column, state.feed):
            losses.append(f"{problem} {unknown:,} of its {release.rows:,} rows, unlike in {preceding.edition}")
    return listed(losses, 3) if losses else None


def _is_expected(column: str, feed: Feed) -> bool:
    """Whether new awards should have a value too. A window may hold only awards of a kind that has few details."""
    roles = feed.columns
    main = [roles.obligated, roles.supplier_name, roles.supplier_id, *(each.column for each in feed.supplier_ids[-1:])]
    return feed.is_snapshot or column in map(casefold, filter(None, main))


def unread_dates(state: State, release: Release, awards: Lookups) -> str | None:
    """The date columns that were read until now and no longer are, if any.

    Dates that were never read, or that a format would read again, are a fault of the feed, which no reason covers.
    """
    date_format = state.feed.values.date_format
    changes = []
    for column, unread in awards.observed.unread_dates.items():
        known, has_format = release.known_values[column], re.fullmatch(LOCAL_DATE, unread.example)
        is_one_odd_value = unread.rows == 1 and (date_format or not has_format)
        is_swapped = unread.gain_if_swapped > 0
        if (is_one_odd_value or unread.rows <= known) and not is_swapped:
            continue
        reading = f"as {date_format!r}" if date_format else "without a `values.date_format`"
        problem = (
            f"{_name(release, column)!r} has {counted(unread.rows, 'date')} that cannot be read {reading}, "
            f"such as {unread.example!r} ({unread.place})"
        )
        if is_swapped:
            problem += ", and more are read with the day and the month in the other order"
        earlier = state.in_order(before=release.edition)
        if earlier and awards.count_known(earlier[-1], column) > (0 if is_swapped else known):
            changes.append(problem)
        elif has_format or is_swapped or not any(each.known_values.get(column) for each in earlier):
            message = f"The column {problem}. No change to these dates would be signalled."
            raise Faulty(Fault("unread-dates", message, {"rows": unread.rows}))
    return listed(changes) if changes else None


def _name(release: Release, column: str) -> str:
    return next(name for name in release.header if casefold(name) == column)

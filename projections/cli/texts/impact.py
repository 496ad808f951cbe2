"""A revision's impact as people read it. It stays short however many editions move; the JSON has them all."""

from collections.abc import Mapping, Sequence

from ledger.errors import counted, listed
from projections.cli.texts.difference import awards_table, difference_text, fields_table, movements_table
from projections.cli.texts.tables import filled_table, lines, paragraphs
from projections.results.display import money
from projections.spans.impact import EditionChange, Impact, MovedEdition
from projections.spans.net_diff import Movement

_EDITIONS_IN_DETAIL = 2
_ROWS_AT_EACH_END = 4


def impact_text(impact: Impact) -> str:
    if len(impact.editions) <= _EDITIONS_IN_DETAIL:
        editions = paragraphs(*map(_edition_text, impact.editions))
    else:
        editions = _editions_table(impact.editions)
    latest = f"The latest view\n{difference_text(impact)}"
    ids = f"The id changes for {counted(impact.ids_changed, 'award')}, which shows below as dropped and added."
    return paragraphs(editions, _moved_text(impact.moved_editions), ids if impact.ids_changed else "", latest)


def _edition_text(change: EditionChange) -> str:
    counts = lines(
        f"Edition {change.edition} itself: {_rows(change.rows_before)} before, {_rows(change.rows_after)} now",
        f"Its awards: {change.added:,} added, {change.dropped:,} dropped, {change.altered:,} altered",
        f"Columns added: {listed(change.columns_added)}" if change.columns_added else "",
        f"Columns dropped: {listed(change.columns_dropped)}" if change.columns_dropped else "",
    )
    return paragraphs(
        counts,
        movements_table("Its total", change.totals),
        fields_table(change.fields),
        awards_table(change.awards, change.added + change.dropped + change.altered),
    )


def _editions_table(changes: Sequence[EditionChange]) -> str:
    rows = [
        {
            "Edition": each.edition,
            "Rows before": each.rows_before,
            "Rows now": each.rows_after,
            "Added": each.added,
            "Dropped": each.dropped,
            "Altered": each.altered,
            "Fields": listed((row["field"] for row in each.fields), 3) if each.fields else None,
        }
        for each in changes
    ]
    added = sum(each.added for each in changes)
    dropped = sum(each.dropped for each in changes)
    altered = sum(each.altered for each in changes)
    heading = f"The {len(changes):,} editions themselves: {added:,} added, {dropped:,} dropped, {altered:,} altered"
    return f"{heading}\n\n{_shortened_table(rows)}"


def _moved_text(moved: Sequence[MovedEdition]) -> str:
    if not moved:
        return "No edition's totals move."
    measures = dict.fromkeys(name for each in moved for name in each.totals)
    rows = [
        {
            "Edition": each.edition,
            "Awards": _count_text(each.awards_before, each.awards_after),
            "Suppliers": _count_text(each.suppliers_before, each.suppliers_after),
            **{name: _movement_text(each.totals[name]) if name in each.totals else "" for name in measures},
        }
        for each in moved
    ]
    span = moved[0].edition if len(moved) == 1 else f"from {moved[0].edition} to {moved[-1].edition}"
    return f"The totals of {counted(len(moved), 'edition')} move, {span}. They are now:\n\n{_shortened_table(rows)}"


def _shortened_table(rows: Sequence[Mapping[str, object]]) -> str:
    """A table with its middle left out."""
    hidden = len(rows) - 2 * _ROWS_AT_EACH_END
    if hidden > 1:
        middle = dict.fromkeys(rows[0]) | {"Edition": f"... {hidden:,} more"}
        rows = [*rows[:_ROWS_AT_EACH_END], middle, *rows[-_ROWS_AT_EACH_END:]]
    return filled_table(rows, rows[0].keys() - {"Edition", "Fields"})


def _movement_text(movement: Movement) -> str:
    before, after = movement.before, movement.after
    if before.total != after.total:
        return f"{money(after.total)} ({money(movement.net_change, signed=True)})"
    if before.unparsed != after.unparsed:
        return f"{_count_text(before.unparsed, after.unparsed)} unparsed"
    return "" if before.parsed == after.parsed else f"{money(after.total)} (same)"


def _count_text(before: int, after: int) -> str:
    return "" if before == after else f"{after:,} ({after - before:+,})"


def _rows(count: int | None) -> str:
    return "no file" if count is None else counted(count, "row")

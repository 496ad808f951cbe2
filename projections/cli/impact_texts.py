"""A revision's impact as people read it. It stays short however many editions move; the JSON has them all."""

from collections.abc import Mapping, Sequence

from ledger.errors import counted, listed
from projections.cli.summary_texts import covered
from projections.cli.tables import filled_table
from projections.cli.terminal import table_text
from projections.cli.texts import awards_table, difference_text, fields_table
from projections.impact import EditionChange, Impact, MovedEdition
from projections.money import money
from projections.net_diff import Movement

_IN_DETAIL = 2  # editions
_AT_EACH_END = 4  # rows of a long table


def impact_text(impact: Impact) -> str:
    editions = impact.editions
    parts = [*map(_edition_text, editions)] if len(editions) <= _IN_DETAIL else [_editions_table(editions)]
    return "\n\n".join([*parts, _moved_text(impact.moved_editions), f"The latest view\n{difference_text(impact)}"])


def _edition_text(change: EditionChange) -> str:
    lines = [
        f"Edition {change.edition} itself: {_rows(change.rows_before)} before, {_rows(change.rows_after)} now",
        f"Its awards: {change.added:,} added, {change.dropped:,} dropped, {change.altered:,} altered",
    ]
    for what, columns in (("added", change.columns_added), ("dropped", change.columns_dropped)):
        if columns:
            lines.append(f"Columns {what}: {listed(columns)}")
    parts = ["\n".join(lines)]
    totals = [
        (name, covered(each.before), covered(each.after), money(each.net_change, signed=True))
        for name, each in change.totals.items()
        if each.before.nonblank or each.after.nonblank
    ]
    if totals:
        parts.append(table_text(("Its total", "Before", "After", "Net change"), totals, [1, 2, 3]))
    changed = change.added + change.dropped + change.altered
    parts += [fields_table(change.fields), awards_table(change.awards, changed)]
    return "\n\n".join(filter(None, parts))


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
    added, dropped, altered = (sum(getattr(each, name) for each in changes) for name in ("added", "dropped", "altered"))
    heading = f"The {len(changes):,} editions themselves: {added:,} added, {dropped:,} dropped, {altered:,} altered"
    return f"{heading}\n\n{_ends(rows)}"


def _moved_text(moved: Sequence[MovedEdition]) -> str:
    if not moved:
        return "No edition's totals move."
    rows = []
    for each in moved:
        row: dict[str, object] = {"Edition": each.edition}
        row["Awards"] = _count_text(each.awards_before, each.awards_after)
        row["Suppliers"] = _count_text(each.suppliers_before, each.suppliers_after)
        rows.append(row | {name: _movement_text(movement) for name, movement in each.totals.items()})
    headings = dict.fromkeys(heading for row in rows for heading in row)
    span = moved[0].edition if len(moved) == 1 else f"from {moved[0].edition} to {moved[-1].edition}"
    table = _ends([{heading: row.get(heading) for heading in headings} for row in rows])
    return f"The totals of {counted(len(moved), 'edition')} move, {span}. They are now:\n\n{table}"


def _ends(rows: Sequence[Mapping[str, object]]) -> str:
    """A table with its middle left out."""
    if len(rows) > 2 * _AT_EACH_END + 1:
        middle = dict.fromkeys(rows[0]) | {"Edition": f"... {len(rows) - 2 * _AT_EACH_END:,} more"}
        rows = [*rows[:_AT_EACH_END], middle, *rows[-_AT_EACH_END:]]
    return filled_table(rows, rows[0].keys() - {"Edition", "Fields"})


def _movement_text(movement: Movement) -> str:
    before, after = movement.before, movement.after
    if before.total != after.total:
        return f"{money(after.total)} ({money(movement.net_change, signed=True)})"
    unparsed = before.nonblank - before.parsed, after.nonblank - after.parsed
    if unparsed[0] != unparsed[1]:
        return f"{_count_text(*unparsed)} unparsed"
    return "" if before.parsed == after.parsed else f"{money(after.total)} (same)"


def _count_text(before: int, after: int) -> str:
    return "" if before == after else f"{after:,} ({after - before:+,})"


def _rows(count: int | None) -> str:
    return "no file" if count is None else counted(count, "row")

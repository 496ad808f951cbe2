"""What differs between two points."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ledger.errors import clipped, counted
from projections.cli.texts.summary import total_text
from projections.cli.texts.tables import filled_table, lines, paragraphs, table_text
from projections.diff import Matching, SignalledDifference
from projections.results.display import money
from projections.spans.net_diff import Difference, Movement

_FIELDS_SHOWN = 12
_NAME_WIDTH = 32
_FIELDS_WIDTH = 80
_PARTS = {
    "Added": "obligated_added",
    "Rises": "obligated_rises",
    "Falls": "obligated_falls",
    "Dropped": "obligated_dropped",
    "Net change": "obligated_net_change",
}


def difference_text(difference: Difference) -> str:
    changed = difference.added + difference.dropped + difference.altered
    return paragraphs(_overview(difference), fields_table(difference.fields), awards_table(difference.awards, changed))


def signalled_text(difference: SignalledDifference, groups: Sequence[dict[str, Any]] | None, limit: int | None) -> str:
    """With filters, the figures of all awards and of those that match stand under headings that say which."""
    matching = difference.matching
    listing = awards_table(difference.awards, matching.awards) if groups is None else _groups_table(groups, limit)
    retracted = _signal_counts("Signals taken back, in awards", matching.retracted)
    if matching.filters:
        overview = _overview(difference, "All awards, unfiltered")
        return paragraphs(overview, lines(_matching_text(matching), retracted), listing)
    signals = _signal_counts("Signals, in awards", difference.signals)
    if difference.signals != matching.signals:
        signals += "\nSome of those awards ended as they began. --signal any lists them too."
    return paragraphs(_overview(difference), lines(signals, retracted), fields_table(difference.fields), listing)


def _matching_text(matching: Matching) -> str:
    counts = {
        "added": matching.added,
        "dropped": matching.dropped,
        "altered": matching.altered,
        "the same at both ends": matching.unchanged,
    }
    heading = f"Matching {matching.filters}: {counted(matching.awards, 'award')}"
    if matching.awards:
        heading += f" ({', '.join(f'{count:,} {kind}' for kind, count in counts.items() if count)})"
    net = matching.obligated_net_change
    return lines(
        heading,
        "" if net is None else f"Their net change in obligations: {money(net, signed=True)}",
        _signal_counts("Their signals, in awards", matching.signals),
    )


def _overview(difference: Difference, heading: str = "Latest observed awards") -> str:
    returned = f" ({difference.returned:,} of them returned)" if difference.returned else ""
    counts = [
        f"{heading}: {difference.added:,} added{returned}, {difference.dropped:,} dropped, "
        f"{difference.altered:,} altered"
    ]
    if difference.labels_changed:
        counts.append(f"Reconstructed labels: {difference.labels_changed:,} changed")
    if difference.disagreements_gained or difference.disagreements_lost:
        counts.append(
            f"Disagreements with the publisher's labels: {difference.disagreements_gained:,} gained, "
            f"{difference.disagreements_lost:,} lost"
        )
    return paragraphs(
        f"From {difference.before.in_words()}\nto   {difference.after.in_words()}",
        lines(*counts),
        movements_table("Total", difference.totals),
    )


def movements_table(heading: str, totals: Mapping[str, Movement]) -> str:
    rows = [
        (name, total_text(each.before), total_text(each.after), money(each.net_change, signed=True))
        for name, each in totals.items()
        if each.before.nonblank or each.after.nonblank
    ]
    return table_text((heading, "Before", "After", "Net change"), rows, right=[1, 2, 3]) if rows else ""


def _signal_counts(heading: str, counts: Mapping[str, int]) -> str:
    return f"{heading}: {', '.join(f'{name} {count:,}' for name, count in counts.items())}" if counts else ""


def fields_table(fields: Sequence[dict[str, Any]]) -> str:
    rows = [{"Field": row["field"], "Group": row["field_group"], "Awards": row["awards"]} for row in fields]
    return filled_table(rows[:_FIELDS_SHOWN], total=len(rows))


def awards_table(awards: Sequence[dict[str, Any]], total: int) -> str:
    has_before = any(row["obligated_before"] is not None for row in awards)
    after = "After" if has_before else "Obligated after"
    rows = [
        {
            "Award": row["award_id"],
            "Supplier": clipped(row.get("supplier_name") or row.get("supplier_id") or "", _NAME_WIDTH),
            "Agency": clipped(row.get("agency") or "", _NAME_WIDTH),
            "Change": _change(row),
            "Signals": ", ".join(row.get("signals", ())),
            "Taken back": ", ".join(row.get("retracted", ())),
            "Obligated before": _amount(row["obligated_before"]),
            after: _amount(row["obligated_after"]),
            "Fields": clipped(", ".join(change["field"] for change in row["fields"]), _FIELDS_WIDTH),
        }
        for row in awards
    ]
    return filled_table(rows, ("Obligated before", after), total)


def _groups_table(groups: Sequence[dict[str, Any]], limit: int | None) -> str:
    rows = []
    for group in groups[:limit]:
        key = next(iter(group))  # the column that it is grouped by
        heading = "Agency" if key == "agency" else "Supplier"
        name = group.get("supplier_name") if key == "supplier_id" else None
        amounts = {part: _amount(group.get(column), signed=True) for part, column in _PARTS.items()}
        rows.append({heading: group[key] or "(none)", "Name": name, "Awards": group["awards"], **amounts})
    return filled_table(rows, _PARTS, len(groups))


def _amount(amount: Decimal | None, *, signed: bool = False) -> str:
    return "" if amount is None else money(amount, signed=signed)


def _change(row: dict[str, Any]) -> str:
    """In a feed of whole lists, also when the award left or came back."""
    left_in, returned_in = row.get("left_in") or "", row.get("returned_in") or ""
    if row["change"] in ("dropped", "unchanged") and left_in > returned_in:
        return f"left in {left_in}"
    if row["change"] in ("added", "unchanged") and returned_in:
        return f"returned in {returned_in}"
    return str(row["change"])

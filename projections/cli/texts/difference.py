"""What differs between two points."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from ledger.errors import clipped, counted
from ledger.model.feeds.feed import Feed
from ledger.model.keys import UNMATCHED
from projections.cli.texts.summary import is_plain_list, total_text
from projections.cli.texts.tables import filled_table, lines, paragraphs, table_text
from projections.diff import Matching, SignalledDifference
from projections.results.display import money
from projections.spans.net_diff import Difference, Movement
from projections.summary import Point

_FIELDS_SHOWN = 12
_NAME_WIDTH = 32
_FIELDS_WIDTH = 80
_UNMATCHED_ROW = {"added": "row came", "dropped": "row went"}
_UNMATCHED_KEY = {"added": "one row again", "dropped": "now several rows"}
_GROUP_HEADINGS = {"agency": "Agency", "parent": "Parent", "supplier_id": "Supplier", "supplier_name": "Supplier"}
_NET_CHANGE_TERMS = {
    "Added": "obligated_added",
    "Rises": "obligated_rises",
    "Falls": "obligated_falls",
    "Dropped": "obligated_dropped",
    "Net change": "obligated_net_change",
}


def difference_text(difference: Difference) -> str:
    return paragraphs(
        _ends(difference),
        lines(_counts("Latest observed awards", difference), _labels(difference)),
        movements_table("Total", difference.totals),
        fields_table(difference.fields),
        awards_table(difference.awards, difference.added + difference.dropped + difference.altered),
    )


def signalled_text(
    difference: SignalledDifference, feed: Feed, groups: Sequence[dict[str, Any]] | None, limit: int | None
) -> str:
    """With filters, the awards that match come first. The figures of all awards follow, and say that they are."""
    matching, is_list = difference.matching, is_plain_list(feed)
    if groups is None:
        listing = awards_table(difference.awards, matching.awards, feed.amount_name)
    else:
        listing = _groups_table(groups, limit)
    ends = _ends(difference, _list_in_words if is_list else Point.in_words)
    retracted = _signal_counts("Signals taken back, in awards", matching.retracted)
    heading = "All awards, unfiltered" if matching.filters else "Awards" if is_list else "Latest observed awards"
    overview = paragraphs(
        lines(_counts(heading, difference), "" if is_list else _labels(difference)),
        movements_table("Total", difference.totals, feed.amount_name),
    )
    if matching.filters:
        return paragraphs(ends, lines(_matching_text(matching, feed), retracted), listing, overview)
    signals = _signal_counts("Signals, in awards", difference.signals)
    if difference.signals != matching.signals:
        signals += "\nSome of those awards ended as they began. --signal any lists them too."
    return paragraphs(ends, overview, lines(signals, retracted), fields_table(difference.fields), listing)


def _matching_text(matching: Matching, feed: Feed) -> str:
    counts = {
        "added": matching.added,
        "dropped": matching.dropped,
        "altered": matching.altered,
        "the same at both ends": matching.unchanged,
    }
    heading = f"Matching {matching.filters}: {counted(matching.awards, 'award')}"
    if matching.awards:
        heading += f" ({', '.join(f'{count:,} {kind}' for kind, count in counts.items() if count)})"
    net = f"Their net change in {feed.amount_words}: {matching.net_change_in_words()}"
    return lines(
        heading,
        "" if matching.obligated_net_change is None else net,
        _signal_counts("Their signals, in awards", matching.signals),
    )


def _ends(difference: Difference, in_words: Callable[[Point], str] = Point.in_words) -> str:
    return f"From {in_words(difference.before)}\nto   {in_words(difference.after)}"


def _list_in_words(point: Point) -> str:
    which = f"the list of {point.edition}" if point.edition else "before the first list"
    return f"{which} (checkpoint {point.checkpoint}, history version {point.history_version})"


def _counts(heading: str, difference: Difference) -> str:
    returned = f" ({difference.returned:,} of them returned)" if difference.returned else ""
    added = f"{difference.added:,} added{returned}"
    return f"{heading}: {added}, {difference.dropped:,} dropped, {difference.altered:,} altered"


def _labels(difference: Difference) -> str:
    gained, lost = difference.disagreements_gained, difference.disagreements_lost
    return lines(
        f"Reconstructed labels: {difference.labels_changed:,} changed" if difference.labels_changed else "",
        f"Disagreements with the publisher's labels: {gained:,} gained, {lost:,} lost" if gained or lost else "",
    )


def movements_table(heading: str, totals: Mapping[str, Movement], amount_name: str | None = None) -> str:
    names = {"obligated": amount_name}
    rows = [
        (names.get(name) or name, total_text(each.before), total_text(each.after), money(each.net_change, signed=True))
        for name, each in totals.items()
        if each.before.nonblank or each.after.nonblank
    ]
    return table_text((heading, "Before", "After", "Net change"), rows, right=[1, 2, 3]) if rows else ""


def _signal_counts(heading: str, counts: Mapping[str, int]) -> str:
    return f"{heading}: {', '.join(f'{name} {count:,}' for name, count in counts.items())}" if counts else ""


def fields_table(fields: Sequence[dict[str, Any]]) -> str:
    rows = [{"Field": row["field"], "Group": row["field_group"], "Awards": row["awards"]} for row in fields]
    return filled_table(rows[:_FIELDS_SHOWN], total=len(rows))


def awards_table(awards: Sequence[dict[str, Any]], total: int, amount_name: str | None = None) -> str:
    amount = amount_name[0].upper() + amount_name[1:] if amount_name else "Obligated"
    has_before = any(row["obligated_before"] is not None for row in awards)
    before, after = f"{amount} before", "After" if has_before else f"{amount} after"
    rows = [
        {
            "Award": row["award_id"],
            "Supplier": clipped(row.get("supplier_name") or row.get("supplier_id") or "", _NAME_WIDTH),
            "Agency": clipped(row.get("agency") or "", _NAME_WIDTH),
            "Change": _change(row),
            "Signals": ", ".join(row.get("signals", ())),
            "Taken back": ", ".join(row.get("retracted", ())),
            before: _amount(row["obligated_before"]),
            after: _amount(row["obligated_after"]),
            "Fields": clipped(", ".join(change["field"] for change in row["fields"]), _FIELDS_WIDTH),
        }
        for row in awards
    ]
    return filled_table(rows, (before, after), total)


def _groups_table(groups: Sequence[dict[str, Any]], limit: int | None) -> str:
    rows = []
    for group in groups[:limit]:
        key = next(iter(group))  # the column that it is grouped by
        heading = _GROUP_HEADINGS.get(key) or (f"{key} (source)" if key in (*_NET_CHANGE_TERMS, "Name") else key)
        name = group.get("supplier_name") if key == "supplier_id" else None
        amounts = {part: _amount(group.get(column), signed=True) for part, column in _NET_CHANGE_TERMS.items()}
        rows.append({heading: group[key] or "(none)", "Name": name, "Awards": group["awards"], **amounts})
    return filled_table(rows, _NET_CHANGE_TERMS, len(groups))


def _amount(amount: Decimal | None, *, signed: bool = False) -> str:
    return "" if amount is None else money(amount, signed=signed)


def _change(row: dict[str, Any]) -> str:
    """In a feed of whole lists, also when the award left or came back."""
    left_in, returned_in = row.get("left_in") or "", row.get("returned_in") or ""
    if "unmatched" in row.get("signals", ()) and not (row["change"] == "dropped" and left_in > returned_in):
        words = _UNMATCHED_ROW if re.search(UNMATCHED, row["award_id"]) else _UNMATCHED_KEY
        return words.get(row["change"], str(row["change"]))
    if row["change"] in ("dropped", "unchanged") and left_in > returned_in:
        return f"left in {left_in}"
    if row["change"] in ("added", "unchanged") and returned_in:
        return f"returned in {returned_in}"
    return str(row["change"])

"""Results as people read them."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ledger.errors import clipped, counted
from ledger.log.history import History
from ledger.verification.verify import Verification
from projections.cli.summary_texts import covered
from projections.cli.tables import filled_table
from projections.cli.terminal import table_text
from projections.money import money
from projections.story import Step

if TYPE_CHECKING:
    from projections.diff import SignalledDifference
    from projections.net_diff import Difference
    from projections.summary import Point

_FIELDS_SHOWN = 12
_NAME_WIDTH = 32
_PARTS = {
    "Added": "obligated_added",
    "Rises": "obligated_rises",
    "Falls": "obligated_falls",
    "Dropped": "obligated_dropped",
    "Net change": "obligated_net_change",
}


def difference_text(difference: "Difference") -> str:
    changed = difference.added + difference.dropped + difference.altered
    return _joined(_overview(difference), fields_table(difference.fields), awards_table(difference.awards, changed))


def signalled_text(difference: "SignalledDifference", groups: Sequence[dict[str, Any]] | None, most: int | None) -> str:
    """With filters, the figures of all awards and of those that match stand under headings that say which."""
    matching = difference.matching
    listing = awards_table(difference.awards, matching.awards) if groups is None else _groups_table(groups, most)
    retracted = _signal_counts("Signals taken back, in awards", matching.retracted)
    if not matching.filters:
        signals = _signal_counts("Signals, in awards", difference.signals)
        if difference.signals != matching.signals:
            signals += "\nSome of those awards ended as they began. --signal any lists them too."
        return _joined(
            _overview(difference), _joined(signals, retracted, gap="\n"), fields_table(difference.fields), listing
        )
    counts = {"added": matching.added, "dropped": matching.dropped, "altered": matching.altered}
    counts["the same at both ends"] = matching.unchanged
    heading = f"Matching {matching.filters}: {counted(matching.awards, 'award')}"
    if matching.awards:
        heading += f" ({', '.join(f'{count:,} {kind}' for kind, count in counts.items() if count)})"
    net = matching.obligated_net_change
    figures = [
        heading,
        "" if net is None else f"Their net change in obligations: {money(net, signed=True)}",
        _signal_counts("Their signals, in awards", matching.signals),
        retracted,
    ]
    return _joined(_overview(difference, "All awards, unfiltered"), _joined(*figures, gap="\n"), listing)


def story_text(steps: Sequence[Step], history: History) -> str:
    lines = []
    for step in steps:
        lead = f"{step.checkpoint:>5}  v{step.history_version:<3} {step.time:%Y-%m-%d %H:%M:%S}Z  {step.actor}"
        lines.append(f"{lead}  {step.message}")
        lines += [f"{'':12}{note}" for note in [*([f"Reason: {step.reason}"] if step.reason else []), *step.notes]]
    held = dict.fromkeys(step.edition for step in steps if step.action == "quarantine" and step.resolved_by is None)
    return "\n".join(
        [
            *lines,
            "",
            f"In quarantine: {', '.join(map(str, held)) or 'nothing'}",
            "Open gaps: "
            f"{', '.join(('at ' if gap.skipped else 'before ') + gap.before for gap in history.gaps) or 'none'}",
            f"Head: {history.head}",
        ]
    )


def verification_text(result: Verification) -> str:
    checked = (
        f"the log through checkpoint {result.checkpoint}, and "
        f"{counted(result.objects, 'object')} ({result.bytes:,} bytes)"
    )
    return "\n".join(
        [
            *(f"DAMAGED {each.key} {each.problem}" for each in result.problems),
            *(f"Unreferenced, and harmless: {key}" for key in result.unreferenced),
            f"Verified {checked}.\nHead: {result.head}" if result.ok else f"Checked {checked}.",
        ]
    )


def _overview(difference: "Difference", heading: str = "Latest observed awards") -> str:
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
    totals = [
        (name, covered(each.before), covered(each.after), money(each.net_change, signed=True))
        for name, each in difference.totals.items()
        if each.before.nonblank or each.after.nonblank
    ]
    return _joined(
        f"From {_point(difference.before)}\nto   {_point(difference.after)}",
        "\n".join(counts),
        table_text(("Total", "Before", "After", "Net change"), totals, [1, 2, 3]) if totals else "",
    )


def _signal_counts(heading: str, counts: Mapping[str, int]) -> str:
    return f"{heading}: {', '.join(f'{name} {count:,}' for name, count in counts.items())}" if counts else ""


def fields_table(fields: Sequence[dict[str, Any]]) -> str:
    rows = [{"Field": row["field"], "Group": row["field_group"], "Awards": row["awards"]} for row in fields]
    return filled_table(rows[:_FIELDS_SHOWN], total=len(rows))


def awards_table(awards: Sequence[dict[str, Any]], total: int) -> str:
    rows = [
        {
            "Award": row["award_id"],
            "Supplier": clipped(row.get("supplier_name") or row.get("supplier_id") or "", _NAME_WIDTH),
            "Agency": clipped(row.get("agency") or "", _NAME_WIDTH),
            "Change": _change(row),
            "Signals": ", ".join(row.get("signals", ())),
            "Taken back": ", ".join(row.get("retracted", ())),
            "Obligated before": _amount(row["obligated_before"]),
            "After": _amount(row["obligated_after"]),
            "Fields": clipped(", ".join(change["field"] for change in row["fields"]), 80),
        }
        for row in awards
    ]
    if not any(row["Obligated before"] for row in rows):
        rows = [{"Obligated after" if name == "After" else name: row[name] for name in row} for row in rows]
    return filled_table(rows, ("Obligated before", "After", "Obligated after"), total)


def _groups_table(groups: Sequence[dict[str, Any]], most: int | None) -> str:
    rows = []
    for group in groups[:most]:
        key = next(iter(group))
        row = {"Agency" if key == "agency" else "Supplier": group[key] or "(none)"}
        row["Name"] = group.get("supplier_name") if key == "supplier_id" else None
        row["Awards"] = group["awards"]
        rows.append(row | {heading: _amount(group.get(name), signed=True) for heading, name in _PARTS.items()})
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


def _point(point: "Point") -> str:
    return (
        f"checkpoint {point.checkpoint}, history version {point.history_version}, "
        f"through {point.edition or 'no edition'}"
    )


def _joined(*parts: str, gap: str = "\n\n") -> str:
    return gap.join(filter(None, parts))

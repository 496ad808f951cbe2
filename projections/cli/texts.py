"""Results as people read them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ledger.errors import counted
from ledger.faults import clipped
from ledger.log.history import History
from ledger.model.feeds.feed import Feed
from ledger.verification.verify import Verification
from ledger.writing.notes import span
from projections.cli.terminal import table_text
from projections.money import money
from projections.story import Step

if TYPE_CHECKING:
    from projections.diff import Difference
    from projections.summary import Point, Total

_FIELDS_SHOWN = 12
_UNSAID = (
    "The first is right if a release has only the awards that changed lately, and the second if it is the whole list.\n"
    'To say which, give the feed releases = "window" or releases = "snapshot", with `feed correct`.'
)


def summary_text(figures: dict[str, Any], feed: Feed) -> str:
    from projections.summary import Total

    where = f"checkpoint {figures['checkpoint']}, history version {figures['history_version']}"
    if not figures["editions"]:
        return f"No editions yet ({where}). `award-ledger append` loads one."
    counts = [
        (
            "Awards",
            figures["awards"],
            "in the newest list" if feed.is_snapshot else "each counted once, as latest observed",
        ),
        ("Suppliers", figures["suppliers"], ""),
        ("Content states", figures["content_states"], ""),
        ("Memberships", figures["memberships"], "appearances of an award in a release"),
        ("  new", figures["new"], "first observed, not newly awarded"),
        ("  unchanged", figures["unchanged"], ""),
        ("  updated", figures["updated"], _updates(figures)),
    ]
    if feed.is_snapshot:
        counts.append(("Left the list", figures["awards_left"], "each time counted"))
        counts.append(("Returned", figures["awards_returned"], ""))
    if figures["label_disagreements"]:
        counts.append(("Label disagreements", figures["label_disagreements"], "with the publisher; see `log`"))
    totals = {measure: Total.read(figures, f"{measure}_latest") for measure in feed.measure_columns}
    parts = [
        f"{counted(figures['editions'], 'edition')} through {figures['edition']} ({where})",
        table_text((), counts),
    ]
    if totals and "awards_newest" in figures:
        newest = {measure: Total.read(figures, f"{measure}_newest", "awards_newest") for measure in totals}
        parts += [
            _totals_table("Every award ever seen", totals),
            _totals_table("Newest edition alone", newest),
            _UNSAID,
        ]
    elif totals:
        parts.append(_totals_table("Latest observed", totals))
    if "obligated" in totals and figures["memberships"] > figures["awards"]:
        naive = _covered(Total.read(figures, "obligated_all_memberships", "memberships"))
        parts.append(f"Adding up every release's obligations would double count, and give {naive}.")
    remarks = [
        *(f"Open gap {'at' if gap.skipped else 'before'} {gap.before}: {gap.reason}" for gap in figures["open_gaps"]),
        *(f"No release's source window covers {span(days)}." for days in figures["uncovered_days"]),
        *(
            f"{each['edition']} was accepted although it may be cut short: {each['reason']}"
            for each in figures["truncations"]
        ),
        *figures["caveats"],
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(remarks)]))


def suppliers_text(rows: Sequence[dict[str, Any]]) -> str:
    cells = [
        (
            row["supplier_id"] or "(no supplier)",
            row["supplier_name"],
            money(row["obligated"]),
            *(row[name] for name in ("awards", "obligated_nonblank", "obligated_parsed")),
        )
        for row in rows
    ]
    return table_text(("Supplier", "Latest name", "Obligated", "Awards", "Nonblank", "Parsed"), cells, [2])


def difference_text(difference: "Difference") -> str:
    changed = difference.added + difference.dropped + difference.altered
    totals = [
        (name, _covered(each.before), _covered(each.after), money(each.net_change, signed=True))
        for name, each in difference.totals.items()
        if each.before.nonblank or each.after.nonblank
    ]
    fields = [(row["field"], row["field_group"], row["awards"]) for row in difference.fields]
    awards = [
        (
            row["award_id"],
            _change(row),
            *(row[name] if row[name] is None else money(row[name]) for name in ("obligated_before", "obligated_after")),
            clipped(", ".join(change["field"] for change in row["fields"]), 80),
        )
        for row in difference.awards
    ]
    returned = f" ({difference.returned:,} of them returned)" if difference.returned else ""
    parts = [
        f"From {_point(difference.before)}\nto   {_point(difference.after)}",
        f"Latest observed awards: {difference.added:,} added{returned}, {difference.dropped:,} "
        f"dropped, {difference.altered:,} altered\n"
        f"Reconstructed labels: {difference.labels_changed:,} changed; disagreements with the publisher: "
        f"{difference.disagreements_gained:,} gained, {difference.disagreements_lost:,} lost",
        totals and table_text(("Total", "Before", "After", "Net change"), totals, [1, 2, 3]),
        fields
        and table_text(("Field", "Group", "Awards"), fields[:_FIELDS_SHOWN]) + _more(len(fields) - _FIELDS_SHOWN),
        awards
        and table_text(("Award", "Change", "Obligated before", "After", "Fields"), awards, [2, 3])
        + _more(changed - len(awards)),
    ]
    return "\n\n".join(part for part in parts if isinstance(part, str))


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


def _totals_table(heading: str, totals: dict[str, "Total"]) -> str:
    rows = [
        (name, money(each.total), each.rows, each.nonblank, each.parsed, each.nonblank - each.parsed)
        for name, each in totals.items()
    ]
    return table_text((heading, "Total", "Rows", "Nonblank", "Parsed", "Unparsed"), rows, [1])


def _change(row: dict[str, Any]) -> str:
    """In a feed of whole lists, also when the award left or came back."""
    if row["change"] == "dropped" and row.get("left_in"):
        return f"left in {row['left_in']}"
    if row["change"] == "added" and row.get("returned_in"):
        return f"returned in {row['returned_in']}"
    return str(row["change"])


def _updates(figures: dict[str, Any]) -> str:
    if not figures["updated"]:
        return ""
    text = (
        f"in {counted(figures['updated_awards'], 'award')}; "
        f"{figures['updates_absent_from_previous_release']:,} skipped a release"
    )
    same = figures["updates_with_same_obligation"]
    return text if same is None else f"{text}; {same:,} left the obligation alone"


def _covered(total: "Total") -> str:
    if total.parsed == total.rows:
        return f"{money(total.total)} ({counted(total.rows, 'row')})"
    return f"{money(total.total)} ({counted(total.rows, 'row')}, {total.nonblank:,} nonblank, {total.parsed:,} parsed)"


def _point(point: "Point") -> str:
    return (
        f"checkpoint {point.checkpoint}, history version {point.history_version}, "
        f"through {point.edition or 'no edition'}"
    )


def _more(count: int) -> str:
    return f"\n... and {count:,} more" if count > 0 else ""

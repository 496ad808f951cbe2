"""A history's counts and totals as people read them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ledger.errors import counted
from ledger.model.feeds.feed import Feed
from ledger.writing.notes import span
from projections.cli.tables import filled_table
from projections.cli.terminal import table_text
from projections.money import money

if TYPE_CHECKING:
    from projections.summary import Total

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
        ("Content states", figures["content_states"], ""),
        ("Memberships", figures["memberships"], "appearances of an award in a release"),
        ("  new", figures["new"], "first observed, not newly awarded"),
        ("  unchanged", figures["unchanged"], ""),
        ("  updated", figures["updated"], _updates(figures)),
    ]
    if feed.columns.supplier_id or feed.supplier_ids:
        counts.insert(1, ("Suppliers", figures["suppliers"], ""))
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
        naive = covered(Total.read(figures, "obligated_all_memberships", "memberships"))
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


def suppliers_text(rows: Sequence[dict[str, Any]], feed: Feed) -> str:
    if not (feed.columns.supplier_id or feed.supplier_ids):
        return "This ledger's feed names no supplier ids. Give it `supplier_id` or `supplier_ids`, with `feed correct`."
    has_amounts = bool(feed.columns.obligated)
    cells = [
        {
            "Supplier": row["supplier_id"] or "(no supplier)",
            "Latest name": row["supplier_name"],
            "Obligated": money(row["obligated"]) if has_amounts else None,
            "Awards": row["awards"],
            "Nonblank": row["obligated_nonblank"] if has_amounts else None,
            "Parsed": row["obligated_parsed"] if has_amounts else None,
        }
        for row in rows
    ]
    return filled_table(cells, ["Obligated"]) or "No awards."


def covered(total: "Total") -> str:
    if total.parsed == total.rows:
        return f"{money(total.total)} ({counted(total.rows, 'row')})"
    return f"{money(total.total)} ({counted(total.rows, 'row')}, {total.nonblank:,} nonblank, {total.parsed:,} parsed)"


def _totals_table(heading: str, totals: dict[str, "Total"]) -> str:
    rows = [
        (name, money(each.total), each.rows, each.nonblank, each.parsed, each.nonblank - each.parsed)
        for name, each in totals.items()
    ]
    return table_text((heading, "Total", "Rows", "Nonblank", "Parsed", "Unparsed"), rows, [1])


def _updates(figures: dict[str, Any]) -> str:
    if not figures["updated"]:
        return ""
    text = (
        f"in {counted(figures['updated_awards'], 'award')}; "
        f"{figures['updates_absent_from_previous_release']:,} skipped a release"
    )
    same = figures["updates_with_same_obligation"]
    return text if same is None else f"{text}; {same:,} left the obligation alone"

"""A history's counts and totals as people read them."""

from collections.abc import Sequence
from typing import Any

from ledger.errors import counted
from ledger.model.feeds.feed import Feed
from ledger.writing.notes import span
from projections.cli.texts.tables import filled_table, lines, paragraphs, table_text
from projections.filters import has_role
from projections.results.display import money
from projections.summary import Summary, Total

_WHICH_TOTAL = (
    "The first is right if each file has only the awards that changed lately, and the second if it is the whole list.\n"
    'To say which, give the feed releases = "window" or releases = "snapshot", with `feed correct`.'
)


def summary_text(figures: Summary, feed: Feed) -> str:
    where = f"checkpoint {figures['checkpoint']}, history version {figures['history_version']}"
    if not figures["editions"]:
        return f"No editions yet ({where}). `award-ledger append` loads one."
    editions = counted(figures["editions"], "list" if is_plain_list(feed) else "edition")
    return paragraphs(
        f"{editions} through {figures['edition']} ({where})",
        _counts_table(figures, feed),
        _totals_text(figures, feed),
        _double_counting(figures, feed),
        _caveats(figures),
    )


def is_plain_list(feed: Feed) -> bool:
    """A feed with no manifest and no windows, whose texts say "list" and leave out the ledger's terms."""
    return not (feed.manifest or feed.is_window)


def _counts_table(figures: Summary, feed: Feed) -> str:
    which_awards = "in the newest list" if feed.is_snapshot else "each counted once, as latest observed"
    rows = [("Awards", figures["awards"], which_awards)]
    if has_role(feed, "supplier_id"):
        rows.append(("Suppliers", figures["suppliers"], ""))
    if is_plain_list(feed):
        rows.append(("Rows", figures["memberships"], "in all lists"))
    else:
        rows.append(("Content states", figures["content_states"], ""))
        rows.append(("Memberships", figures["memberships"], "appearances of an award in a release"))
    rows += [
        ("  new", figures["new"], "first observed, not newly awarded"),
        ("  unchanged", figures["unchanged"], ""),
        ("  updated", figures["updated"], _updates(figures, feed)),
    ]
    if feed.is_snapshot:
        rows.append(("Left the list", figures["awards_left"], "each time counted"))
        rows.append(("Returned", figures["awards_returned"], ""))
    if figures["label_disagreements"]:
        rows.append(("Label disagreements", figures["label_disagreements"], "with the publisher; see `log`"))
    return table_text((), rows)


def _totals_text(figures: Summary, feed: Feed) -> str:
    """Two tables if the feed does not say whether a release is the whole list."""
    latest = figures.totals(feed.measure_columns)
    if not latest:
        return ""
    if "awards_newest" not in figures:
        return _totals_table("Newest list" if feed.is_snapshot else "Latest observed", latest, feed)
    newest = figures.totals(latest, "newest")
    return paragraphs(
        _totals_table("Every award ever seen", latest, feed),
        _totals_table("Newest list alone" if is_plain_list(feed) else "Newest edition alone", newest, feed),
        _WHICH_TOTAL,
    )


def _double_counting(figures: Summary, feed: Feed) -> str:
    if is_plain_list(feed) or "obligated" not in feed.measure_columns or figures["memberships"] <= figures["awards"]:
        return ""
    naive = figures.totals(["obligated"], "all_memberships")["obligated"]
    return f"Adding up every release's {feed.amount_words} would double count, and give {total_text(naive)}."


def _caveats(figures: Summary) -> str:
    gaps = [f"Open gap {'at' if gap.skipped else 'before'} {gap.before}: {gap.reason}" for gap in figures["open_gaps"]]
    uncovered = [f"No release's source window covers {span(days)}." for days in figures["uncovered_days"]]
    truncations = [
        f"{each['edition']} was accepted although it may be cut short: {each['reason']}"
        for each in figures["truncations"]
    ]
    count = figures.get("unparsed_dates")
    dates = [f"These awards have {counted(count, 'unparsed date')}: kept as text, and NULL as a date."] if count else []
    return lines(*dates, *_unmatched(figures), *gaps, *uncovered, *truncations, *figures["caveats"])


def _unmatched(figures: Summary) -> list[str]:
    if not figures["unmatched"]:
        return []
    rows = f"The totals include {counted(figures['unmatched'], 'unmatched row')}"
    worth = "" if figures["obligated_unmatched"] is None else f", worth {money(figures['obligated_unmatched'])}"
    return [f"{rows}{worth}. Their key is blank, a placeholder or repeated, so they cannot be followed over time."]


def suppliers_text(rows: Sequence[dict[str, Any]], feed: Feed) -> str:
    if not has_role(feed, "supplier_id"):
        return "This ledger's feed names no supplier ids. Give it `supplier_id` or `supplier_ids`, with `feed correct`."
    has_amounts = bool(feed.columns.obligated)
    heading = f"Sum of {feed.amount_words}"
    cells = [
        {
            "Supplier": row["supplier_id"] or "(no supplier)",
            "Latest name": row["supplier_name"],
            heading: money(row["obligated"]) if has_amounts else None,
            "Awards": row["awards"],
            "Nonblank": row["obligated_nonblank"] if has_amounts else None,
            "Parsed": row["obligated_parsed"] if has_amounts else None,
        }
        for row in rows
    ]
    return filled_table(cells, [heading]) or "No awards."


def total_text(total: Total) -> str:
    """A sum with its coverage."""
    if total.parsed == total.rows:
        return f"{money(total.total)} ({counted(total.rows, 'row')})"
    return f"{money(total.total)} ({counted(total.rows, 'row')}, {total.nonblank:,} nonblank, {total.parsed:,} parsed)"


def _totals_table(heading: str, totals: dict[str, Total], feed: Feed) -> str:
    names = {"obligated": feed.amount_name}
    rows = [
        (names.get(name) or name, money(each.total), each.rows, each.nonblank, each.parsed, each.unparsed)
        for name, each in totals.items()
    ]
    return table_text((heading, "Total", "Rows", "Nonblank", "Parsed", "Unparsed"), rows, right=[1])


def _updates(figures: Summary, feed: Feed) -> str:
    if not figures["updated"]:
        return ""
    release = "list" if is_plain_list(feed) else "release"
    text = (
        f"in {counted(figures['updated_awards'], 'award')}; "
        f"{figures['updates_absent_from_previous_release']:,} skipped a {release}"
    )
    same = figures["updates_with_same_obligation"]
    return text if same is None else f"{text}; {same:,} left the {feed.amount_words} alone"

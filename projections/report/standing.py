"""Where the whole history stands at the report's end, from the small views that are kept."""

from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import Struct

from projections.base import BaseViews
from projections.engine import sql
from projections.filters import has_role
from projections.projecting import Projecting
from projections.projectors.releases import label_counts
from projections.report import charts
from projections.spans import Span
from projections.summary import Total, top_suppliers

SUPPLIERS = 8


class Movement(NamedTuple):
    """Of the obligated total, over the period."""

    before: Decimal
    after: Decimal

    @property
    def net(self) -> Decimal:
        return sql.EXACT.subtract(self.after, self.before)


class Standing(Struct, frozen=True, kw_only=True):
    latest: dict[str, Total]  # by measure
    newest: dict[str, Total] | None  # of the newest edition alone, where the feed does not say what its releases are
    naive: Total
    unreadable: int
    editions: list[dict[str, Any]]
    line: charts.Line | None
    suppliers: list[dict[str, Any]]


def standing_of(views: BaseViews, figures: dict[str, Any]) -> Standing:
    """`figures` is the summary."""
    feed, editions = views.history.feed, _editions(views)
    latest = {name: Total.read(figures, f"{name}_latest") for name in feed.measures}
    newest = None
    if "awards_newest" in figures:
        newest = {name: Total.read(figures, f"{name}_newest", "awards_newest") for name in feed.measures}
    balances = {row["edition"]: row["obligated_latest"] for row in editions if row["obligated_latest"] is not None}
    return Standing(
        latest=latest,
        newest=newest,
        naive=Total.read(figures, "obligated_all_memberships", "memberships"),
        unreadable=sum(total.nonblank - total.parsed for total in latest.values()),
        editions=editions,
        line=charts.total_line(balances) if len(balances) > 1 else None,
        suppliers=top_suppliers(views, SUPPLIERS) if has_role(feed, "supplier_id") else [],
    )


def movements(span: Span) -> tuple[Movement, Movement | None]:
    """The total's, and where the feed does not say what its releases are, that of the newest edition alone."""
    (total_before, newest_before), (total, newest) = map(_obligated, (span.before, span.after))
    feed = span.views.history.feed
    is_open = not (feed.is_snapshot or feed.is_window)
    return Movement(total_before, total), Movement(newest_before, newest) if is_open else None


def _obligated(projecting: Projecting) -> tuple[Decimal, Decimal]:
    """Of every award that counts, and of the last edition alone."""
    all_rows = "coalesce(obligated_all_memberships, 0)"
    select = f"""
        SELECT coalesce(obligated_latest, 0), {all_rows} - lag({all_rows}, 1, 0) OVER (ORDER BY edition)
        FROM {projecting.view("running_totals")} ORDER BY edition DESC LIMIT 1
    """
    ((total, newest),) = projecting.scan.connection.sql(select).fetchall() or [(Decimal(0), Decimal(0))]
    return total, newest


def _editions(views: BaseViews) -> list[dict[str, Any]]:
    counts = ("memberships", *label_counts(views.projecting.steps()))
    own = ", ".join(f"{name} - lag({name}, 1, 0) OVER (ORDER BY edition) AS {name}" for name in counts)
    return views.rows(f"SELECT edition, obligated_latest, awards, {own} FROM running_totals ORDER BY edition")

"""The totals of all awards at the report's end, from the small views that are kept. A filtered report has none."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from projections.engine.engine import Engine
from projections.filters import has_role
from projections.projectors.releases import label_counts
from projections.report import charts
from projections.summary import Summary, Total, top_suppliers

if TYPE_CHECKING:
    from projections.views import Views

SUPPLIERS = 8


class Totals(Struct, frozen=True, kw_only=True):
    awards: int
    supplier_count: int
    label_disagreements: int
    latest: dict[str, Total]  # by measure
    newest: dict[str, Total] | None  # of the newest edition alone, where the feed does not say what its releases are
    naive: Total  # the obligations of every row of every edition
    unparsed: int  # amounts
    editions: list[dict[str, Any]]
    line: charts.Line | None
    suppliers: list[dict[str, Any]]


def totals_of(views: "Views", figures: Summary) -> Totals:
    feed, editions = views.history.feed, _editions(views.engine)
    latest = figures.totals(feed.measures)
    balances = {row["edition"]: row["obligated_latest"] for row in editions if row["obligated_latest"] is not None}
    return Totals(
        awards=figures["awards"],
        supplier_count=figures["suppliers"],
        label_disagreements=figures["label_disagreements"],
        latest=latest,
        newest=figures.totals(feed.measures, "newest") if "awards_newest" in figures else None,
        naive=figures.totals(["obligated"], "all_memberships")["obligated"],
        unparsed=sum(total.unparsed for total in latest.values()),
        editions=editions,
        line=charts.total_line(balances) if len(balances) > 1 else None,
        suppliers=top_suppliers(views, SUPPLIERS) if has_role(feed, "supplier_id") else [],
    )


def _editions(engine: Engine) -> list[dict[str, Any]]:
    """Each edition's running totals, with the counts of its own rows."""
    counts = ("memberships", *label_counts(engine.history.feed))
    own = ", ".join(f"{name} - lag({name}, 1, 0) OVER (ORDER BY edition) AS {name}" for name in counts)
    return engine.rows(
        f"SELECT edition, obligated_latest, awards, {own} FROM {engine.scan.view('running_totals')} ORDER BY edition"
    )

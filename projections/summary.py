"""The headline figures of a history."""

from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from ledger.log.history import History, uncovered_days
from ledger.model.feeds.feed import MEASURES
from projections.engine.fragments import coverage, latest
from projections.views import Views


class Point(Struct, frozen=True):
    """Where a result stands, on both time axes."""

    checkpoint: int
    head: str
    history_version: int
    edition: str | None

    @classmethod
    def of(cls, history: History) -> "Point":
        return cls(history.checkpoint, history.head, history.history_version, history.edition)


class Total(Struct, frozen=True):
    """A sum never travels without its coverage. A total of nothing is None."""

    total: Decimal | None
    rows: int
    nonblank: int
    parsed: int

    @classmethod
    def read(cls, row: dict[str, Any], name: str, rows: str = "awards") -> "Total":
        return cls(row[name], row[rows], row[f"{name}_nonblank"], row[f"{name}_parsed"])


def summary(views: Views) -> dict[str, Any]:
    """The last row of `running_totals`, with what the log says of it."""
    history, totals = views.history, views.relation("running_totals")
    figures = dict.fromkeys(totals.columns) | {
        name: 0 for name, kind in zip(totals.columns, totals.types, strict=True) if kind == "BIGINT"
    }
    for last in views.rows("FROM running_totals ORDER BY edition DESC LIMIT 1"):
        figures = last
    del figures["edition"], figures["edition_date"]
    return {
        **asdict(Point.of(history)),
        "editions": len(history.releases),
        "feed": history.feed.name,
        **figures,
        "open_gaps": history.gaps,
        "uncovered_days": uncovered_days(history.releases),
        "caveats": history.feed.caveats,
    }


def latest_totals(views: Views) -> dict[str, Total]:
    """Each measure over the latest observed awards, by the quicker way."""
    if views.is_built("running_totals"):
        figures = summary(views)
        return {measure: Total.read(figures, f"{measure}_latest") for measure in MEASURES}
    with views.working("Adding up balances"):
        (row,) = views.rows(f"SELECT count(*) AS awards, {coverage(views.scan)} FROM ({latest(views.scan)})")
    return {measure: Total.read(row, measure) for measure in MEASURES}


def top_suppliers(views: Views, top: int | None = 20) -> list[dict[str, Any]]:
    """By obligated balance. The awards with no supplier are one row among them."""
    return views.rows("FROM suppliers ORDER BY obligated DESC NULLS LAST, awards DESC, supplier_id LIMIT ?", [top])

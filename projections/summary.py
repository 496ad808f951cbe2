"""The headline figures of a history."""

from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from ledger.log.history import History, uncovered_days
from projections.base import BaseViews
from projections.engine import sql
from projections.projecting import Projecting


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


def summary(views: BaseViews) -> dict[str, Any]:
    """The last row of `running_totals`, with what the log says of it."""
    history, feed = views.history, views.history.feed
    with views.working("Adding up balances"):
        figures = _last_totals(views.projecting)
        if not (feed.is_snapshot or feed.is_window):
            figures |= _newest_edition(views.projecting)
    truncations = ((release.edition, history.loads[release.id].event.truncation_reason) for release in history.releases)
    return {
        **asdict(Point.of(history)),
        "editions": len(history.releases),
        "feed": feed.name,
        **figures,
        "open_gaps": history.gaps,
        "uncovered_days": uncovered_days(history.releases),
        "truncations": [{"edition": edition, "reason": reason} for edition, reason in truncations if reason],
        "caveats": feed.caveats,
    }


def latest_totals(projecting: Projecting) -> dict[str, Total]:
    """Each measure over the latest observed awards."""
    figures = _last_totals(projecting)
    return {measure: Total.read(figures, f"{measure}_latest") for measure in projecting.scan.feed.measures}


def top_suppliers(views: BaseViews, top: int | None = 20) -> list[dict[str, Any]]:
    """By obligated balance. The awards with no supplier are one row among them."""
    return views.rows("FROM suppliers ORDER BY obligated DESC NULLS LAST, awards DESC, supplier_id LIMIT ?", [top])


def _last_totals(projecting: Projecting) -> dict[str, Any]:
    totals = projecting.view("running_totals")
    last = projecting.scan.connection.sql(
        f"SELECT * EXCLUDE (edition, edition_date) FROM {totals} ORDER BY edition DESC LIMIT 1"
    )
    of_nothing = {name: 0 if kind == "BIGINT" else None for name, kind in zip(last.columns, last.types, strict=True)}
    return next(iter(sql.dictionaries(last)), of_nothing)


def _newest_edition(projecting: Projecting) -> dict[str, Any]:
    """The right total if each release is the whole list, which such a feed leaves open."""
    scan = projecting.scan
    figures = ["coalesce(sum(memberships), 0) AS awards_newest"]
    for each in scan.feed.measures:
        figures += [
            f"sum({each}) AS {each}_newest",
            f"coalesce(sum({each}_parsed + {each}_unparsed), 0) AS {each}_newest_nonblank",
            f"coalesce(sum({each}_parsed), 0) AS {each}_newest_parsed",
        ]
    step = projecting.kept("running_totals", scan.releases[-1:])
    return sql.dictionaries(scan.connection.sql(f"SELECT {', '.join(figures)} FROM {step}"))[0]

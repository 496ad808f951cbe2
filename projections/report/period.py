"""What a period's changes add up to: the net change, what made it, and who moved most.

Every figure here counts all the changes that fit the filters, however many of them the list has room for.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from msgspec import Struct

from projections.base import BaseViews
from projections.engine import sql
from projections.filters import Filters, has_role
from projections.projecting import Projecting
from projections.projectors.changes import SIGNALS
from projections.report import wording
from projections.report.movers import Mover, largest_movers
from projections.spans import Span
from projections.summary import latest_totals

PARTIES = 8

# Each cause's share of a row's effect on the total. An award that comes back at another amount has two causes.
_MOVED = "obligated - obligated_before"
_CAUSES = {
    "added": "obligated_change",
    "raised": _MOVED,
    "cut": _MOVED,
    "left": "obligated_change",
    "returned": f"obligated_change - coalesce({_MOVED}, 0)",
}


class Cause(NamedTuple):
    signal: str
    changes: int
    amount: Decimal


class Party(NamedTuple):
    """An agency or a supplier, and how many of its kind had a change."""

    id: str | None  # None for the changes that name none
    name: str | None
    changes: int
    net: Decimal | None
    among: int


class Period(Struct, frozen=True, kw_only=True):
    rows: str  # SQL for its changes
    dates: str
    count: int
    signals: dict[str, int]  # how many changes have each
    net: dict[str, Decimal]  # by measure
    causes: list[Cause]
    unexplained: Decimal  # what the causes leave of the net change
    is_from_nothing: bool
    is_revised: bool
    taken_back: int  # changes that were known at the start, and that a revision undid
    editions: dict[str, dict[str, Decimal]]  # each one's `increase`, `decrease` and counts
    increases: list[Mover]
    decreases: list[Mover]
    agencies: list[Party]
    suppliers: list[Party]

    @property
    def main_cause(self) -> str | None:
        """In words. Leaving and coming back are one cause here, since the same awards may do both many times."""
        amounts: dict[str, list[Decimal]] = defaultdict(list)
        for cause in self.causes:
            amounts["listed" if cause.signal in ("left", "returned") else cause.signal].append(cause.amount)
        net = self.net["obligated"]
        sums = {name: total for name, each in amounts.items() if (total := _sum(each)) * net > 0}
        main = max(sums, key=lambda name: abs(sums[name]), default=None)
        if main is None or len(self.causes) == 1 or abs(sums[main]) < abs(self.unexplained):
            return None
        if main == "listed":
            main = "left" if net < 0 else "returned"
        return wording.CAUSE_WORDS[main]


def period_of(span: Span, filters: Filters) -> Period:
    views, feed = span.views, span.views.history.feed
    gained, lost = (f"(FROM {table} WHERE {filters.condition()})" for table in (span.gained, span.lost))
    if filters:  # matching names is slow, so it is done once
        gained = sql.create_table(views.connection, f"FROM {gained}")
    rows = f"(FROM {gained} WHERE len(signals) > 0)"
    tallies = _tallies(views, rows)
    counts: Counter[str] = Counter()
    for tally in tallies:
        counts.update(dict.fromkeys(tally["signals"], tally["changes"]))
    causes = [
        Cause(name, counts[name], _sum(tally[name] for tally in tallies if name in tally["signals"]))
        for name in _CAUSES
        if counts[name]
    ]
    net = _net(span, gained, lost) if filters else _net_of_all(span)
    increases, decreases = largest_movers(views, rows) if feed.columns.obligated else ([], [])
    return Period(
        rows=rows,
        dates=_dates(span),
        count=sum(tally["changes"] for tally in tallies),
        signals={name: counts[name] for name in SIGNALS if counts[name]},
        net=net,
        causes=causes,
        unexplained=sql.EXACT.subtract(net["obligated"], _sum(cause.amount for cause in causes)),
        is_from_nothing=not span.before.scan.history.releases,
        is_revised=span.is_revised,
        taken_back=_rows(views, f"SELECT count(*) AS changes FROM {lost} WHERE len(signals) > 0")[0]["changes"],
        editions=_by_edition(span, tallies),
        increases=increases,
        decreases=decreases,
        agencies=_parties(views, rows, "agency", "agency") if has_role(feed, "agency") else [],
        suppliers=_parties(views, rows, "supplier_id", "supplier_name"),
    )


def _dates(span: Span) -> str:
    start, end = span.before.scan.history.edition, span.views.history.edition
    assert end
    if span.is_revised:
        return f"Since checkpoint {span.before.scan.history.checkpoint}, up to {wording.day(end)}"
    if start is None:
        return f"Everything up to {wording.day(end)}"
    return f"Since {wording.day(end)}" if start == end else wording.days(start, end)


def _tallies(views: BaseViews, rows: str) -> list[dict[str, Any]]:
    """One for each edition and set of signals."""
    causes = ", ".join(f"sum({amount}) AS {sql.name(name)}" for name, amount in _CAUSES.items())
    select = f"""
        SELECT edition, signals, count(*) AS changes, {causes},
               sum(obligated_change) FILTER (obligated_change > 0) AS increase,
               sum(obligated_change) FILTER (obligated_change < 0) AS decrease
        FROM {rows} GROUP BY edition, signals
    """
    return _rows(views, select)


def _net(span: Span, gained: str, lost: str) -> dict[str, Decimal]:
    """The start may be under a feed with other measures."""

    def sums(side: Projecting, rows: str) -> dict[str, Any]:
        values = ", ".join(f"sum({name}_change) AS {name}" for name in side.scan.feed.measures)
        return _rows(span.views, f"SELECT {values} FROM {rows}")[0]

    return _less(span, sums(span.after, gained), sums(span.before, lost))


def _net_of_all(span: Span) -> dict[str, Decimal]:
    """The same without filters, from the totals that are kept."""
    after, before = (
        {name: each.total for name, each in latest_totals(side).items()} for side in (span.after, span.before)
    )
    return _less(span, after, before)


def _less(span: Span, plus: dict[str, Any], minus: dict[str, Any]) -> dict[str, Decimal]:
    measures = span.views.history.feed.measures
    return {name: sql.EXACT.subtract(plus.get(name) or 0, minus.get(name) or 0) for name in measures}


def _by_edition(span: Span, tallies: list[dict[str, Any]]) -> dict[str, dict[str, Decimal]]:
    """The editions without a change are there too. A change counts once, under what it did to the list."""
    releases = span.views.history.releases
    editions = {releases[number].edition for number in span.comparison.new.run} | {row["edition"] for row in tallies}
    figures: dict[str, dict[str, Decimal]] = {edition: defaultdict(Decimal) for edition in sorted(editions)}
    for tally in tallies:
        kind = next((name for name in ("added", "left", "returned") if name in tally["signals"]), "changed")
        sums = figures[tally["edition"]]
        sums[kind] += tally["changes"]
        for direction in ("increase", "decrease"):
            sums[direction] = _sum([sums[direction], tally[direction]])
    return figures


def _parties(views: BaseViews, rows: str, key: str, name: str) -> list[Party]:
    select = f"""
        SELECT {key} AS party, coalesce(arg_max({name}, (edition, award_id)), {key}), count(*) AS changes,
               sum(obligated_change) AS net, count({key}) OVER ()
        FROM {rows} GROUP BY {key}
        ORDER BY abs(net) DESC NULLS LAST, changes DESC, party LIMIT {PARTIES}
    """
    parties = [Party(*row) for row in views.connection.sql(select).fetchall()]
    return parties if any(party.id for party in parties) else []


def _sum(amounts: Iterable[Decimal | None]) -> Decimal:
    total = Decimal(0)
    for amount in filter(None, amounts):
        total = sql.EXACT.add(total, amount)
    return total


def _rows(views: BaseViews, select: str) -> list[dict[str, Any]]:
    return sql.dictionaries(views.connection.sql(select))

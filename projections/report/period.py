"""What a period's changes add up to: the net change, what made it, and who moved most.

Every figure here counts all the changes that fit the filters, however many of them the list has room for.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal, localcontext
from typing import Any, NamedTuple

from msgspec import Struct

from projections.engine.engine import Engine
from projections.filters import Filters
from projections.projectors.signals import SIGNALS
from projections.report import wording
from projections.report.movers import Mover, largest_movers
from projections.report.tallies import Party, Tallies, Tally
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.spans.span import Span
from projections.summary import last_totals, newest_edition_totals

_CAUSES = ("added", "raised", "cut", "left", "returned")  # the signals that move the total
_ZERO = Decimal(0)


class Cause(NamedTuple):
    signal: str
    changes: int
    amount: Decimal


class Ends(NamedTuple):
    """A total at the period's start and at its end."""

    before: Decimal
    after: Decimal

    @classmethod
    def of(cls, name: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> "Ends":
        """A total of nothing is zero here, and so is one of a measure that the start's feed lacks."""
        return cls(before.get(name) or _ZERO, after.get(name) or _ZERO)

    @property
    def net(self) -> Decimal:
        return sql.EXACT.subtract(self.after, self.before)


class Period(Struct, frozen=True, kw_only=True):
    rows: str  # SQL for its changes
    dates: str
    count: int
    signals: dict[str, int]  # how many changes have each
    obligated: Ends | None  # of all awards, so a filtered period has neither this nor the next
    obligated_newest: Ends | None  # of the newest edition alone, where the feed does not say what its releases are
    net: dict[str, Decimal]  # by measure
    causes: list[Cause]
    main_cause: str | None  # in words
    unexplained: Decimal  # what the causes leave of the net change
    is_from_nothing: bool
    is_revised: bool
    taken_back: int  # changes that were known at the start, and that a revision undid
    editions: dict[str, dict[str, Decimal]]  # each one's `increase`, `decrease` and counts
    increases: list[Mover]
    decreases: list[Mover]
    agencies: list[Party]
    agency_names: list[str]  # of all that had a change
    suppliers: list[Party]


def period_of(span: Span, filters: Filters, figures: Mapping[str, Any]) -> Period:
    """`figures` is the summary of the span's end."""
    engine, feed = span.engine, span.engine.history.feed
    current = f"(FROM {span.changes} WHERE {filters.condition()})"
    retracted = f"(FROM {span.retracted} WHERE {filters.condition()})"
    total = newest = None
    if filters.is_narrowing:
        current = engine.create_table(f"FROM {current}")  # matching names is slow, so it is done once
        taken, added = _effects(engine, span.before, retracted), _effects(engine, span.after, current)
        net = {name: Ends.of(name, taken, added).net for name in feed.measures}
    else:
        start = last_totals(engine, span.before)
        net = {name: Ends.of(f"{name}_latest", start, figures).net for name in feed.measures}
        total = Ends.of("obligated_latest", start, figures)
        if "obligated_newest" in figures:
            newest = Ends.of("obligated_newest", newest_edition_totals(engine, span.before), figures)

    rows = f"(FROM {current} WHERE len(signals) > 0)"
    tallies = Tallies(engine, rows)
    by_edition = tallies.by_edition()
    with localcontext(sql.EXACT):
        causes = _causes(by_edition)
        unexplained = net["obligated"] - sum(cause.amount for cause in causes)
        main_cause = _main_cause(causes, net["obligated"], unexplained)
        editions = _by_edition(span, by_edition)
    increases, decreases = largest_movers(engine, rows) if feed.columns.obligated else ([], [])
    [(taken_back,)] = engine.execute(f"SELECT count(*) FROM {retracted} WHERE len(signals) > 0").fetchall()
    return Period(
        rows=rows,
        dates=_dates(span),
        count=sum(tally.changes for tally in by_edition),
        signals=_signal_counts(by_edition),
        obligated=total,
        obligated_newest=newest,
        net=net,
        causes=causes,
        main_cause=main_cause,
        unexplained=unexplained,
        is_from_nothing=not span.before.history.releases,
        is_revised=span.is_revised,
        taken_back=taken_back,
        editions=editions,
        increases=increases,
        decreases=decreases,
        agencies=tallies.top_agencies(),
        agency_names=tallies.agency_names(),
        suppliers=tallies.top_suppliers(),
    )


def _dates(span: Span) -> str:
    start, end = span.before.history.edition, span.engine.history.edition
    assert end
    if span.is_revised:
        return f"Since checkpoint {span.before.history.checkpoint}, up to {wording.day(end)}"
    if start is None:
        return f"Everything up to {wording.day(end)}"
    return f"Since {wording.day(end)}" if start == end else wording.days(start, end)


def _effects(engine: Engine, side: Scan, changes: str) -> dict[str, Any]:
    """What some changes did to the total of each measure."""
    sums = ", ".join(f"sum({name}_change) AS {sql.name(name)}" for name in side.feed.measures)
    return engine.rows(f"SELECT {sums} FROM {changes}")[0]


def _signal_counts(tallies: Sequence[Tally]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for tally in tallies:
        for signal in tally.signals:
            counts[signal] += tally.changes
    return {signal: counts[signal] for signal in SIGNALS if counts[signal]}


def _causes(tallies: Sequence[Tally]) -> list[Cause]:
    causes = []
    for signal in _CAUSES:
        own = [tally for tally in tallies if signal in tally.signals]
        if own:
            amount = sum((_share(signal, tally) for tally in own), _ZERO)
            causes.append(Cause(signal, sum(tally.changes for tally in own), amount))
    return causes


def _share(signal: str, tally: Tally) -> Decimal:
    """A signal's part of the effect on the total. An award that comes back at another amount has two causes."""
    if signal in ("raised", "cut"):
        return tally.moved
    if signal == "returned":
        return tally.net - tally.moved
    return tally.net


def _main_cause(causes: Sequence[Cause], net: Decimal, unexplained: Decimal) -> str | None:
    """The largest of several causes that pull the way that the total went, unless more than that is unexplained."""
    # Leaving and coming back count as one, since the same awards may do both many times.
    listing = "left" if net < 0 else "returned"
    amounts: dict[str, Decimal] = defaultdict(Decimal)
    for cause in causes:
        amounts[listing if cause.signal in ("left", "returned") else cause.signal] += cause.amount
    sizes = {signal: abs(amount) for signal, amount in amounts.items() if amount * net > 0}
    if len(causes) < 2 or not sizes:
        return None
    main = max(sizes, key=lambda signal: sizes[signal])
    return wording.CAUSE_WORDS[main] if sizes[main] >= abs(unexplained) else None


def _by_edition(span: Span, tallies: Sequence[Tally]) -> dict[str, dict[str, Decimal]]:
    """The editions without a change are there too. A change counts once, under what it did to the list."""
    releases = span.engine.history.releases
    editions = {releases[number].edition for number in span.comparison.new.releases} | {
        tally.edition for tally in tallies
    }
    figures: dict[str, dict[str, Decimal]] = {edition: defaultdict(Decimal) for edition in sorted(editions)}
    for tally in tallies:
        kind = next((name for name in ("added", "left", "returned") if name in tally.signals), "changed")
        sums = figures[tally.edition]
        sums[kind] += tally.changes
        sums["increase"] += tally.increase
        sums["decrease"] += tally.net - tally.increase
    return figures

"""What a period's changes add up to: the net change, what made it, and who moved most.

Every figure here counts all the changes that fit the filters, however many of them the list has room for.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from decimal import Decimal, localcontext
from typing import NamedTuple

from msgspec import Struct

from projections.engine.engine import Engine
from projections.filters import Filters
from projections.projectors.signals import SIGNALS
from projections.report import wording
from projections.report.effects import OUTCOMES, with_parts
from projections.report.movers import Mover, largest_movers
from projections.report.tallies import Party, Tallies, Tally
from projections.scanning import sql
from projections.spans.span import Span
from projections.summary import last_totals, newest_edition_totals

_ZERO = Decimal(0)


class Cause(NamedTuple):
    awards: int
    amount: Decimal


class Ends(NamedTuple):
    """A total at the period's start and at its end."""

    before: Decimal
    after: Decimal

    @property
    def net(self) -> Decimal:
        return sql.EXACT.subtract(self.after, self.before)


class Period(Struct, frozen=True, kw_only=True):
    rows: str  # SQL for its changes, with the parts of their effects
    dates: str
    count: int
    signals: dict[str, int]  # how many changes have each signal
    awards: dict[str, int]  # how many awards have each signal
    obligated: Ends | None  # of all awards, so None in a filtered period
    obligated_newest: Ends | None  # of the newest edition alone, if unfiltered and the feed does not set `releases`
    net: Decimal
    known_net: Decimal  # of the awards that were raised or cut
    causes: dict[str, Cause]  # by outcome
    undone: int  # changes that others reversed, so that they are in no cause
    unexplained: Decimal  # what the causes leave of the net change
    other_measures: dict[str, Decimal]  # how far each moved within awards, so not by their coming or going
    is_from_nothing: bool
    is_revised: bool
    taken_back: int  # changes that were known at the start, and that a revision undid
    editions: dict[str, dict[str, Decimal]]  # each one's amounts and counts, for the charts
    increases: list[Mover]
    decreases: list[Mover]
    agencies: list[Party]
    agency_names: list[str]  # of all that had a change
    suppliers: list[Party]


def period_of(span: Span, filters: Filters) -> Period:
    engine, feed = span.engine, span.engine.history.feed
    current = with_parts(span, span.changes, filters)
    rows = f"(FROM {current} WHERE len(signals) > 0)"
    tallies = Tallies(engine, rows)
    by_edition = tallies.by_edition()
    total = None if filters.is_narrowing else _ends(span, "latest")
    net = total.net if total else net_of(span, filters, current)
    with localcontext(sql.EXACT):
        causes = _causes(by_edition, tallies.awards_by("[_move_outcome, _rest_outcome]"))
        unexplained = net - sum(cause.amount for cause in causes.values())
        known_net = sum((cause.amount for name, cause in causes.items() if name in ("raised", "cut")), _ZERO)
        editions = _by_edition(span, by_edition)
    is_from_nothing = not span.before.history.releases
    increases, decreases = largest_movers(engine, rows, with_arrivals=feed.is_snapshot or is_from_nothing)
    retracted = f"{span.retracted} WHERE {filters.condition()} AND len(signals) > 0"
    return Period(
        rows=rows,
        dates=_dates(span),
        count=sum(tally.changes for tally in by_edition),
        signals=_signal_counts(by_edition),
        awards=tallies.awards_by("signals"),
        obligated=total,
        obligated_newest=_ends(span, "newest") if total and not feed.releases else None,
        net=net,
        known_net=known_net,
        causes=causes,
        undone=sum(each.changes for each in by_edition if "undone" in (each.move_outcome, each.rest_outcome)),
        unexplained=unexplained,
        other_measures=_other_measures(engine, rows),
        is_from_nothing=is_from_nothing,
        is_revised=span.is_revised,
        taken_back=engine.value(f"SELECT count(*) FROM {retracted}"),
        editions=editions,
        increases=increases,
        decreases=decreases,
        agencies=tallies.top_agencies(),
        agency_names=tallies.agency_names(),
        suppliers=tallies.top_suppliers(),
    )


def net_of(span: Span, filters: Filters, current: str | None = None) -> Decimal:
    """The net change of obligations. `current` is the span's changes with their parts, if already made."""
    if not filters.is_narrowing:
        return _ends(span, "latest").net
    amount = "obligated_change"
    if filters.signals or filters.min:  # these pick among an award's parts
        amount = "if(_move_outcome <> 'undone', _move, 0) + if(_rest_outcome <> 'undone', coalesce(_rest, 0), 0)"
    sides = with_parts(span, span.retracted, filters), current or with_parts(span, span.changes, filters)
    return Ends(*(span.engine.value(f"SELECT sum({amount}) FROM {side}") or _ZERO for side in sides)).net


def _ends(span: Span, over: str) -> Ends:
    """A total of nothing is zero here."""
    totals = last_totals if over == "latest" else newest_edition_totals
    return Ends(*(totals(span.engine, side)[f"obligated_{over}"] or _ZERO for side in (span.before, span.after)))


def _dates(span: Span) -> str:
    start, end = span.before.history.edition, span.engine.history.edition
    assert end
    if span.is_revised:
        loaded = span.engine.ledger.entry(span.before.history.checkpoint).time.date().isoformat()
        return f"Up to {wording.day(end)}, against what was known on {wording.day(loaded)}"
    if start is None:
        return f"Everything up to {wording.day(end)}"
    return f"Since {wording.day(end)}" if start == end else wording.days(start, end)


def _other_measures(engine: Engine, rows: str) -> dict[str, Decimal]:
    names = [name for name in engine.history.feed.measure_columns if name != "obligated"]
    sums = (f"sum({sql.name(name)} - {name}_before) FILTER ({name}_change <> 0)" for name in names)
    select = f"SELECT [{', '.join(sums)}] FROM {rows} WHERE previous_edition IS NOT NULL"
    return {name: amount for name, amount in zip(names, engine.value(select), strict=True) if amount} if names else {}


def _signal_counts(tallies: Sequence[Tally]) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for tally in tallies:
        counts.update(dict.fromkeys(tally.signals, tally.changes))
    return {signal: counts[signal] for signal in SIGNALS if counts[signal]}


def _causes(tallies: Sequence[Tally], awards: dict[str, int]) -> dict[str, Cause]:
    amounts: dict[str | None, Decimal] = defaultdict(Decimal)
    for tally in tallies:
        amounts[tally.move_outcome] += tally.move
        amounts[tally.rest_outcome] += tally.net - tally.move
    return {outcome: Cause(awards[outcome], amounts[outcome]) for outcome in OUTCOMES if outcome in awards}


def _by_edition(span: Span, tallies: Sequence[Tally]) -> dict[str, dict[str, Decimal]]:
    """The editions without a change are there too. A change counts once, under what it did to the list."""
    history = span.engine.history
    editions = {history.releases[number].edition for number in span.comparison.new.releases}
    editions |= {tally.edition for tally in tallies}
    figures: dict[str, dict[str, Decimal]] = {edition: defaultdict(Decimal) for edition in sorted(editions)}
    for tally in tallies:
        kind = next((name for name in ("added", "left", "returned") if name in tally.signals), "changed")
        sums = figures[tally.edition]
        sums[kind] += tally.changes
        if kind == "added" and not history.feed.is_snapshot:
            sums["coverage"] += tally.net
        else:
            sums["increase"] += tally.increase
            sums["decrease"] += tally.net - tally.increase
    return figures

"""The corrections that bear on a report's period, and what they did to its figures."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple

from ledger.errors import Damaged, Refused
from ledger.log.point import At
from ledger.model.editions import cutoff
from projections.engine.engine import Engine
from projections.filters import Filters
from projections.report.log import Correction, Log
from projections.report.period import Ends, net_of
from projections.revised import first_figures, since_first_reported
from projections.selecting.point import open_engine
from projections.spans.span import Span
from projections.summary import latest_totals

if TYPE_CHECKING:
    from projections.views import Views

_MOST_SHOWN = 3  # each takes the totals of two other histories


class Corrections(NamedTuple):
    shown: list[tuple[Correction, Ends | None]]  # each with what it did to the total of its last edition
    not_shown: int
    refused: list[str]  # editions
    first_reported_on: str | None  # None unless the figures shown were once others
    first_net: Decimal | None
    first_total: Decimal | None


def corrections_of(
    views: "Views", log: Log, span: Span, filters: Filters, span_of: Callable[[Engine], Span]
) -> Corrections:
    """`span_of` gives the same report's span at another checkpoint."""
    history, start = views.history, span.before.history
    revised = since_first_reported(views)

    def is_in_period(edition: str) -> bool:
        is_after_start = edition > (start.edition or "") or len(start.releases) == 1
        return is_after_start and (not history.asked_edition or edition <= cutoff(history.asked_edition))

    corrections = [
        each
        for each in log.corrections
        if any(map(is_in_period, each.revision.editions))
        or each.revision.checkpoint > start.checkpoint
        or (revised and each.revision in revised.revisions)
    ]
    refused = {
        each.edition for each in log.refusals if each.is_held or (is_in_period(each.edition) and not each.is_replaced)
    }
    first_net = first_total = None
    if revised and not filters.is_narrowing and (figures := first_figures(views.engine, revised)):
        first_total = figures.totals["obligated"].total
    if revised and start.checkpoint == history.checkpoint:
        # The period's start may have come later, and damage to an old release must not stop today's report.
        at = At(revised.edition, revised.checkpoint)
        with suppress(Refused, Damaged), closing(open_engine(views.engine.ledger, at)) as first:
            first_net = net_of(span_of(first), filters)
    return Corrections(
        shown=[
            (each, None if filters.is_narrowing else _totals_around(views.engine, each))
            for each in corrections[-_MOST_SHOWN:]
        ],
        not_shown=max(len(corrections) - _MOST_SHOWN, 0),
        refused=sorted(refused),
        first_reported_on=revised.time.date().isoformat() if revised else None,
        first_net=first_net,
        first_total=first_total,
    )


def _totals_around(engine: Engine, correction: Correction) -> Ends | None:
    """Each history stops at the corrected edition, so no later release is folded again."""
    revision = correction.revision

    def total(checkpoint: int) -> Decimal | None:
        history = engine.ledger.history(At(checkpoint=checkpoint))
        releases = tuple(each for each in history.releases if each.edition <= max(revision.editions))
        scan = engine.scan.of(replace(history, releases=releases, is_cut=True))
        return latest_totals(engine, scan)["obligated"].total

    with suppress(Damaged):
        if revision.editions:
            before, after = total(revision.checkpoint - 1), total(revision.checkpoint)
            return None if before is None or after is None else Ends(before, after)
    return None

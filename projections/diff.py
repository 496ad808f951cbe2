"""What differs between two histories of one ledger. A revision's impact is the diff across its commit."""

from collections.abc import Sequence
from decimal import Context, Decimal
from typing import Any

import duckdb
from msgspec import Struct

from ledger.api import Ledger
from ledger.errors import WrongUsage
from ledger.log.history import History
from ledger.model.feeds.feed import MEASURES
from ledger.observer import Outcome
from projections.engine import sql
from projections.engine.comparison import compare
from projections.summary import Point, Total, latest_totals
from projections.views import Views

_EXACT = Context(prec=80)
_LARGEST_FIRST = "ORDER BY abs(obligated_net_change) DESC NULLS LAST, award_id"
_AWARDS = f"SELECT * EXCLUDE (position_before, position_after) FROM compared.awards {_LARGEST_FIRST}"
_LISTED = f"""
    WITH listed AS ({_AWARDS} LIMIT ?)
    SELECT listed.*, coalesce(fields, []) AS fields
    FROM listed LEFT JOIN (
        SELECT award_id, list(struct_pack(field, field_group, "before", "after") ORDER BY field) AS fields
        FROM compared.fields SEMI JOIN listed USING (award_id) GROUP BY award_id
    ) USING (award_id)
    {_LARGEST_FIRST}
"""
_FIELD_COUNTS = """
    SELECT field, field_group, count(*) AS awards FROM compared.fields GROUP BY ALL ORDER BY awards DESC, field
"""
_COUNTS = """
    FROM (
        SELECT count(*) FILTER (change = 'added') AS added, count(*) FILTER (change = 'dropped') AS dropped,
               count(*) FILTER (change = 'altered') AS altered
        FROM compared.awards
    ), (
        SELECT count(*) FILTER (old.our_label <> new.our_label) AS labels_changed,
               count(*) FILTER (disagrees AND disagreed IS NOT true) AS disagreements_gained,
               count(*) FILTER (disagreed AND disagrees IS NOT true) AS disagreements_lost
        FROM (SELECT *, our_label <> their_label AS disagreed FROM compared.old) AS old
        FULL JOIN (SELECT *, our_label <> their_label AS disagrees FROM compared.new) AS new USING (edition, award_id)
    )
"""


class Movement(Struct, frozen=True):
    before: Total
    after: Total
    net_change: Decimal | None  # of balances: not a transaction


class Difference(Struct, frozen=True, kw_only=True):
    before: Point
    after: Point
    added: int
    dropped: int
    altered: int
    labels_changed: int  # reconstructed labels, of memberships that both sides have
    disagreements_gained: int  # with the publisher's labels
    disagreements_lost: int
    totals: dict[str, Movement]
    fields: list[dict[str, Any]]  # how many altered awards each field differs in
    awards: list[dict[str, Any]]  # the largest movements of obligation first


class Diff:
    def __init__(self, before: Views, after: History) -> None:
        self._views = before
        self._after = after
        with before.working("Comparing"):
            compare(before, after)

    @classmethod
    def between(
        cls,
        ledger: Ledger,
        start: str,
        end: str | None = None,
        *,
        edition: str | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
    ) -> "Diff":
        """A point is an edition, or `checkpoint:N`. The other options give the axis that a point leaves open."""
        known = ledger.state(checkpoint=checkpoint, history_version=history_version).checkpoint
        (first, since), (last, until) = (_parse_point(point, known, edition) for point in (start, end))
        return cls(Views(ledger, checkpoint=first, edition=since), ledger.history(checkpoint=last, edition=until))

    def awards(self) -> duckdb.DuckDBPyRelation:
        """Every award that is added, dropped or altered in the latest view."""
        return self._views.connection.sql(_AWARDS)

    def fields(self) -> duckdb.DuckDBPyRelation:
        """Every field that differs in an altered award."""
        return self._views.connection.sql("FROM compared.fields ORDER BY award_id, field")

    def difference(self, limit: int | None = 20) -> Difference:
        before = latest_totals(self._views)
        with self._views.working("Comparing"):
            (counts,) = self._rows(_COUNTS)
            after = {measure: self._moved(before[measure], measure) for measure in MEASURES}
            fields, awards = self._rows(_FIELD_COUNTS), self._rows(_LISTED, limit)
        return Difference(
            before=Point.of(self._views.history),
            after=Point.of(self._after),
            **counts,
            totals={each: Movement(before[each], after[each], _net(before[each], after[each])) for each in MEASURES},
            fields=fields,
            awards=awards,
        )

    def _moved(self, total: Total, measure: str) -> Total:
        """The other side's total: this one, less the touched awards as they were, plus them as they are."""
        figures = f"sum({measure}) AS total, count(*) AS rows, count(*) FILTER (has_{measure}) AS nonblank"
        select = f"SELECT {figures}, count({measure}) AS parsed FROM compared.{{}} WHERE is_latest"
        old, new = (Total(**self._rows(select.format(side))[0]) for side in ("old", "new"))
        parsed = total.parsed - old.parsed + new.parsed
        return Total(
            _EXACT.add(_EXACT.subtract(total.total or 0, old.total or 0), new.total or 0) if parsed else None,
            total.rows - old.rows + new.rows,
            total.nonblank - old.nonblank + new.nonblank,
            parsed,
        )

    def _rows(self, select: str, *parameters: object) -> list[dict[str, Any]]:
        return sql.dictionaries(self._views.connection.sql(select, params=parameters or None))


def impact(ledger: Ledger, outcomes: Sequence[Outcome], limit: int | None = 20) -> Difference | None:
    """What a revising command's commits did. None if it made none."""
    commits = [outcome.checkpoint for outcome in outcomes if outcome.status == "committed"]
    if not commits:
        return None
    with Views(ledger, checkpoint=commits[0] - 1) as before:
        return Diff(before, ledger.history(checkpoint=commits[-1])).difference(limit)


def _parse_point(point: str | None, checkpoint: int, edition: str | None) -> tuple[int, str | None]:
    if point is None or not point.startswith("checkpoint"):
        return checkpoint, point or edition
    number = point.removeprefix("checkpoint:")
    if not number.isdecimal():
        raise WrongUsage(f"{point!r} is not a point. Give an edition, or checkpoint:N.")
    return int(number), edition


def _net(before: Total, after: Total) -> Decimal | None:
    if before.total is None and after.total is None:
        return None
    return _EXACT.subtract(after.total or Decimal("0.00"), before.total or Decimal("0.00"))

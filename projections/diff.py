"""What differs between two histories of one ledger. A revision's impact is the diff across its commit."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import duckdb
from msgspec import Struct

from ledger.api import Ledger
from ledger.errors import WrongUsage
from ledger.log.history import History
from ledger.observer import Outcome
from projections.engine import sql
from projections.engine.comparing import field_group
from projections.engine.comparison import Comparison
from projections.summary import Point, Total, latest_totals
from projections.views import Views

_LARGEST_FIRST = "ORDER BY abs(obligated_net_change) DESC NULLS LAST, award_id"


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
    returned: int  # of those added, the awards that had left a whole list
    labels_changed: int  # reconstructed labels, of memberships that both sides have
    disagreements_gained: int  # with the publisher's labels
    disagreements_lost: int
    totals: dict[str, Movement]
    fields: list[dict[str, Any]]  # how many altered awards each field differs in
    awards: list[dict[str, Any]]  # the largest movements of obligation first


class Diff:
    def __init__(self, before: History, after: Views) -> None:
        self._views = after
        self._before = after.projecting.beside(before)
        with after.working("Comparing"):
            self._comparison = Comparison(self._before, after.projecting)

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
        return cls(ledger.history(checkpoint=first, edition=since), Views(ledger, checkpoint=last, edition=until))

    def awards(self) -> duckdb.DuckDBPyRelation:
        """Every award that is added, dropped or altered in the latest view."""
        with self._views.working("Comparing"):
            return self._views.connection.sql(f"FROM {self._awards()} {_LARGEST_FIRST}")

    def fields(self) -> duckdb.DuckDBPyRelation:
        """Every field that differs in an altered award."""
        with self._views.working("Comparing"):
            return self._views.connection.sql(f"FROM {self._fields()} ORDER BY award_id, field")

    def difference(self, limit: int | None = 20) -> Difference:
        with self._views.working("Comparing"):
            after, before = latest_totals(self._views.projecting), latest_totals(self._before)
            nothing = Total(None, 0, 0, 0)
            totals = {name: (before.get(name, nothing), after.get(name, nothing)) for name in before | after}
            return Difference(
                before=Point.of(self._before.scan.history),
                after=Point.of(self._views.history),
                **self._award_counts(),
                **self._label_counts(),
                totals={name: Movement(old, new, _net(old, new)) for name, (old, new) in totals.items()},
                fields=self._rows(f"""
                    SELECT field, field_group, count(*) AS awards FROM {self._fields()}
                    GROUP BY ALL ORDER BY awards DESC, field
                """),
                awards=self._listed(limit),
            )

    def _awards(self) -> str:
        """Of whole lists, also the last editions between the two points in which each award left and returned."""
        absences, new = "", self._comparison.new
        if new.feed.is_snapshot:
            absences = f"""
                LEFT JOIN (
                    SELECT award_id, max(edition) FILTER (label = 'left') AS left_in,
                           max(edition) FILTER (is_return) AS returned_in
                    FROM {new.rows()} WHERE label = 'left' OR is_return GROUP BY award_id
                ) USING (award_id)
            """
        return f"""(
            SELECT award_id, change, edition_before, edition_after, obligated_before, obligated_after,
                   coalesce(obligated_after - obligated_before, obligated_after, -obligated_before)
                       AS obligated_net_change
                   {", left_in, returned_in" if absences else ""}
            FROM {self._comparison.moves} {absences} WHERE change IS NOT NULL
        )"""

    def _fields(self) -> str:
        group = field_group(self._comparison.both)
        return f"""(SELECT award_id, field, {group} AS field_group, "before", "after" FROM {self._comparison.fields})"""

    def _award_counts(self) -> dict[str, Any]:
        counts = [f"count(*) FILTER (change = '{each}') AS {each}" for each in ("added", "dropped", "altered")]
        is_return = "change = 'added' AND returned_in IS NOT NULL" if self._views.history.feed.is_snapshot else "false"
        return self._rows(
            f"SELECT {', '.join(counts)}, count(*) FILTER ({is_return}) AS returned FROM {self._awards()}"
        )[0]

    def _label_counts(self) -> dict[str, Any]:
        old, new = (
            f"(SELECT edition, award_id, label, is_disagreement FROM {side.rows()} WHERE label <> 'left')"
            for side in (self._comparison.old, self._comparison.new)
        )
        return self._rows(f"""
            SELECT count(*) FILTER (old.label <> new.label) AS labels_changed,
                   count(*) FILTER (new.is_disagreement AND old.is_disagreement IS NOT true) AS disagreements_gained,
                   count(*) FILTER (old.is_disagreement AND new.is_disagreement IS NOT true) AS disagreements_lost
            FROM {old} AS old FULL JOIN {new} AS new USING (edition, award_id)
        """)[0]

    def _listed(self, limit: int | None) -> list[dict[str, Any]]:
        return self._rows(f"""
            WITH listed AS (FROM {self._awards()} {_LARGEST_FIRST} {"" if limit is None else f"LIMIT {limit:d}"})
            SELECT listed.*, coalesce(fields, []) AS fields
            FROM listed LEFT JOIN (
                SELECT award_id, list(struct_pack(field, field_group, "before", "after") ORDER BY field) AS fields
                FROM {self._fields()} SEMI JOIN listed USING (award_id) GROUP BY award_id
            ) USING (award_id)
            {_LARGEST_FIRST}
        """)

    def _rows(self, select: str) -> list[dict[str, Any]]:
        return sql.dictionaries(self._views.connection.sql(select))


def impact(ledger: Ledger, outcomes: Sequence[Outcome], limit: int | None = 20) -> Difference | None:
    """What a revising command's commits did. None if it made none."""
    commits = [outcome.checkpoint for outcome in outcomes if outcome.status == "committed"]
    if not commits:
        return None
    with Views(ledger, checkpoint=commits[-1]) as after:
        return Diff(ledger.history(checkpoint=commits[0] - 1), after).difference(limit)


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
    return sql.EXACT.subtract(after.total or Decimal("0.00"), before.total or Decimal("0.00"))

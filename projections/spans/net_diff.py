"""What differs between the two ends of a span, whatever happened between them."""

from decimal import Decimal
from typing import Any

import duckdb
from msgspec import Struct

from projections.scanning import sql
from projections.scanning.fields import field_group
from projections.spans.span import Span
from projections.summary import Point, Total, latest_totals

CHANGE_COUNTS = ", ".join(f"count(*) FILTER (change = '{each}') AS {each}" for each in ("added", "dropped", "altered"))
_SIZE = "abs(coalesce(nullif(obligated_after - obligated_before, 0), obligated_net_change))"
_LARGEST_FIRST = f"ORDER BY {_SIZE} DESC NULLS LAST, award_id"


class Movement(Struct, frozen=True):
    before: Total
    after: Total
    net_change: Decimal | None  # of balances: not a transaction


class Difference(Struct, frozen=True, kw_only=True):
    """Every count and total is of all awards."""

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


class NetDiff:
    """Compares the two ends alone. No field of an edition between them is read, so a revision does not slow it."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self._engine, self._comparison = span.engine, span.comparison

    def awards(self) -> duckdb.DuckDBPyRelation:
        """The awards that `difference` lists, with no limit."""
        with self._engine.working("Comparing"):
            return self._engine.sql(f"FROM {self._listed} {_LARGEST_FIRST}")

    def fields(self) -> duckdb.DuckDBPyRelation:
        """Every field that differs in a listed award."""
        with self._engine.working("Comparing"):
            fields = f"FROM {self._listed_fields} SEMI JOIN {self._listed} USING (award_id) ORDER BY award_id, field"
            return self._engine.sql(fields)

    def difference(self, limit: int | None = 20) -> Difference:
        with self._engine.working("Comparing"):
            after, before = latest_totals(self._engine, self.span.after), latest_totals(self._engine, self.span.before)
            return Difference(
                before=Point.of(self.span.before.history),
                after=Point.of(self._engine.history),
                **self._award_counts(),
                **self._label_counts(),
                totals=movements(before, after),
                fields=self._engine.rows(f"""
                    SELECT field, field_group, count(*) AS awards FROM {self._fields}
                    GROUP BY ALL ORDER BY awards DESC, field
                """),
                awards=self._with_fields(limit),
            )

    @property
    def _listed(self) -> str:
        """SQL for the awards that it lists."""
        return f"(FROM {self._moves} WHERE change <> 'unchanged')"

    @property
    def _listed_fields(self) -> str:
        """SQL that includes the fields of the listed awards."""
        return self._fields

    @property
    def _moves(self) -> str:
        """SQL for the awards whose latest row differs, and for whole lists when each last left and returned."""
        new = self._comparison.new
        absences = ""
        if new.feed.is_snapshot:
            absences = f"""
                LEFT JOIN (
                    SELECT award_id, max(edition) FILTER (label = 'left') AS left_in,
                           max(edition) FILTER (is_return) AS returned_in
                    FROM {self._comparison.rows[1]} WHERE (label = 'left' OR is_return) AND NOT is_unmatched
                    GROUP BY award_id
                ) USING (award_id)
            """
        return f"""(
            SELECT award_id, coalesce(change, 'unchanged') AS change, edition_before, edition_after,
                   obligated_before, obligated_after,
                   coalesce(obligated_after - obligated_before, obligated_after, -obligated_before)
                       AS obligated_net_change
                   {", left_in, returned_in" if absences else ""}
            FROM {self._comparison.moves} {absences}
        )"""

    @property
    def _fields(self) -> str:
        group = field_group(self._comparison.both)
        fields = self._comparison.fields()
        return f"""(SELECT award_id, field, {group} AS field_group, "before", "after" FROM {fields})"""

    def _award_counts(self) -> dict[str, Any]:
        is_return = "change = 'added' AND returned_in IS NOT NULL" if self._engine.history.feed.is_snapshot else "false"
        select = f"SELECT {CHANGE_COUNTS}, count(*) FILTER ({is_return}) AS returned FROM {self._moves}"
        return self._engine.rows(select)[0]

    def _label_counts(self) -> dict[str, Any]:
        old, new = (
            f"(SELECT edition, award_id, label, is_disagreement FROM {rows} WHERE label <> 'left')"
            for rows in self._comparison.rows
        )
        return self._engine.rows(f"""
            SELECT count(*) FILTER (old.label <> new.label) AS labels_changed,
                   count(*) FILTER (new.is_disagreement AND old.is_disagreement IS NOT true) AS disagreements_gained,
                   count(*) FILTER (old.is_disagreement AND new.is_disagreement IS NOT true) AS disagreements_lost
            FROM {old} AS old FULL JOIN {new} AS new USING (edition, award_id)
        """)[0]

    def _with_fields(self, limit: int | None) -> list[dict[str, Any]]:
        return self._engine.rows(f"""
            WITH listed AS (FROM {self._listed} {_LARGEST_FIRST} LIMIT {"NULL" if limit is None else int(limit)})
            SELECT listed.*, coalesce(fields, []) AS fields
            FROM listed LEFT JOIN (
                SELECT award_id, list(struct_pack(field, field_group, "before", "after") ORDER BY field) AS fields
                FROM {self._listed_fields} SEMI JOIN listed USING (award_id) GROUP BY award_id
            ) USING (award_id)
            {_LARGEST_FIRST}
        """)


def movements(before: dict[str, Total], after: dict[str, Total]) -> dict[str, Movement]:
    nothing = Total(None, 0, 0, 0)
    totals = {name: (before.get(name, nothing), after.get(name, nothing)) for name in before | after}
    return {name: Movement(old, new, _net(old, new)) for name, (old, new) in totals.items()}


def _net(before: Total, after: Total) -> Decimal | None:
    if before.total is None and after.total is None:
        return None
    return sql.EXACT.subtract(after.total or Decimal("0.00"), before.total or Decimal("0.00"))

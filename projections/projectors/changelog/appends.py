"""The changelog's rows for appended releases.

A row that is replaced is the new row, patched with what its fields were before. So no old segment is read, except the
one before a whole list that some award has left.
"""

from collections.abc import Sequence

from ledger.model.columns import casefold
from projections.engine.engine import Engine
from projections.projectors.changelog.columns import Column, Names, select, values_in
from projections.scanning import sql
from projections.scanning.steps import Steps, is_return


class AppendedRows:
    """The rows of some appended releases. `checkpoints` has the checkpoint of each release."""

    def __init__(self, engine: Engine, steps: Steps, checkpoints: Sequence[int], names: Names) -> None:
        self._steps = steps
        self._engine = engine
        self._names = names
        self._checkpoints = sql.numbers(checkpoints)
        self._values = values_in(steps.scan, "seen")
        self._carried = [
            Column("id", "supplier_id"),
            *(Column("measure", measure) for measure in steps.feed.measures),
        ]

    def query(self) -> str:
        return " UNION ALL ".join([self._came_and_replaced(), *self._left()])

    def _came_and_replaced(self) -> str:
        """Each membership, and the row whose place it took. If the two have the same text, neither is there."""
        # The supplier and the measures may come from bookkeeping columns, which have no differences.
        has_moved = " OR ".join(
            f"seen.{sql.name(each.key)} IS DISTINCT FROM step.{each.key}_before" for each in self._carried
        )
        return f"""
            {select(self._names, self._checkpoint("seen"), "coalesce(step.sign, 1)", self._patched())}
            FROM {self._steps.wide} AS seen LEFT JOIN {self._replacements()} AS step ON step._position = seen._position
            WHERE step.sign IS NULL OR step.fields IS NOT NULL OR (NOT step._is_alike AND ({has_moved}))
        """

    def _replacements(self) -> str:
        """Two rows, one of each `sign`, for each membership that took another's place in the latest view."""
        steps = self._steps
        before = ", ".join(f"{column.key}_before" for column in self._carried)
        return f"""(
            SELECT _position, unnest([-1, 1]) AS sign, _is_alike, {before}, fields, texts
            FROM {steps.links} AS link
            LEFT JOIN (
                SELECT _position, list(field) AS fields, list("before") AS texts
                FROM {steps.differences} GROUP BY _position
            ) USING (_position)
            WHERE label <> 'left' AND NOT {is_return(steps.feed)}
        )"""

    def _patched(self) -> dict[Column, str]:
        """The values of a membership, or where the sign is -1, those of the row that it replaced."""
        earlier = {column: ("NOT step._is_alike", f"step.{column.key}_before") for column in self._carried}
        for field in self._engine.distinct("field", self._steps.differences):
            place = f"list_position(step.fields, {sql.literal(field)})"
            earlier[Column("source", casefold(field))] = f"{place} IS NOT NULL", f"step.texts[{place}]"
        values = dict(self._values)
        for column, (differs, before) in earlier.items():
            if column in values:
                values[column] = f"CASE WHEN step.sign = -1 AND {differs} THEN {before} ELSE {values[column]} END"
        return values

    def _left(self) -> list[str]:
        """The rows that went with nothing in their place: one query, or none if no award left."""
        if not self._steps.feed.is_snapshot:
            return []
        left = f"(FROM {self._steps.links} WHERE label = 'left')"
        releases = self._engine.releases_at("_previous", left)
        if not releases:
            return []
        rows = f"{self._steps.scan.wide(releases)} AS seen JOIN {left} AS link ON link._previous = seen._position"
        return [f"{select(self._names, self._checkpoint('link'), -1, self._values)} FROM {rows}"]

    def _checkpoint(self, table: str) -> str:
        return f"{self._checkpoints}[{table}._release + 1 - {self._steps.releases.start}]"

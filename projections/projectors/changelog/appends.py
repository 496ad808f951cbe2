"""The changelog's rows for appended releases.

A row that is replaced is the new row, patched with what its fields were before. So no old segment is read, except the
one before a whole list that some award has left.
"""

from collections.abc import Sequence

from ledger.model.columns import fold
from projections.engine import sql
from projections.engine.positions import release_of
from projections.engine.steps import Steps, is_return
from projections.projectors.changelog.columns import Column, Names, select, values_in


class AppendedRows:
    """The rows of a run of appended releases. `checkpoints` has the checkpoint of each release."""

    def __init__(self, steps: Steps, checkpoints: Sequence[int], names: Names) -> None:
        self._steps = steps
        self._connection = steps.scan.connection
        self._names = names
        self._checkpoints = sql.numbers(checkpoints)
        self._values = values_in(steps.scan, "seen")
        self._carried = [
            Column("id", "supplier_id"),
            *(Column("measure", measure) for measure in steps.feed.measures),
        ]

    def query(self) -> str:
        return " UNION ALL ".join([self._came(), self._replaced(), *self._left()])

    def _came(self) -> str:
        """Every membership but those that repeat the text of the row before them."""
        return f"""
            {self._select("seen", 1, self._values)}
            FROM {self._steps.wide} AS seen
            ANTI JOIN (FROM {self._followers()} WHERE NOT _differs) AS same ON same._position = seen._position
        """

    def _replaced(self) -> str:
        """The rows that those took the place of."""
        values = dict(self._values)
        for column in self._carried:
            values[column] = f"CASE WHEN old._is_alike THEN {values[column]} ELSE old.{column.key}_before END"
        for field in sql.distinct(self._connection, "field", self._steps.differences):
            column = Column("source", fold(field))
            if column in values:
                at = f"list_position(old._fields, {sql.literal(field)})"
                values[column] = f"CASE WHEN {at} IS NULL THEN {values[column]} ELSE old._texts[{at}] END"
        return f"""
            {self._select("seen", -1, values)}
            FROM {self._steps.wide} AS seen
            JOIN (FROM {self._followers()} WHERE _differs) AS old ON old._position = seen._position
        """

    def _left(self) -> list[str]:
        """The rows that went with nothing in their place: one query, or none if no award left."""
        if not self._steps.feed.is_snapshot:
            return []
        left = f"(FROM {self._steps.links} WHERE label = 'left')"
        releases = sql.distinct(self._connection, release_of("_previous"), left)
        if not releases:
            return []
        rows = f"{self._steps.scan.wide(releases)} AS seen JOIN {left} AS link ON link._previous = seen._position"
        return [f"{self._select('link', -1, self._values)} FROM {rows}"]

    def _followers(self) -> str:
        """The memberships that took a row's place in the latest view. `_differs` says that the text is another."""
        steps = self._steps
        before = ", ".join(f"{column.key}_before" for column in self._carried)
        # The supplier and the measures may come from bookkeeping columns, which have no differences.
        has_moved = " OR ".join(f"{each.key} IS DISTINCT FROM {each.key}_before" for each in self._carried)
        return f"""(
            SELECT _position, _is_alike, {before}, _fields, _texts,
                   _fields IS NOT NULL OR (NOT _is_alike AND ({has_moved})) AS _differs
            FROM (FROM {steps.links} AS link WHERE label <> 'left' AND NOT {is_return(steps.feed)})
            JOIN {steps.seen()} USING (_position)
            LEFT JOIN (
                SELECT _position, list(field) AS _fields, list("before") AS _texts
                FROM {steps.differences} GROUP BY _position
            ) USING (_position)
        )"""

    def _select(self, table: str, sign: int, values: dict[Column, str]) -> str:
        checkpoint = f"{self._checkpoints}[{table}._release + 1 - {self._steps.run.start}]"
        return select(self._names, checkpoint, sign, values)

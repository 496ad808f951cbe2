"""What differs between the latest views of two histories, from the steps that each took since they parted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import pyarrow as pa

from projections.engine import sql
from projections.engine.fields import find_updates, text_differences, write_differences
from projections.engine.positions import common_prefix, first_position, release_of
from projections.engine.series import Whole
from projections.engine.steps import Projections, Steps

_BATCH_ROWS = 8192


class Comparison:
    """Two histories on one connection. `old` and `new` are the steps of each since they parted.

    Under feeds that fold differently, they share no step.
    """

    def __init__(self, before: Projections, after: Projections) -> None:
        self._connection = after.scan.connection
        self._is_one_fold = before.fold.links.seed == after.fold.links.seed
        self._shared = common_prefix(before.shelf.positions, after.shelf.positions) if self._is_one_fold else 0
        old = Steps(before, before.scan.releases[self._shared :])
        new = Steps(after, after.scan.releases[self._shared :])
        touched = self._touched(old, new)
        self.old = replace(old, awards=touched)
        self.new = replace(new, awards=touched)
        # Wide rows are read from one history that has the releases of both: the earlier side's, then the later's own.
        releases = before.scan.history.releases + after.scan.history.releases[self._shared :]
        self.both = after.scan.of(replace(after.scan.history, releases=releases))

    @property
    def _pair(self) -> str:
        """SQL for a move's two positions, as `both` numbers them."""
        shared, shift = first_position(self._shared), first_position(len(self.old.run))
        after = f"CASE WHEN position_after < {shared} THEN position_after ELSE position_after + {shift} END"
        return f"position_before AS _previous, {after} AS _position"

    @cached_property
    def moves(self) -> str:
        """A table of the awards whose latest row is another, or none.

        Its `change` is added, dropped, altered, or NULL where the award was only seen in another edition.
        """
        measures = list(dict.fromkeys([*self.old.feed.measures, *self.new.feed.measures]))
        values = ["supplier_id", *measures]
        shown = ["edition", *values, *(f"{each}_unparsed" for each in measures)]

        def differ(*names: str) -> str:
            return " OR ".join(f"old.{name} IS DISTINCT FROM new.{name}" for name in names)

        old = self._latest(self.old, self.new, measures)
        new = self._latest(self.new, self.old, measures)
        moves = sql.create_table(
            self._connection,
            f"""
                SELECT award_id, old._position AS position_before, new._position AS position_after, new._first,
                       {", ".join(f"old.{name} AS {name}_before, new.{name} AS {name}_after" for name in shown)},
                       old._digest <> new._digest AS is_update, {differ(*values)} AS _has_other_values
                FROM {old} AS old FULL JOIN {new} AS new USING (award_id)
                WHERE {differ("release_id", "first_edition", *shown)}
            """,
        )
        pairs = f"SELECT {self._pair}, is_update FROM {moves} WHERE is_update IS NOT NULL"
        verdicts = find_updates(self.both, pairs) or "(SELECT 0 AS _position, true AS is_update LIMIT 0)"
        return f"""(
            SELECT move.* EXCLUDE (is_update, _has_other_values, _previous, _position), CASE
                WHEN position_before IS NULL THEN 'added' WHEN position_after IS NULL THEN 'dropped'
                WHEN coalesce(verdict.is_update, move.is_update) OR _has_other_values THEN 'altered'
            END AS change
            FROM (SELECT *, {self._pair} FROM {moves}) AS move LEFT JOIN {verdicts} AS verdict USING (_position)
        )"""

    @cached_property
    def fields(self) -> str:
        """A table of each `field` that differs in an altered award, with its text `before` and `after`."""
        before, after = self.old.projections, self.new.projections
        recipe = before.shelf.positions[-1], before.differences.seed, after.differences.seed
        write = partial(write_differences, self.both, self._texts())
        kept = Whole(after.shelf, "_compared", recipe, write).rows(after.scan.releases)
        return f"""(SELECT award_id, field, "before", "after" FROM {kept} WHERE is_change)"""

    def _touched(self, old: Steps, new: Steps) -> str | None:
        """SQL for the awards that can differ: those in a release that one side lacks, or that left in it.

        None means any award in the steps.
        """
        if not (old.run and new.run and self._is_one_fold):
            return None
        selects = []
        for side, other in ((old, new), (new, old)):
            theirs = other.scan.history.releases[self._shared :]
            known = {(release.id, release.segments) for release in theirs}
            releases = side.scan.history.releases
            own = [number for number in side.run if (releases[number].id, releases[number].segments) not in known]
            selects.append(f"SELECT award_id FROM {side.scan.narrow(own)}")
            left = f"label = 'left' AND list_contains({sql.numbers(own)}, _release)"
            selects.append(f"SELECT award_id FROM {side.links} WHERE {left}")
        return f"FROM {sql.create_table(self._connection, ' UNION '.join(selects))}"

    def _latest(self, side: Steps, other: Steps, measures: list[str]) -> str:
        """One side's latest row of each award that can differ, with the measures of both sides."""
        own = ["supplier_id", *side.feed.measures, *(f"{each}_unparsed" for each in side.feed.measures)]
        rows = self._latest_in_heads(side, own) if side.awards else self._latest_in_steps(side, other, own)
        lacking = [
            f"NULL::{sql.MONEY} AS {each}, NULL::VARCHAR AS {each}_unparsed" for each in measures if each not in own
        ]
        editions = side.scan.editions
        return f"""(
            SELECT {", ".join(["latest.*", *lacking])}, seen.edition, seen.release_id,
                   first_seen.edition AS first_edition
            FROM ({rows}) AS latest
            JOIN {editions} AS seen ON seen._release = {release_of("latest._position")}
            JOIN {editions} AS first_seen ON first_seen._release = {release_of("latest._first")}
        )"""

    def _latest_in_heads(self, side: Steps, columns: list[str]) -> str:
        """For the few awards that a revision touched, which spares reading every segment after it."""
        assert side.awards
        heads = side.projections.fold.heads_of(side.awards, side.run.stop)
        listed_from = first_position(side.run[-1]) if side.feed.is_snapshot else 0
        return f"""
            SELECT award_id, _position, coalesce(_first, _position) AS _first, _digest, {", ".join(columns)}
            FROM {heads} WHERE _position >= {listed_from}
        """

    def _latest_in_steps(self, side: Steps, other: Steps, columns: list[str]) -> str:
        """A latest row is one of the side's own, or one of the shared history that the other side's steps replaced."""
        rows = f"""
            SELECT award_id, _position, _first, _digest, {", ".join(columns)} FROM {side.rows()} WHERE label <> 'left'
        """
        if self._shared:
            rows += f"""
                UNION ALL
                SELECT award_id, _previous, _first, _digest_before, {", ".join(f"{name}_before" for name in columns)}
                FROM {other.rows()} WHERE replaces AND _previous < {first_position(self._shared)}
            """
        return f"FROM ({rows}) AS seen ANTI JOIN {side.links} AS later ON later._previous = seen._position"

    def _texts(self) -> Iterator[pa.Table]:
        """The text differences of the altered awards. Nothing is worked out until they are asked for."""
        altered = f"(SELECT award_id, {self._pair} FROM {self.moves} WHERE change = 'altered')"
        if self.old.run:
            yield from text_differences(self.both, f"FROM {altered}")
        else:
            yield from self._netted(altered)

    def _netted(self, altered: str) -> Iterator[pa.Table]:
        """Where the later side only went on, its steps have the differences, and no old segment is read again.

        A field that changed several times goes from its first text before to its last text after.
        """
        differences = self.new.differences
        netted = self._connection.sql(f"""
            WITH ends AS MATERIALIZED (
                SELECT field, min(_position) AS opening, max(_position) AS closing
                FROM {differences} SEMI JOIN {altered} USING (award_id) GROUP BY award_id, field
            )
            SELECT award_id, pair._previous, pair._position, field, "before", "after"
            FROM (
                SELECT award_id, field, "before", "after" FROM {differences}
                SEMI JOIN (SELECT field, closing AS _position FROM ends WHERE opening = closing)
                    USING (_position, field)
                UNION ALL
                SELECT opened.award_id, opened.field, opened.before, closed.after
                FROM (FROM ends WHERE opening < closing) AS ends
                JOIN {differences} AS opened ON opened._position = opening AND opened.field = ends.field
                JOIN {differences} AS closed ON closed._position = closing AND closed.field = ends.field
            )
            JOIN {altered} AS pair USING (award_id)
        """)
        yield from (pa.Table.from_batches([batch]) for batch in netted.to_arrow_reader(_BATCH_ROWS))

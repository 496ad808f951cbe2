"""What differs between the latest views of two histories, from the steps that each took since they parted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import pyarrow as pa
from msgspec import structs

from ledger.log.history import digest_of
from ledger.model.feeds.feed import Feed
from projections.engine import fold
from projections.engine.differences import find_updates, text_differences, write_differences
from projections.engine.engine import Engine
from projections.scanning import sql
from projections.scanning.fields import comparing_settings
from projections.scanning.refs import DIFFERENCES
from projections.scanning.scan import CARRIED_ROLES, Scan, first_position, release_of
from projections.scanning.steps import Steps

_BATCH_ROWS = 8192


class Comparison:
    """`old` and `new` are the steps of each history after the releases that both start with.

    Under feeds that fold differently, they share no step.
    """

    def __init__(self, engine: Engine, before: Scan, after: Scan) -> None:
        self._engine = engine
        is_one_fold = _figures_depend_on(before) == _figures_depend_on(after)
        self._shared = engine.shared_releases(before.history, after.history) if is_one_fold else 0
        old = Steps(before, before.releases[self._shared :])
        new = Steps(after, after.releases[self._shared :])
        touched = self._touched(old, new) if old.releases and new.releases and is_one_fold else None
        self.old = replace(old, awards=touched)
        self.new = replace(new, awards=touched)
        # Wide rows are read from one history that has the releases of both: the earlier side's, then the later's own.
        releases = before.history.releases + after.history.releases[self._shared :]
        self.both = after.of(replace(after.history, releases=releases))

    @cached_property
    def rows(self) -> tuple[str, str]:
        """SQL for the step rows of `old` and of `new`. Those of a few awards are read from the segments only once."""
        old, new = self.old.rows(), self.new.rows()
        if self.new.awards:
            return self._engine.create_table(f"FROM {old}"), self._engine.create_table(f"FROM {new}")
        return old, new

    @cached_property
    def moves(self) -> str:
        """A table of the awards whose latest row is another, or none.

        Its `change` is added, dropped, altered, or NULL where the award was only seen in another edition.
        """
        measures = list(dict.fromkeys([*self.old.feed.measures, *self.new.feed.measures]))
        values = ["supplier_id", *measures]
        shown = ["edition", *values, *(f"{each}_unparsed" for each in measures)]
        sides = (f"old.{sql.name(name)} AS {name}_before, new.{sql.name(name)} AS {name}_after" for name in shown)

        def differ(*names: str) -> str:
            return " OR ".join(f"old.{name} IS DISTINCT FROM new.{name}" for name in map(sql.name, names))

        old_rows, new_rows = self.rows
        old = _with_editions(self.old, self._latest(self.old, old_rows, new_rows), measures)
        new = _with_editions(self.new, self._latest(self.new, new_rows, old_rows), measures)
        moves = self._engine.create_table(f"""
            SELECT award_id, old._position AS position_before, new._position AS position_after, new._first,
                   {", ".join(sides)}, old._digest <> new._digest AS is_update, {differ(*values)} AS _has_other_values
            FROM {old} AS old FULL JOIN {new} AS new USING (award_id)
            WHERE {differ("_segments", "first_edition", *shown)}
        """)
        pairs = f"SELECT {self._pair}, is_update FROM {moves} WHERE is_update IS NOT NULL"
        no_verdicts = sql.no_rows({"_position": "BIGINT", "is_update": "BOOLEAN"})
        is_one_hash = _hashes_depend_on(self.old.feed) == _hashes_depend_on(self.new.feed)
        verdicts = find_updates(self._engine, self.both, pairs, is_one_hash=is_one_hash) or no_verdicts
        return f"""(
            SELECT move.* EXCLUDE (is_update, _has_other_values, _previous, _position), CASE
                WHEN position_before IS NULL THEN 'added' WHEN position_after IS NULL THEN 'dropped'
                WHEN coalesce(verdict.is_update, move.is_update) OR _has_other_values THEN 'altered'
            END AS change
            FROM (SELECT *, {self._pair} FROM {moves}) AS move LEFT JOIN {verdicts} AS verdict USING (_position)
        )"""

    def fields(self) -> str:
        """SQL for each `field` that differs in an altered award, with its text `before` and `after`."""
        engine, before, after = self._engine, self.old.scan, self.new.scan
        signatures = [engine.table(side, DIFFERENCES).signature for side in (before, after)]
        definition = engine.prefixes(before.history).digests[-1], signatures
        kept = engine.cached(after, "_compared", definition, partial(write_differences, self.both, self._texts()))
        return f"""(SELECT award_id, field, "before", "after" FROM {kept} WHERE is_change)"""

    @property
    def _pair(self) -> str:
        """SQL for a move's two positions, as `both` numbers them."""
        shared, shift = first_position(self._shared), first_position(len(self.old.releases))
        after = f"CASE WHEN position_after < {shared} THEN position_after ELSE position_after + {shift} END"
        return f"position_before AS _previous, {after} AS _position"

    def _touched(self, old: Steps, new: Steps) -> str:
        """SQL for the only awards that can differ: those in a release that one side lacks, or that left in it."""
        selects = []
        for side, other in ((old, new), (new, old)):
            theirs = other.scan.history.releases[self._shared :]
            known = {(release.id, release.segments) for release in theirs}
            releases = side.scan.history.releases
            own = [number for number in side.releases if (releases[number].id, releases[number].segments) not in known]
            selects.append(f"SELECT award_id FROM {side.scan.narrow(own)}")
            left = f"label = 'left' AND list_contains({sql.numbers(own)}, _release)"
            selects.append(f"SELECT award_id FROM {side.links} WHERE {left}")
        return f"FROM {self._engine.create_table(' UNION '.join(selects))}"

    def _latest(self, side: Steps, own_rows: str, other_rows: str) -> str:
        """A latest row is one of the side's own, or one of the shared history that the other side's steps replaced."""
        columns = ["supplier_id", *side.feed.measures, *(f"{each}_unparsed" for each in side.feed.measures)]
        rows = f"""
            SELECT award_id, _position, _first, _digest, {sql.names(columns)} FROM {own_rows} WHERE label <> 'left'
        """
        if self._shared:
            rows += f"""
                UNION ALL
                SELECT award_id, _previous, _first, _digest_before, {", ".join(f"{name}_before" for name in columns)}
                FROM {other_rows} WHERE replaces AND _previous < {first_position(self._shared)}
            """
        return f"FROM ({rows}) AS seen ANTI JOIN {side.links} AS later ON later._previous = seen._position"

    def _texts(self) -> Iterator[pa.Table]:
        """The text differences of the altered awards. Nothing is worked out until they are asked for."""
        altered = f"(SELECT award_id, {self._pair} FROM {self.moves} WHERE change = 'altered')"
        if self.old.releases:
            yield from text_differences(self._engine, self.both, f"FROM {altered}")
        else:
            yield from self._netted(altered)

    def _netted(self, altered: str) -> Iterator[pa.Table]:
        """Where the later side only went on, its steps have the differences, and no old segment is read again.

        A field that changed several times goes from its first text before to its last text after.
        """
        differences = self.new.differences
        netted = self._engine.sql(f"""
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


def _figures_depend_on(scan: Scan) -> object:
    """The fold's definition, less the roles that move no label or total. So adding one of those is no news."""
    roles = structs.replace(scan.feed.columns, **dict.fromkeys(CARRIED_ROLES))
    return fold.definition(scan.of(replace(scan.history, feed=structs.replace(scan.feed, columns=roles))))


def _hashes_depend_on(feed: Feed) -> object:
    return feed.columns.content_hash or comparing_settings(feed)


def _with_editions(side: Steps, latest: str, measures: list[str]) -> str:
    """One side's latest rows with their editions, and with the measures that only the other side's feed has."""
    lacking = [each for each in measures if each not in side.feed.measures]
    blanks = [f"NULL::{sql.MONEY} AS {sql.name(each)}, NULL::VARCHAR AS {each}_unparsed" for each in lacking]
    # A release's id would not do: the same files give other rows under another feed.
    digests = sql.texts(digest_of([release], None) for release in side.scan.history.releases)
    return f"""(
        SELECT {", ".join(["latest.*", *blanks])}, seen.edition, first_seen.edition AS first_edition,
               ({digests})[seen._release + 1] AS _segments
        FROM ({latest}) AS latest
        JOIN {side.scan.editions} AS seen ON seen._release = {release_of("latest._position")}
        JOIN {side.scan.editions} AS first_seen ON first_seen._release = {release_of("latest._first")}
    )"""

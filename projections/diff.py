"""What differs between two histories of one ledger. A revision's impact is the diff across its commit."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Context, Decimal
from typing import Any

import duckdb
from msgspec import Struct
from msgspec.structs import astuple

from ledger.api import Ledger
from ledger.columns import fold
from ledger.errors import WrongUsage
from ledger.feeds.feed import MEASURES
from ledger.log.history import History
from ledger.observer import Outcome
from projections import sql
from projections.fields import changed_fields
from projections.fragments import BY_AWARD, label, published_label
from projections.scan import Scan, role_values
from projections.summary import Point, Total, latest_totals
from projections.views import Views

_EXACT = Context(prec=80)
_SIDES = ("before", "after")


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
    """Only awards in a release that one side lacks can differ, so only those are compared."""

    def __init__(self, before: Views, after: History) -> None:
        self._views = before
        self._connection = before.connection
        self._sides = dict(zip(_SIDES, (before.history, after), strict=True))
        releases = {release.id: release for side in self._sides.values() for release in side.releases}
        both = tuple(sorted(releases.values(), key=lambda release: release.edition))
        self._scan = Scan(replace(after, releases=both, loads={**before.history.loads, **after.loads}), "both_sides")
        with before.working("Comparing"):
            self._scan.define(self._connection, before.ledger.context.objects)
            self._compare()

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
        return self._connection.sql("""
            SELECT * EXCLUDE (position_before, position_after) FROM both_sides.awards
            ORDER BY abs(obligated_net_change) DESC NULLS LAST, award_id
        """)

    def fields(self) -> duckdb.DuckDBPyRelation:
        """Every field that differs in an altered award."""
        return self._connection.sql("FROM both_sides.fields ORDER BY award_id, field")

    def difference(self, limit: int | None = 20) -> Difference:
        before = latest_totals(self._views)
        with self._views.working("Comparing"):
            (counts,) = self._rows(_COUNTS)
            after = {measure: self._moved(before[measure], measure) for measure in MEASURES}
            fields = self._rows("""
                SELECT field, field_group, count(*) AS awards FROM both_sides.fields
                GROUP BY ALL ORDER BY awards DESC, field
            """)
            awards = self._rows(_LISTED, [limit])
        return Difference(
            before=Point.of(self._sides["before"]),
            after=Point.of(self._sides["after"]),
            **counts,
            totals={each: Movement(before[each], after[each], _net(before[each], after[each])) for each in MEASURES},
            fields=fields,
            awards=awards,
        )

    def _compare(self) -> None:
        scan, (before, after) = self._scan, self._sides.values()
        ids = {side: {release.id for release in history.releases} for side, history in self._sides.items()}
        differing = ids["before"] | ids["after"] if before.feed != after.feed else ids["before"] ^ ids["after"]
        apart = Scan(
            replace(scan.history, releases=tuple(r for r in scan.history.releases if r.id in differing)), "apart"
        )
        apart.define(self._connection, self._views.ledger.context.objects)
        roles = {name for side in (before, after) for name in side.feed.required_columns.values()}
        texts = {scan.column(name) for name in roles if fold(name) in scan.source_columns}
        columns = dict.fromkeys([*map(sql.name, ("_position", "_release", "award_id", "content_hash")), *sorted(texts)])
        self._create(
            "touched",
            f"""
            SELECT {", ".join(columns)} FROM {scan.observations} SEMI JOIN {apart.observations} USING (award_id)
        """,
        )
        for side, history in self._sides.items():
            self._create(side, self._side(history, ids[side]))
        self._create("awards", _awards())
        self._create("fields", self._fields())

    def _side(self, history: History, release_ids: set[str]) -> str:
        scan = self._scan
        values = role_values(history.feed, lambda name: scan.column(name, "touched"))
        numbers = [number for number, release in enumerate(scan.history.releases) if release.id in release_ids]
        published = published_label(history.feed, values.pop("change_type"))
        nonblank = {
            f"has_{each}": f"{scan.column(getattr(history.feed.columns, each), 'touched')} IS NOT NULL"
            for each in MEASURES
        }
        return f"""
            SELECT _position, editions.edition, award_id, content_hash,
                   {", ".join(f"{value} AS {name}" for name, value in (values | nonblank).items())},
                   {label(f"content_hash <> lag(content_hash) OVER {BY_AWARD}")} AS our_label,
                   {published} AS their_label, lead(_position) OVER {BY_AWARD} IS NULL AS is_latest
            FROM both_sides.touched JOIN {scan.editions} AS editions USING (_release)
            WHERE _release IN (SELECT unnest('{numbers}'::INTEGER[]))
        """

    def _fields(self) -> str:
        scan = self._scan
        altered = "FROM both_sides.awards WHERE change = 'altered'"
        positions = f"SELECT unnest([position_before, position_after]) AS _position {altered}"
        # Naming the editions lets the scan pass over every other segment's wide rows.
        editions = self._connection.execute(
            f"SELECT DISTINCT unnest([edition_before, edition_after]) {altered}"
        ).fetchall()
        wanted = ", ".join(sql.literal(edition) for (edition,) in editions) or "NULL"
        return f"""
            WITH wide AS MATERIALIZED (
                FROM (FROM {scan.observations} WHERE edition IN ({wanted})) SEMI JOIN ({positions}) USING (_position)
            )
            SELECT pair.award_id, unnest({changed_fields(scan, "old", "new")}, recursive := true)
            FROM ({altered}) AS pair
            JOIN wide AS old ON old._position = position_before JOIN wide AS new ON new._position = position_after
        """

    def _moved(self, total: Total, measure: str) -> Total:
        """The other side's total: this one, less the touched awards as they were, plus them as they are."""
        old, new = (
            self._connection.execute(f"""
                SELECT coalesce(sum({measure}), 0), count(*), count(*) FILTER (has_{measure}), count({measure})
                FROM both_sides."{side}" WHERE is_latest
            """).fetchall()[0]
            for side in _SIDES
        )
        rows, nonblank, parsed = (was - a + b for was, a, b in zip(astuple(total)[1:], old[1:], new[1:], strict=True))
        moved = _EXACT.add(_EXACT.subtract(total.total or 0, old[0]), new[0])
        return Total(moved if parsed else None, rows, nonblank, parsed)

    def _create(self, name: str, select: str) -> None:
        self._connection.execute(f"CREATE OR REPLACE TABLE both_sides.{sql.name(name)} AS {select}")

    def _rows(self, select: str, parameters: Sequence[object] = ()) -> list[dict[str, Any]]:
        return sql.dictionaries(self._connection.sql(select, params=parameters or None))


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


def _awards() -> str:
    differs = " OR ".join(
        f"old.{name} IS DISTINCT FROM new.{name}" for name in ("content_hash", "supplier_id", *MEASURES)
    )
    return f"""
        SELECT award_id,
               CASE WHEN old.edition IS NULL THEN 'added' WHEN new.edition IS NULL THEN 'dropped' ELSE 'altered' END
                   AS change,
               old.edition AS edition_before, new.edition AS edition_after,
               old.obligated AS obligated_before, new.obligated AS obligated_after,
               coalesce(new.obligated - old.obligated, new.obligated, -old.obligated) AS obligated_net_change,
               old._position AS position_before, new._position AS position_after
        FROM (FROM both_sides."before" WHERE is_latest) AS old
        FULL JOIN (FROM both_sides."after" WHERE is_latest) AS new USING (award_id)
        WHERE {differs}
    """


_COUNTS = """
    FROM (
        SELECT count(*) FILTER (change = 'added') AS added, count(*) FILTER (change = 'dropped') AS dropped,
               count(*) FILTER (change = 'altered') AS altered
        FROM both_sides.awards
    ), (
        SELECT count(*) FILTER (old.our_label <> new.our_label) AS labels_changed,
               count(*) FILTER (disagrees AND disagreed IS NOT true) AS disagreements_gained,
               count(*) FILTER (disagreed AND disagrees IS NOT true) AS disagreements_lost
        FROM (SELECT *, our_label <> their_label AS disagreed FROM both_sides."before") AS old
        FULL JOIN (SELECT *, our_label <> their_label AS disagrees FROM both_sides."after") AS new
            USING (edition, award_id)
    )
"""
_LISTED = """
    WITH listed AS (
        SELECT * EXCLUDE (position_before, position_after) FROM both_sides.awards
        ORDER BY abs(obligated_net_change) DESC NULLS LAST, award_id LIMIT ?
    )
    SELECT listed.*, coalesce(fields, []) AS fields
    FROM listed LEFT JOIN (
        SELECT award_id, list(struct_pack(field, field_group, "before", "after") ORDER BY field) AS fields
        FROM both_sides.fields SEMI JOIN listed USING (award_id) GROUP BY award_id
    ) USING (award_id)
    ORDER BY abs(obligated_net_change) DESC NULLS LAST, award_id
"""

"""The ledger's side of a delivery: the rows that the table should hold."""

from typing import Any

from ledger.log.history import History
from ledger.model.columns import fold
from projections.engine import sql
from projections.engine.scan import Scan
from projections.views import Views
from projections.warehouse.checksums import Comparable, row_digest
from projections.warehouse.layout import FROM_VIEW, Layout, own_columns


class Outgoing:
    """`latest_observed` at one point, in the warehouse's columns, as the view `outgoing.awards`."""

    def __init__(self, views: Views, layout: Layout, row_hash: str) -> None:
        self.views = views
        self.layout = layout
        self.row_hash = row_hash
        views.relation("latest_observed")
        self.execute("CREATE SCHEMA IF NOT EXISTS outgoing")
        self.execute(f"CREATE OR REPLACE VIEW outgoing.awards AS {self._select()}")
        self.comparable = Comparable(self.execute, "outgoing.awards", row_hash)

    def versions(self, other: History) -> str:
        """SQL for a narrow row per award that can differ in another history, with a `version` that says if it does."""
        history = self.views.history
        if history.feed != other.feed:
            return f"SELECT award_id, {row_digest(self.layout)} AS version, _malformed FROM outgoing.awards"
        apart = Scan(history.apart_from(other), "outgoing_apart")
        with self.views.working("Finding what to send"):
            apart.define(self.views.connection, self.views.objects)
        return f"""
            SELECT award_id, release_id || first_edition AS version, _malformed
            FROM outgoing.awards SEMI JOIN {apart.observations} USING (award_id)
        """

    def _select(self) -> str:
        scan = self.views.scan
        own = own_columns(scan)
        theirs = (
            f"{scan.column(name if fold(name) in own else None, 'seen')} AS {sql.name(safe)}"
            for safe, name in self.layout.source_columns.items()
        )
        malformed = (
            f"CASE WHEN seen.{measure} IS NULL THEN {sql.literal(f'{name} = ')} || {scan.role(measure, 'seen')} END"
            for measure, name in scan.feed.measure_columns.items()
        )
        return f"""
            SELECT {sql.literal(scan.feed.source)} AS source, seen.award_id,
                   {", ".join([*(f"seen.{name}" for name in FROM_VIEW), *theirs])},
                   concat_ws(', ', {", ".join([*malformed, "NULL"])}) AS _malformed
            FROM latest_observed AS seen
        """

    def execute(self, statement: str) -> list[tuple[Any, ...]]:
        with self.views.working("Reading latest_observed"):
            return self.views.connection.execute(statement).fetchall()

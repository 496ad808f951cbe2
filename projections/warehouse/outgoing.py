"""The ledger's side of a delivery: the rows that the table should hold."""

from typing import Any

from ledger.model.columns import fold
from projections.base import BaseViews
from projections.engine import sql
from projections.engine.positions import release_of
from projections.projectors.awards import latest_rows
from projections.warehouse.layout import Layout, own_columns


class Outgoing:
    """Rows of `latest_observed` in the warehouse's columns, as SQL. `_malformed` quotes any malformed amount."""

    def __init__(self, views: BaseViews, layout: Layout) -> None:
        self.views = views
        self.layout = layout

    def all_rows(self) -> str:
        with self.views.working("Reading latest_observed"):
            return self._in_layout(self.views.projecting.view("latest_observed"))

    def moved_rows(self, moves: str) -> str:
        """Those that a comparison's moves lead to, from only the segments that hold them."""
        wanted = f"(SELECT position_after AS _position, _first FROM {moves} WHERE position_after IS NOT NULL)"
        releases = self.execute(f"SELECT DISTINCT {release_of('_position')} AS number FROM {wanted} ORDER BY number")
        wide = self.views.scan.wide(number for (number,) in releases)
        tables = f"{wide} AS seen JOIN {wanted} AS link ON link._position = seen._position"
        return self._in_layout(f"({latest_rows(self.views.projecting.steps(), tables)})")

    def execute(self, statement: str) -> list[tuple[Any, ...]]:
        with self.views.working("Reading latest_observed"):
            return self.views.connection.execute(statement).fetchall()

    def _in_layout(self, latest: str) -> str:
        scan, own = self.views.scan, own_columns(self.views.scan)
        dropped = {*self.layout.measures} - {*scan.feed.measures}
        ours = (f"NULL::{sql.MONEY} AS {name}" if name in dropped else f"seen.{name}" for name in self.layout.from_view)
        theirs = (
            f"{scan.column(name if fold(name) in own else None, 'seen')} AS {sql.name(safe)}"
            for safe, name in self.layout.source_columns.items()
        )
        malformed = (
            f"CASE WHEN seen.{measure} IS NULL THEN {sql.literal(f'{name} = ')} || {scan.role(measure, 'seen')} END"
            for measure, name in scan.feed.measure_columns.items()
        )
        return f"""(
            SELECT {sql.literal(scan.feed.source)} AS source, seen.award_id, {", ".join([*ours, *theirs])},
                   concat_ws(', ', {", ".join([*malformed, "NULL"])}) AS _malformed
            FROM {latest} AS seen
        )"""

"""The ledger's side of a delivery: the rows that the table should hold."""

from typing import Any

from ledger.model.columns import casefold
from projections.base import BaseViews
from projections.engine import sql
from projections.engine.positions import release_of
from projections.projectors.awards import latest_rows
from projections.warehouse.schema import Schema, own_columns


class LedgerRows:
    """Rows of `latest_observed` in the warehouse's columns, as SQL. `_malformed` quotes any malformed amount."""

    def __init__(self, views: BaseViews, schema: Schema) -> None:
        self.views = views
        self.schema = schema

    def all(self) -> str:
        with self.views.working("Reading latest_observed"):
            return self._in_schema(self.views.projecting.view("latest_observed"))

    def moved(self, moves: str) -> str:
        """The rows of the awards in `Comparison.moves`, read from only the segments that hold them."""
        wanted = f"(SELECT position_after AS _position, _first FROM {moves} WHERE position_after IS NOT NULL)"
        releases = self.execute(f"SELECT DISTINCT {release_of('_position')} AS number FROM {wanted} ORDER BY number")
        wide = self.views.scan.wide(number for (number,) in releases)
        tables = f"{wide} AS seen JOIN {wanted} AS link ON link._position = seen._position"
        return self._in_schema(f"({latest_rows(self.views.projecting.steps(), tables)})")

    def execute(self, statement: str) -> list[tuple[Any, ...]]:
        with self.views.working("Reading latest_observed"):
            return self.views.connection.execute(statement).fetchall()

    def _in_schema(self, latest: str) -> str:
        scan = self.views.scan
        columns = [f"{sql.literal(scan.feed.source)} AS source", "seen.award_id"]
        measures = {name: measure for measure, name in self.schema.measure_columns.items()}
        for name in self.schema.from_view:
            if name not in measures:
                columns.append(f"seen.{name}")
            elif measures[name] in scan.feed.measures:
                columns.append(f"seen.{measures[name]} AS {name}")
            else:  # the feed has since lost it
                columns.append(f"NULL::{sql.MONEY} AS {name}")
        own = own_columns(scan)
        for name, source_name in self.schema.source_columns.items():
            value = scan.column(source_name if casefold(source_name) in own else None, "seen")
            columns.append(f"{value} AS {sql.name(name)}")
        malformed = [
            f"CASE WHEN seen.{measure} IS NULL THEN {sql.literal(f'{name} = ')} || {scan.role(measure, 'seen')} END"
            for measure, name in scan.feed.measure_columns.items()
        ]
        columns.append(f"concat_ws(', ', {', '.join(malformed or ['NULL'])}) AS _malformed")
        return f"(SELECT {', '.join(columns)} FROM {latest} AS seen)"

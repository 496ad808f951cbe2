"""The ledger's side of a delivery: the rows that the table should hold."""

from typing import Any

from ledger.model.columns import casefold
from projections.engine.engine import Engine
from projections.projectors.awards import latest_rows, rows_at
from projections.scanning import sql
from projections.warehouse.schema import Schema, own_columns


class LedgerRows:
    """Rows of `latest_observed` in the warehouse's columns, as SQL. `_malformed` quotes any malformed amount."""

    def __init__(self, engine: Engine, schema: Schema) -> None:
        self.engine = engine
        self.schema = schema

    def all(self) -> str:
        return self._in_schema(self.engine.scan.view("latest_observed"))

    def moved(self, moves: str) -> str:
        """The rows of the awards in `Comparison.moves`, read from only the segments that hold them."""
        scan = self.engine.scan
        with self.engine.working("Reading latest_observed"):
            tables = rows_at(self.engine, scan, moves, "position_after")
        return self._in_schema(f"({latest_rows(scan, tables)})")

    def execute(self, statement: str) -> list[tuple[Any, ...]]:
        with self.engine.working("Reading latest_observed"):
            return self.engine.execute(statement).fetchall()

    def _in_schema(self, latest: str) -> str:
        scan = self.engine.scan
        columns = [f"{sql.literal(scan.feed.source)} AS source", "seen.award_id"]
        measures = {name: measure for measure, name in self.schema.measure_columns.items()}
        for name in self.schema.from_view:
            if name not in measures:
                columns.append(f"seen.{name}")
            elif measures[name] in scan.feed.measures:
                columns.append(f"seen.{sql.name(measures[name])} AS {sql.name(name)}")
            else:  # the feed has since lost it
                columns.append(f"NULL::{sql.MONEY} AS {sql.name(name)}")
        own = own_columns(scan)
        for name, source_name in self.schema.source_columns.items():
            value = scan.column(source_name if casefold(source_name) in own else None, "seen")
            columns.append(f"{value} AS {sql.name(name)}")
        malformed = [
            f"CASE WHEN seen.{sql.name(measure)} IS NULL "
            f"THEN {sql.literal(f'{name} = ')} || {scan.role(measure, 'seen')} END"
            for measure, name in scan.feed.measure_columns.items()
        ]
        columns.append(f"concat_ws(', ', {', '.join(malformed or ['NULL'])}) AS _malformed")
        return f"(SELECT {', '.join(columns)} FROM {latest} AS seen)"

"""The ledger's side of a delivery: the rows that the table should hold, and which of them to send."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ledger.errors import WHY, Refused, clipped, counted
from ledger.model.columns import casefold
from ledger.model.limits import EXAMPLES
from projections.engine.comparison import Comparison
from projections.engine.engine import Engine
from projections.projectors.awards import latest_rows, rows_at
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.warehouse.checksums import in_buckets
from projections.warehouse.schema import Schema, own_columns
from projections.warehouse.warehouse import Batch

_ROW_GROUP_CELLS = 1_000_000
_FILE_SIZE = "128MB"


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


class NextBatch:
    """`held` is the history of the table's last batch. The rows of the `damaged` buckets are sent again."""

    def __init__(self, rows: LedgerRows, held: Scan | None, damaged: Sequence[str]) -> None:
        self.damaged = damaged
        self._ledger_rows = rows
        self._feed = rows.engine.history.feed
        self._moves: str | None = None  # the awards whose latest row is now another, or none
        self._to_retract: str | None = None
        if held is None:
            self._to_write = rows.all()
            return
        keys = f"SELECT {sql.literal(held.feed.source)} AS source, award_id"
        if held.feed.source != self._feed.source:  # which is part of every row's key
            self._to_write, self._to_retract = rows.all(), f"{keys} FROM {held.view('latest_observed')}"
            return
        with rows.engine.working("Finding what to send"):
            self._moves = Comparison(rows.engine, held, rows.engine.scan).moves
        self._to_retract = f"{keys} FROM {self._moves} WHERE change = 'dropped'"
        if _has_moved_column(held, rows.engine.scan):
            self._to_write = rows.all()
        elif damaged:
            is_moved = f"award_id IN (SELECT award_id FROM {self._moves})"
            self._to_write = f"(FROM {rows.all()} WHERE {is_moved} OR {in_buckets(damaged)})"
        else:
            self._to_write = rows.moved(self._moves)

    def require_no_new_malformed(self) -> None:
        """An amount that the table already holds was accepted before, and does not stop the daily job again."""
        condition = "_malformed <> ''"
        if self._moves:
            is_new = (
                f"{sql.name(f'{each}_unparsed_after')} <> coalesce({sql.name(f'{each}_unparsed_before')}, '')"
                for each in self._feed.measures
            )
            condition = f"award_id IN (SELECT award_id FROM {self._moves} WHERE {' OR '.join(is_new)})"
        examples = self._ledger_rows.execute(f"""
            SELECT award_id, _malformed, count(*) OVER () FROM {self._to_write} WHERE {condition}
            ORDER BY award_id LIMIT {EXAMPLES}
        """)
        if examples:
            _, _, count = examples[0]
            named = "".join(f"\n  {award_id}: {clipped(text)}" for award_id, text, _ in examples)
            raise Refused(
                f"Nothing was delivered, because of a malformed amount in {counted(count, 'award')}:{named}\n"
                f"Replace the release, or pass `accept_malformed={WHY}` to deliver NULL beside the source's text."
            )

    def count_seen_again(self) -> int:
        """Rows that are written again only because their award is the same in another edition."""
        if not self._moves:
            return 0
        is_sound = f"NOT {in_buckets(self.damaged)}" if self.damaged else "true"
        [(count,)] = self._ledger_rows.execute(
            f"SELECT count(*) FROM {self._moves} WHERE change IS NULL AND {is_sound}"
        )
        return int(count)

    def write(self, batch_id: int, folder: Path) -> Batch:
        batch_column = f"{batch_id}::BIGINT AS batch_id"
        rows = f"SELECT * EXCLUDE (_malformed), {batch_column}, false AS _retracted FROM {self._to_write}"
        if self._to_retract:
            rows += f" UNION ALL BY NAME SELECT *, {batch_column}, true AS _retracted FROM ({self._to_retract})"
        [(count,)] = self._ledger_rows.execute(f"""
            COPY ({rows}) TO {sql.literal(str(folder))} (
                FORMAT parquet, COMPRESSION snappy, FILE_SIZE_BYTES '{_FILE_SIZE}',
                ROW_GROUP_SIZE {_ROW_GROUP_CELLS // len(self._ledger_rows.schema.staged)}
            )
        """)
        return Batch(sorted(folder.iterdir()), count)


def _has_moved_column(before: Scan, after: Scan) -> bool:
    """Whether a source column has taken or lost the role of its own name, which changes every row of the table."""
    in_both = before.source_names.keys() & after.source_names.keys()
    return own_columns(before).keys() & in_both != own_columns(after).keys() & in_both

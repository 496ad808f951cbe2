"""What to send: the difference between the history that a table holds and the one that it should."""

from collections.abc import Sequence
from pathlib import Path

from ledger.errors import WHY, Refused, clipped, counted
from ledger.model.limits import EXAMPLES
from projections.engine.comparison import Comparison
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.warehouse.checksums import in_buckets
from projections.warehouse.ledger_rows import LedgerRows
from projections.warehouse.schema import own_columns
from projections.warehouse.warehouse import Batch

_ROW_GROUP_CELLS = 1_000_000
_FILE_SIZE = "128MB"


class NextBatch:
    """`held` is the history of the table's last batch. The rows of the `damaged` buckets are sent again."""

    def __init__(self, rows: LedgerRows, held: Scan | None, damaged: Sequence[str]) -> None:
        self.damaged = damaged
        self._ledger_rows = rows
        self._feed = rows.engine.history.feed
        self._moves: str | None = None  # the awards whose latest row is now another, or none
        if held is None:
            self._to_write = rows.all()
            return
        with rows.engine.working("Finding what to send"):
            self._moves = Comparison(rows.engine, held, rows.engine.scan).moves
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
        if self._moves:
            rows += f"""
                UNION ALL BY NAME
                SELECT {sql.literal(self._feed.source)} AS source, award_id, {batch_column}, true AS _retracted
                FROM {self._moves} WHERE change = 'dropped'
            """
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

"""What to send: the difference between the history that a table holds and the one that it should."""

from collections.abc import Sequence
from pathlib import Path

from ledger.errors import Refused, counted
from ledger.faults import clipped
from ledger.model.limits import EXAMPLES
from projections.engine import sql
from projections.summary import Point
from projections.views import Views
from projections.warehouse.checksums import Checksums, differing, in_buckets
from projections.warehouse.outgoing import Outgoing
from projections.warehouse.warehouse import Batch

_ROW_GROUP_CELLS = 1_000_000
_FILE_SIZE = "128MB"


class Changes:
    """`held` is the point of the table's last batch. To repair the table, give the checksums `found` in it."""

    def __init__(self, outgoing: Outgoing, held: Point | None, found: Checksums | None, folder: Path) -> None:
        self._outgoing = outgoing
        self._folder = folder
        self._is_first = held is None
        self.damaged: Sequence[str] = sorted(found or ())  # buckets
        if held:
            self._compare_with(held, found)

    def require_no_new_malformed(self) -> None:
        """One that the table already holds was accepted before, and does not stop the daily job again."""
        rows = "outgoing.awards WHERE" if self._is_first else "outgoing.changes WHERE is_newly_malformed AND"
        found = self._outgoing.execute(f"""
            SELECT award_id, _malformed, count(*) OVER () FROM {rows} _malformed <> ''
            ORDER BY award_id LIMIT {EXAMPLES}
        """)
        if found:
            named = "".join(f"\n  {award_id}: {clipped(text)}" for award_id, text, _ in found)
            raise Refused(
                f"Nothing was delivered, because of a malformed amount in {counted(found[0][2], 'award')}:{named}\n"
                "Replace the release, or pass --accept-malformed WHY to deliver NULL beside the source's text."
            )

    def write(self, batch_id: int) -> Batch:
        outgoing, folder = self._outgoing, self._folder / "batch"
        rows = (
            f"SELECT * EXCLUDE (_malformed), {batch_id}::BIGINT AS batch_id, false AS _retracted FROM outgoing.awards"
        )
        if not self._is_first:
            rows += f"""
                WHERE award_id IN (SELECT award_id FROM outgoing.changes)
                      {f"OR {in_buckets(self.damaged)}" if self.damaged else ""}
                UNION ALL BY NAME
                SELECT {sql.literal(outgoing.views.history.feed.source)} AS source, award_id,
                       {batch_id}::BIGINT AS batch_id, true AS _retracted
                FROM outgoing.changes WHERE is_retracted
            """
        ((count,),) = outgoing.execute(f"""
            COPY ({rows}) TO {sql.literal(str(folder))} (
                FORMAT parquet, COMPRESSION snappy, FILE_SIZE_BYTES '{_FILE_SIZE}',
                ROW_GROUP_SIZE {_ROW_GROUP_CELLS // len(outgoing.layout.staged)}
            )
        """)
        return Batch(sorted(folder.iterdir()), count)

    def _compare_with(self, held: Point, found: Checksums | None) -> None:
        after, saved = self._outgoing, self._folder / "held.parquet"
        # One side at a time, since each may use all the memory that DuckDB is allowed.
        with Views(after.views.ledger, checkpoint=held.checkpoint, edition=held.edition) as views:
            before = Outgoing(views, after.layout, after.row_hash)
            before.execute(f"COPY ({before.versions(after.views.history)}) TO {sql.literal(str(saved))}")
            if found is not None:
                self.damaged = differing(before.comparable.checksums(), found)
        after.execute(f"""
            CREATE OR REPLACE TABLE outgoing.changes AS
            SELECT award_id, new.version IS NULL AS is_retracted, new._malformed,
                   new._malformed IS DISTINCT FROM old._malformed AS is_newly_malformed
            FROM {sql.parquet([saved])} AS old FULL JOIN ({after.versions(views.history)}) AS new USING (award_id)
            WHERE old.version IS DISTINCT FROM new.version
        """)

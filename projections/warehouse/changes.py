"""What to send: the difference between the history that a table holds and the one that it should."""

from collections.abc import Sequence
from pathlib import Path

from ledger.errors import Refused, clipped, counted
from ledger.model.limits import EXAMPLES
from projections.engine import sql
from projections.engine.comparison import Comparison
from projections.projecting import Projecting
from projections.warehouse.checksums import in_buckets
from projections.warehouse.layout import own_columns
from projections.warehouse.outgoing import Outgoing
from projections.warehouse.warehouse import Batch

_ROW_GROUP_CELLS = 1_000_000
_FILE_SIZE = "128MB"


class Changes:
    """`held` is the history of the table's last batch. The rows of the `damaged` buckets are sent again."""

    def __init__(self, outgoing: Outgoing, held: Projecting | None, damaged: Sequence[str]) -> None:
        self._outgoing = outgoing
        self.damaged = damaged
        self._moves: str | None = None
        if held is None:
            self._rows = outgoing.all_rows()
            return
        views = outgoing.views
        with views.working("Finding what to send"):
            self._moves = Comparison(held, views.projecting).moves
        was_own, is_own = own_columns(held.scan), own_columns(views.scan)
        # A column that has taken or lost the role of its own name has moved in every row.
        if (was_own.keys() ^ is_own.keys()) & held.scan.source_names.keys() & views.scan.source_names.keys():
            self._rows = outgoing.all_rows()
        elif damaged:
            is_moved = f"award_id IN (SELECT award_id FROM {self._moves})"
            self._rows = f"(FROM {outgoing.all_rows()} WHERE {is_moved} OR {in_buckets(damaged)})"
        else:
            self._rows = outgoing.moved_rows(self._moves)

    def require_no_new_malformed(self) -> None:
        """One that the table already holds was accepted before, and does not stop the daily job again."""
        condition = "_malformed <> ''"
        if self._moves:
            measures = self._outgoing.views.history.feed.measures
            is_new = (f"{each}_unparsed_after <> coalesce({each}_unparsed_before, '')" for each in measures)
            condition = f"award_id IN (SELECT award_id FROM {self._moves} WHERE {' OR '.join(is_new)})"
        found = self._outgoing.execute(f"""
            SELECT award_id, _malformed, count(*) OVER () FROM {self._rows} WHERE {condition}
            ORDER BY award_id LIMIT {EXAMPLES}
        """)
        if found:
            named = "".join(f"\n  {award_id}: {clipped(text)}" for award_id, text, _ in found)
            raise Refused(
                f"Nothing was delivered, because of a malformed amount in {counted(found[0][2], 'award')}:{named}\n"
                "Replace the release, or pass --accept-malformed WHY to deliver NULL beside the source's text."
            )

    def count_seen_again(self) -> int:
        """Rows that are written again only because their award is the same in another edition."""
        if not self._moves:
            return 0
        is_sound = f"NOT {in_buckets(self.damaged)}" if self.damaged else "true"
        return int(
            self._outgoing.execute(f"SELECT count(*) FROM {self._moves} WHERE change IS NULL AND {is_sound}")[0][0]
        )

    def write(self, batch_id: int, folder: Path) -> Batch:
        outgoing, batch = self._outgoing, f"{batch_id}::BIGINT AS batch_id"
        rows = f"SELECT * EXCLUDE (_malformed), {batch}, false AS _retracted FROM {self._rows}"
        if self._moves:
            rows += f"""
                UNION ALL BY NAME
                SELECT {sql.literal(outgoing.views.history.feed.source)} AS source, award_id,
                       {batch}, true AS _retracted
                FROM {self._moves} WHERE change = 'dropped'
            """
        ((count,),) = outgoing.execute(f"""
            COPY ({rows}) TO {sql.literal(str(folder))} (
                FORMAT parquet, COMPRESSION snappy, FILE_SIZE_BYTES '{_FILE_SIZE}',
                ROW_GROUP_SIZE {_ROW_GROUP_CELLS // len(outgoing.layout.staged)}
            )
        """)
        return Batch(sorted(folder.iterdir()), count)

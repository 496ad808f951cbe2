"""Publishing the changelog: for each checkpoint that has rows a claim, then the file, then a receipt.

Each is created only if absent, and only once the one before it is there. So files appear in order, whoever adds them.
"""

import pyarrow.parquet as pq
from msgspec.structs import replace

from ledger.errors import Refused
from projections.base import BaseViews
from projections.formats import batches_of
from projections.projectors.changelog.rows import Changelog
from projections.publishing import changelog_layout as layout
from projections.publishing.changelog_layout import Claim, Progress
from projections.publishing.checks import require_in_log
from projections.publishing.seals import BLANK, is_sealed, seal_file
from projections.publishing.target import Target


class ChangelogPublisher:
    def __init__(self, views: BaseViews, target: Target) -> None:
        self._views = views
        self._ledger = views.ledger
        self._target = target
        self._where = f"{target.store.url}/{layout.FILES}"
        self.added: list[str] = []  # the files that the last receipt did not cover

    def run(self, last_receipt: Progress | None) -> Progress:
        """Bring the target up to the views' checkpoint. Returns its receipt, which may be of a later one."""
        history = self._views.history
        progress = last_receipt or Progress(checkpoint=0, head=self._ledger.id)
        if progress.checkpoint >= history.checkpoint:
            return progress
        since, task = progress.checkpoint, "Publishing the changelog"
        with self._views.working(task):
            for checkpoint, select in Changelog(self._views.projecting).by_checkpoint(since):
                self._ledger.observer.progress(task, checkpoint - since - 1, history.checkpoint - since)
                progress = self._add(progress, checkpoint, select)
        if progress.checkpoint < history.checkpoint:  # the last ones had no rows, and need not be looked at again
            progress = self._record(replace(progress, checkpoint=history.checkpoint, head=history.head))
        return progress

    def _add(self, progress: Progress, checkpoint: int, select: str) -> Progress:
        head, key = self._ledger.digest(checkpoint), layout.file_key(checkpoint)
        rows, data = self._parquet(select, head)
        if not rows:
            return progress
        self._claim(progress.last_file, Claim(checkpoint=checkpoint, head=head))
        found = self._target.settle(key, data)  # a rival's has the same rows, perhaps in another order
        if found is not data and not is_sealed(found, head):
            raise Refused(f"{self._target.store.url}/{key} is damaged, or is not of this log. {layout.REPAIR}.")
        self.added.append(key)
        counts = {"files": progress.files + 1, "rows": progress.rows + rows, "bytes": progress.bytes + len(found)}
        return self._record(Progress(checkpoint=checkpoint, head=head, last_file=checkpoint, **counts))

    def _parquet(self, select: str, head: str) -> tuple[int, bytes]:
        """Not written by DuckDB, which would make a column required in the files that have no NULL in it."""
        schema, batches = batches_of(self._views.connection.sql(select))
        with self._ledger.cache.scratch() as file:
            with pq.ParquetWriter(file, schema, compression="zstd", store_schema=False) as writer:
                for batch in batches:
                    writer.write_batch(batch)
                writer.add_key_value_metadata({"seal": BLANK})
            seal_file(file, head)
            return pq.read_metadata(file).num_rows, file.read_bytes()

    def _claim(self, previous: int, ours: Claim) -> None:
        key = layout.claim_key(previous)
        theirs = layout.decode(key, self._target.settle(key, layout.encode(key, ours)), Claim)
        require_in_log(self._ledger, theirs.checkpoint, theirs.head, self._where)
        if theirs != ours:
            raise Refused(
                f"By {key}, the next file in {self._where} is of checkpoint {theirs.checkpoint}, not {ours.checkpoint}."
            )

    def _record(self, progress: Progress) -> Progress:
        key = layout.receipt_key(progress.checkpoint)
        found = layout.decode(key, self._target.settle(key, layout.encode(key, progress)), Progress)
        require_in_log(self._ledger, found.checkpoint, found.head, self._where)
        return found

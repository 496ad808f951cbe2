"""Publishing the changelog: for each checkpoint that has rows a claim, then the file, then a receipt.

Each is created only if absent, and only once the one before it is there. So files appear in order, whoever adds them.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from ledger.errors import Refused
from projections.engine.engine import Engine
from projections.projectors.changelog.rows import Changelog
from projections.publishing import changelog_layout as layout
from projections.publishing.changelog_layout import BLANK, ChangelogReceipt, Claim, is_sealed, seal_file
from projections.publishing.choosing import require_in_log
from projections.publishing.target import Target
from projections.results.formats import record_batches

_DICTIONARY_BYTES = 2**15  # a column that overflows this is quicker to write without one, and smaller


class ChangelogPublisher:
    """Refuses, as it is made, a target whose changelog is of another log."""

    def __init__(self, engine: Engine, target: Target) -> None:
        self._engine = engine
        self._ledger = engine.ledger
        self._target = target
        self._where = f"{target.store.url}/{layout.FILES}"
        last = layout.last_receipt(target.store, near=engine.history.checkpoint)
        self._receipt = last or ChangelogReceipt(checkpoint=0, head=self._ledger.id)
        require_in_log(self._ledger, self._receipt.checkpoint, self._receipt.head, self._where)
        # The receipts are deleted for a repair, so without one the files tell.
        self.is_present = last is not None or layout.has_files(target.store)
        self.added: list[str] = []  # the files that the last receipt did not cover

    def run(self) -> ChangelogReceipt:
        """Bring the target up to the views' checkpoint. Returns its receipt, which may be of a later one."""
        history, since = self._engine.history, self._receipt.checkpoint
        if since >= history.checkpoint:
            return self._receipt
        task = "Publishing the changelog"
        # One file is written while the rows of the next are fetched.
        with self._engine.working(task), ThreadPoolExecutor(1) as writer:
            written = writer.submit(lambda: None)
            for checkpoint, select in Changelog(self._engine).by_checkpoint(since):
                self._ledger.observer.progress(task, checkpoint - since - 1, history.checkpoint - since)
                schema, batches = record_batches(self._engine.sql(select))
                with closing(batches):  # DuckDB runs no other query while a result is open
                    fetched = list(islice(batches, 2))
                    written.result()
                    if len(fetched) > 1:  # there may be more, and only this thread uses DuckDB
                        self._add(checkpoint, schema, chain(fetched, batches))
                    else:
                        written = writer.submit(self._add, checkpoint, schema, fetched)
            written.result()
        if self._receipt.checkpoint < history.checkpoint:  # the last ones had no rows, and need no second look
            self._record(replace(self._receipt, checkpoint=history.checkpoint, head=history.head))
        return self._receipt

    def _add(self, checkpoint: int, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        head, key, before = self._ledger.digest(checkpoint), layout.file_key(checkpoint), self._receipt
        rows, data = self._parquet(schema, batches, head)
        if not rows:
            return
        self._claim(before.last_file, Claim(checkpoint=checkpoint, head=head))
        found = self._target.put_if_absent(key, data)  # a rival's has the same rows, perhaps in another order
        if found != data and not is_sealed(found, head):
            raise Refused(f"{self._target.store.url}/{key} is damaged, or is not of this log. {layout.REPAIR}.")
        self.added.append(key)
        self._record(
            ChangelogReceipt(
                checkpoint=checkpoint,
                head=head,
                last_file=checkpoint,
                files=before.files + 1,
                rows=before.rows + rows,
                bytes=before.bytes + len(found),
            )
        )

    def _parquet(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], head: str) -> tuple[int, bytes]:
        """Not written by DuckDB, which would make a column required in the files that have no NULL in it."""
        with self._ledger.cache.scratch() as file:
            with pq.ParquetWriter(
                file, schema, compression="zstd", dictionary_pagesize_limit=_DICTIONARY_BYTES, store_schema=False
            ) as writer:
                for batch in batches:
                    writer.write_batch(batch)
                writer.add_key_value_metadata({"seal": BLANK})
            seal_file(file, head)
            return pq.read_metadata(file).num_rows, file.read_bytes()

    def _claim(self, previous: int, ours: Claim) -> None:
        key = layout.claim_key(previous)
        theirs = layout.decode(key, self._target.put_if_absent(key, layout.encode(key, ours)), Claim)
        require_in_log(self._ledger, theirs.checkpoint, theirs.head, self._where)
        if theirs != ours:
            raise Refused(
                f"By {key}, the next file in {self._where} is of checkpoint {theirs.checkpoint}, not {ours.checkpoint}."
            )

    def _record(self, receipt: ChangelogReceipt) -> None:
        key = layout.receipt_key(receipt.checkpoint)
        found = layout.decode(key, self._target.put_if_absent(key, layout.encode(key, receipt)), ChangelogReceipt)
        require_in_log(self._ledger, found.checkpoint, found.head, self._where)
        self._receipt = found

"""Wide rows in award order, in bounded memory. DuckDB's own sort runs out on a year of whole rows."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from projections.engine.engine import Engine
from projections.results import formats
from projections.scanning import sql

BUCKET_CELLS = 5_000_000


def by_award(engine: Engine, view: str, scratch: Path) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """A view with one row per award. Its rows are split into ranges of keys on disk, then sorted range by range."""
    relation = engine.relation(view)
    numbered = f"SELECT award_id, row_number() OVER (ORDER BY award_id) AS number FROM {sql.name(view)}"
    bucket_rows = BUCKET_CELLS // len(relation.columns)
    bounds = engine.distinct("award_id", f"({numbered}) WHERE number % {bucket_rows} = 0")
    buckets = [scratch / f"bucket-{number}.arrow" for number in range(len(bounds) + 1)]
    schema, batches = formats.record_batches(relation)
    _partition(schema, batches, bounds, buckets)
    return schema, (batch for bucket in buckets for batch in _sorted(bucket))


def _partition(schema: pa.Schema, batches: Iterable[pa.RecordBatch], bounds: list[str], buckets: list[Path]) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with ExitStack() as stack:
        files = [stack.enter_context(pa.OSFile(str(bucket), "wb")) for bucket in buckets]
        writers = [stack.enter_context(pa.ipc.new_stream(file, schema, options=options)) for file in files]
        for batch in batches:
            ordered = batch.sort_by("award_id")
            # Python, Arrow and DuckDB all order text by code point.
            cuts = [bisect_left(ordered["award_id"], bound, key=lambda key: key.as_py()) for bound in bounds]
            for writer, (start, end) in zip(writers, pairwise([0, *cuts, len(ordered)]), strict=True):
                if end > start:
                    writer.write_batch(ordered.slice(start, end - start))


def _sorted(bucket: Path) -> list[pa.RecordBatch]:
    with pa.OSFile(str(bucket)) as file:
        rows = pa.ipc.open_stream(file).read_all()
    bucket.unlink()
    return list(rows.sort_by("award_id").to_batches())

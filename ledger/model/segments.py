"""The layout of a segment: our four columns, then the source's, as text and sorted by award."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ledger.model.columns import casefold, renames
from ledger.model.events import Release, Segment
from ledger.model.feeds.feed import Feed

FACTS = ("award_id", "content_hash", "edition", "release_id")
_VIRTUAL = ("file_index", "file_row_number", "filename")  # readers add these to any Parquet file


def segment_renames(header: Sequence[str], feed: Feed) -> dict[str, str]:
    shared = [role for role, column in feed.columns.filled().items() if role in FACTS and casefold(column) == role]
    return renames(header, (*FACTS, *_VIRTUAL), shared)


def stored_names(release: Release) -> dict[str, str]:
    """Each source column's name in the release's segments, by its folded name."""
    return {casefold(name): release.renamed.get(name, name) for name in release.header}


def write_segment(path: Path, source: pa.Table, facts: Sequence[pa.Array | str], renamed: Mapping[str, str]) -> Segment:
    columns = {
        name: pa.repeat(fact, len(source)) if isinstance(fact, str) else fact
        for name, fact in zip(FACTS, facts, strict=True)
    }
    for name in source.column_names:
        columns.setdefault(renamed.get(name, name), source[name])
    pq.write_table(
        pa.table(columns).sort_by("award_id"),
        path,
        compression="zstd",
        use_dictionary=[
            name for name in columns if name not in ("award_id", "content_hash") and _repeats(columns[name])
        ],
        write_statistics=["award_id", "edition"],
        write_page_checksum=True,
        store_schema=False,
    )
    return Segment.of(path, "events", rows=len(source))


def _repeats(values: pa.Array) -> bool:
    """A dictionary of values that nearly all differ costs time and bytes."""
    return len(values[:500].unique()) < 490


def read_segment(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    # Not `read_table`, which would take a `key=value` folder in the path for a column.
    with pq.ParquetFile(path) as file:
        return file.read(columns, use_threads=False)

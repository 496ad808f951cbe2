"""Comparing two memberships of an award, field by field.

The table of differences has the fields that differ between each membership and the one that it followed. With the new
row, that gives the old one whole. Fetching the earlier rows is costly, and no total or signal needs them.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import replace

from ledger.model.columns import casefold
from ledger.model.content_hash import columns_to_compare, differ, stated_columns
from ledger.model.events import Release
from ledger.model.feeds.feed import Feed
from projections.engine.database import Database
from projections.engine.wide_rows import Pairs, paired_rows
from projections.scanning.fields import content_fields
from projections.scanning.refs import LINKS, ROW_DIGESTS
from projections.scanning.scan import ROW_BITS, Scan

VERSION = 1

# One row for each field whose text differs within a pair. A column that a release lacks is blank there.
_TEXTS = pa.schema(
    {
        "award_id": pa.string(),
        "_previous": pa.int64(),
        "_position": pa.int64(),
        "field": pa.string(),
        "before": pa.string(),
        "after": pa.string(),
    }
)
_DIFFERENCES = pa.schema([*_TEXTS, ("edition", pa.string()), ("is_change", pa.bool_()), ("is_rewritten", pa.bool_())])
NO_DIFFERENCES = (
    "SELECT '' AS award_id, 0::BIGINT AS _previous, 0::BIGINT AS _position, '' AS field, '' AS \"before\", "
    "'' AS \"after\", '' AS edition, true AS is_change, true AS is_rewritten"
)


def find_updates(database: Database, scan: Scan, pairs: str, *, is_one_hash: bool = True) -> str | None:
    """Compare the rows of those pairs whose hashes cover different columns, and so cannot tell an update.

    `pairs` is SQL for `_previous`, `_position`, and `is_update` by the hashes. The result is a table of `_position` and
    `is_update` for the pairs that were compared, or None if the hashes settle all. Unless `is_one_hash`, the two rows
    of a pair were hashed under feeds that may give the same text another hash.
    """
    releases, feed = scan.history.releases, scan.feed
    one_of_each_recipe = {release.recipe: release for release in releases}.values()
    recipes = product(one_of_each_recipe, repeat=2)
    if is_one_hash and all(columns_to_compare(feed, old, new) is None for old, new in recipes):
        return None
    found = database.sql(f"SELECT _previous, _position, is_update FROM ({pairs}) ORDER BY _position")
    previous, positions, hashes_differ = (column.to_numpy() for column in found.to_arrow_table().columns)
    verdicts = []
    for old, new, rows in _by_headers(releases, previous, positions):
        columns = columns_to_compare(feed, old, new)
        if columns is None and is_one_hash:
            continue
        if columns is None:
            columns = tuple(stated_columns(old, stated_columns(new, content_fields(scan))))
        if old.recipe == new.recipe:  # equal hashes then mean unchanged
            rows = rows[hashes_differ[rows]]
        for batch in paired_rows(database, scan, previous[rows], positions[rows], columns):
            verdicts.append(_verdicts(batch, feed))
    return database.load_table(pa.concat_tables(verdicts)) if verdicts else None


def pairs_that_may_differ(scan: Scan, releases: range) -> str:
    """SQL for some releases' links. Most rows of a whole list repeat exactly, which a digest shows more cheaply."""
    pairs = f"FROM {scan.table(LINKS, releases)} AS link WHERE label <> 'left'"
    if not scan.feed.is_snapshot:
        return pairs
    digests = scan.table(ROW_DIGESTS, range(max(releases.start - 1, 0), releases.stop))
    return f"""
        SELECT link._previous, link._position FROM ({pairs}) AS link
        JOIN {digests} AS new ON new._position = link._position
        LEFT JOIN {digests} AS old ON old._position = link._previous
        WHERE label = 'updated' OR old.digest IS DISTINCT FROM new.digest
    """


def text_differences(database: Database, scan: Scan, pairs: str) -> Iterator[pa.Table]:
    """The fields whose text differs within some pairs of `_previous` and `_position`, in the order of the latter."""
    found = database.sql(f"SELECT _previous, _position FROM ({pairs}) ORDER BY _position")
    previous, positions = (column.to_numpy() for column in found.to_arrow_table().columns)
    fields = content_fields(scan)
    for batch in paired_rows(database, scan, previous, positions, list(fields)):
        tables = [_TEXTS.empty_table()]
        for folded, field in fields.items():
            old, new = batch.old[folded], batch.new[folded]
            rows = np.flatnonzero(_are_distinct(old, new))
            if len(rows):
                keys = [batch.award_ids.take(rows), batch.previous[rows], batch.positions[rows]]
                tables.append(pa.table([*keys, pa.repeat(field, len(rows)), old.take(rows), new.take(rows)], _TEXTS))
        yield pa.concat_tables(tables).sort_by("_position")  # stable, so the fields stay in the header's order


def judged(scan: Scan, texts: pa.Table) -> pa.Table:
    """Text differences with their `edition`, and with whether each `is_change`.

    Another spelling of the same value is no change. Nor, between two recipes, is a column that only one release has.
    `is_rewritten` is also true of white space and `.0`, which only recipe 2 overlooks.
    """
    releases, feed = scan.history.releases, scan.feed
    previous, positions = texts["_previous"].to_numpy(), texts["_position"].to_numpy()
    is_compared = np.ones(len(texts), bool)
    for old, new, rows in _by_headers(releases, previous, positions):
        if old.recipe != new.recipe:
            shared = stated_columns(old, stated_columns(new, content_fields(scan)))
            compared = [name for folded, name in content_fields(scan).items() if folded in shared]
            is_compared[rows] = np.asarray(pc.is_in(texts["field"].take(rows), pa.array(compared, pa.string())))
    is_change = is_rewritten = is_compared & _differ(texts, feed)
    if feed.hash_recipe > 1:
        is_rewritten = is_compared & _differ(texts, replace(feed, values=replace(feed.values, hash_recipe=1)))
    editions = pa.array([release.edition for release in releases], pa.string()).take(positions >> ROW_BITS)
    return pa.table([*texts.columns, editions, is_change, is_rewritten], _DIFFERENCES)


def _differ(texts: pa.Table, feed: Feed) -> np.ndarray:
    found = np.zeros(len(texts), bool)
    for field in pc.unique(texts["field"]).to_pylist():
        rows = np.flatnonzero(pc.equal(texts["field"], field))
        before, after = (texts[side].take(rows).combine_chunks() for side in ("before", "after"))
        found[rows] = np.asarray(differ(before, after, casefold(field), feed))
    return found


def write_differences(scan: Scan, texts: Iterable[pa.Table], path: Path) -> None:
    with pq.ParquetWriter(path, _DIFFERENCES, compression="zstd") as writer:
        for table in texts:
            if len(table):
                writer.write_table(judged(scan, table))


def _by_headers(
    releases: Sequence[Release], previous: np.ndarray, positions: np.ndarray
) -> Iterator[tuple[Release, Release, np.ndarray]]:
    """Group pairs by the headers and recipes of their releases. Each group comes as two such releases, and its rows."""
    first_of_kind: dict[object, int] = {}
    for number, release in enumerate(releases):
        first_of_kind.setdefault((release.recipe, release.header), number)
    kinds = np.array([first_of_kind[release.recipe, release.header] for release in releases], np.int64)
    groups = kinds[previous >> ROW_BITS] * len(releases) + kinds[positions >> ROW_BITS]
    for group in np.unique(groups).tolist():
        old, new = divmod(group, len(releases))
        yield releases[old], releases[new], np.flatnonzero(groups == group)


def _are_distinct(old: pa.ChunkedArray, new: pa.ChunkedArray) -> pa.ChunkedArray:
    """SQL's IS DISTINCT FROM, which Arrow lacks."""
    return pc.coalesce(pc.not_equal(old, new), pc.xor(old.is_null(), new.is_null()))


def _verdicts(pairs: Pairs, feed: Feed) -> pa.Table:
    is_update = np.zeros(len(pairs.positions), bool)
    for column in pairs.new.column_names:
        old, new = pairs.old[column].combine_chunks(), pairs.new[column].combine_chunks()
        is_update |= np.asarray(differ(old, new, column, feed))
    return pa.table({"_position": pairs.positions, "is_update": is_update})

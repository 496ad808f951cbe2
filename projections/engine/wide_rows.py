"""Fetching scattered rows of source text from the segments, in bounded memory."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import Damaged
from ledger.model.events import Release
from ledger.model.segments import stored_names
from ledger.observer import in_parallel
from projections.engine import row_files
from projections.engine.database import Database
from projections.scanning.scan import ROW_BITS, PlacedSegment, Scan

BATCH_BYTES = 48 * 2**20  # of text, on both sides together
_PARALLEL = 16  # requests for ranges
_DENSE_SHARE = 0.1  # to decode a whole segment for this share of its rows costs about as much as to spill them


class Pairs(NamedTuple):
    """Two memberships of an award in each row. The tables have the columns that were asked for."""

    award_ids: pa.ChunkedArray
    previous: np.ndarray
    positions: np.ndarray
    old: pa.Table
    new: pa.Table


def paired_rows(
    database: Database, scan: Scan, previous: np.ndarray, positions: np.ndarray, columns: Sequence[str]
) -> Iterator[Pairs]:
    """The rows at two arrays of positions, in their order, a batch at a time. Columns go by their folded names."""
    if not len(positions):
        return
    reader = _Reader(database, scan, columns)
    batches = _batches(reader.sizes(previous) + reader.sizes(positions))
    wanted = [np.union1d(previous[batch], positions[batch]) for batch in batches]
    with database.ledger.cache.scratch_folder() as folder:
        fetched = _fetch(reader, wanted, folder)
        for done, batch in enumerate(batches):
            database.ledger.observer.progress("Comparing fields", done, len(batches))
            yield reader.pairs(next(fetched), previous[batch], positions[batch])
    database.ledger.observer.progress("Comparing fields", len(batches), len(batches))


class _Reader:
    """Reads rows by position, each with its `_position` and `award_id`. Only their own segments are opened."""

    def __init__(self, database: Database, scan: Scan, columns: Sequence[str]) -> None:
        self._database = database
        self._scan = scan
        self._has_row_files = not database.is_afresh and row_files.are_worthwhile(scan.history)
        # Numbered, since a source's own names may clash with ours.
        self._columns = {f"column_{number}": name for number, name in enumerate(columns)}
        self._segments = scan.segments(scan.releases)
        self._starts = np.array([each.start for each in self._segments])
        self._lengths = np.array([each.segment.rows for each in self._segments])
        self._row_bytes = np.array([_row_bytes(release) + 4 * len(columns) for release in scan.history.releases])

    def sizes(self, positions: np.ndarray) -> np.ndarray:
        """About how many bytes each of these rows takes in memory."""
        sizes: np.ndarray = self._row_bytes[positions >> ROW_BITS]
        return sizes

    def are_dense(self, positions: np.ndarray) -> np.ndarray:
        """For each of these rows, whether they include a good share of its segment."""
        owners = self._owners(positions)
        counts = np.bincount(owners, minlength=len(self._segments))
        is_dense: np.ndarray = counts[owners] >= _DENSE_SHARE * self._lengths[owners]
        return is_dense

    def read(self, positions: np.ndarray) -> pa.Table:
        """The rows at some ascending positions, in any order. A segment is read only if its row file will not do."""
        found = self._from_row_files(positions)
        rest = np.setdiff1d(positions, found["_position"].to_numpy(), assume_unique=True)
        return pa.concat_tables([found, self._from_segments(rest)])

    def _from_row_files(self, positions: np.ndarray) -> pa.Table:
        ledger = self._database.ledger

        def read(wanted: tuple[PlacedSegment, list[int]]) -> list[dict[str, object]]:
            (start, release, segment), own = wanted
            try:
                rows = row_files.read_rows(ledger.store, release, segment, [position - start for position in own])
            except Damaged as damage:
                self._database.unsound_row_files.add(damage.key)
                return []
            stored = stored_names(release)
            names = {"award_id": "award_id"} | {
                ours: stored[name] for ours, name in self._columns.items() if name in stored
            }
            return [
                {"_position": position} | {ours: row[name] for ours, name in names.items()}
                for position, row in zip(own, rows, strict=True)
            ]

        numbers, firsts, counts = np.unique(self._owners(positions), return_index=True, return_counts=True)
        few = [
            (self._segments[number], positions[first : first + count].tolist())
            for number, first, count in zip(numbers, firsts, counts, strict=True)
            if self._has_row_files and row_files.are_few(count, self._segments[number].segment)
        ]
        found = in_parallel(read, few, _PARALLEL, ledger.observer, "Reading earlier rows")
        schema = pa.schema({"_position": pa.int64()} | dict.fromkeys(["award_id", *self._columns], pa.string()))
        return pa.Table.from_pylist([row for rows in found for row in rows], schema)

    def _from_segments(self, positions: np.ndarray) -> pa.Table:
        segments = [self._segments[number] for number in np.unique(self._owners(positions))]
        rows = self._scan.texts(segments, self._columns)
        with self._database.registered(pa.table({"_position": positions})) as wanted:
            # As a plain semi join, DuckDB would put the wide rows in a hash table when it took them for the fewer.
            select = f"""
                SELECT {", ".join(["_position", "award_id", *self._columns])} FROM {rows}
                WHERE (_position IN (FROM {wanted})) IS TRUE
            """
            return self._database.sql(select).to_arrow_table()

    def pairs(self, rows: pa.Table, previous: np.ndarray, positions: np.ndarray) -> Pairs:
        old, new = _at(rows, previous), _at(rows, positions)
        texts = (side.select(list(self._columns)).rename_columns(self._columns) for side in (old, new))
        return Pairs(new["award_id"], previous, positions, *texts)

    def _owners(self, positions: np.ndarray) -> np.ndarray:
        """The number of each row's segment."""
        return np.searchsorted(self._starts, positions, side="right") - 1


def _fetch(reader: _Reader, batches: list[np.ndarray], folder: Path) -> Iterator[pa.Table]:
    """The rows of each batch of positions.

    A segment is always decoded whole, and updates are scattered, so most batches need a few rows of most segments.
    Those rows are read in one pass beforehand, and spilled into files that have a slice for each batch.
    """
    if len(batches) == 1:
        yield reader.read(batches[0])
        return
    are_dense = [reader.are_dense(batch) for batch in batches]
    scattered = [batch[~dense] for batch, dense in zip(batches, are_dense, strict=True)]
    files = _spill(reader, scattered, folder)
    for number, batch in enumerate(batches):
        slices = [_slice_of(file, number) for file in files]
        yield pa.concat_tables([reader.read(batch[are_dense[number]]), *slices]).combine_chunks()


def _spill(reader: _Reader, batches: list[np.ndarray], folder: Path) -> list[Path]:
    positions = np.unique(np.concatenate(batches))
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    files = []
    for stretch in _batches(reader.sizes(positions)):
        wanted = positions[stretch]
        rows = reader.read(wanted).sort_by("_position").combine_chunks()
        (in_order,) = rows.to_batches()
        files.append(folder / str(stretch.start))
        with pa.OSFile(str(files[-1]), "wb") as file, pa.ipc.new_file(file, rows.schema, options=options) as writer:
            for batch in batches:
                start, stop = np.searchsorted(batch, [wanted[0], wanted[-1] + 1])
                writer.write_batch(in_order.take(np.searchsorted(wanted, batch[start:stop])))
    return files


def _slice_of(path: Path, number: int) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.Table.from_batches([pa.ipc.open_file(file).get_batch(number)])


def _at(rows: pa.Table, positions: np.ndarray) -> pa.Table:
    # Through NumPy, which fails on a row that was not found, where `take` would give blanks.
    return rows.take(pc.index_in(pa.array(positions), rows["_position"].combine_chunks()).to_numpy())


def _batches(sizes: np.ndarray) -> list[slice]:
    """Consecutive rows of these sizes, in batches of about `BATCH_BYTES`."""
    _, starts = np.unique(np.cumsum(sizes) // BATCH_BYTES, return_index=True)
    return [slice(start, stop) for start, stop in pairwise([*starts, len(sizes)])]


def _row_bytes(release: Release) -> int:
    return sum(file.bytes for file in release.files if file.role == "awards") // max(release.rows, 1)

"""Fetching scattered rows of source text from the segments, in bounded memory."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ledger.model.events import Release, Segment
from ledger.model.segments import stored_names
from ledger.observer import Observer
from ledger.parallel import in_parallel
from projections.engine.positions import ROW_BITS, first_position
from projections.engine.scan import Scan

BATCH_BYTES = 48 * 2**20  # of text, on both sides together
_THREADS = min(os.cpu_count() or 1, 4)  # each holds a whole segment
_SEGMENTS_AT_ONCE = 32  # whose slices are then joined, since each has an overhead for every column
_REREADS = 3  # up to this many batches, reading a segment again is quicker than dealing it
_CODED_ROWS = 2_000  # in a smaller segment, dictionaries cost more than they save
_CODED_BYTES = 10  # a column with fewer bytes a row has few values, and is quicker to read as a dictionary


class Pairs(NamedTuple):
    """Two memberships each, row by row. The tables have `award_id`, then the columns that were asked for."""

    previous: np.ndarray
    positions: np.ndarray
    old: pa.Table
    new: pa.Table


def paired_rows(scan: Scan, previous: np.ndarray, positions: np.ndarray, columns: Sequence[str]) -> Iterator[Pairs]:
    """The rows at two arrays of positions, in their order, a batch at a time. Columns go by their folded names."""
    if not len(positions):
        return
    row_bytes = np.array([_row_bytes(release) + 4 * len(columns) for release in scan.history.releases])
    sizes = np.cumsum(row_bytes[previous >> ROW_BITS] + row_bytes[positions >> ROW_BITS])
    batches = np.split(np.arange(len(positions)), np.flatnonzero(np.diff(sizes // BATCH_BYTES)) + 1)
    wanted = [np.union1d(previous[batch], positions[batch]) for batch in batches]
    with TemporaryDirectory(dir=scan.ledger.cache.scratch_path().parent) as folder:
        dealer = _Dealer(scan, wanted, columns, Path(folder))
        for number, batch in enumerate(batches):
            scan.ledger.observer.progress("Comparing fields", number, len(batches))
            rows, sides = dealer.batch(number), (previous[batch], positions[batch])
            old, new = (rows.take(np.searchsorted(wanted[number], side)) for side in sides)
            del rows
            yield Pairs(*sides, old, new)
    scan.ledger.observer.progress("Comparing fields", len(batches), len(batches))


class _Dealer:
    """Updates are scattered, so most batches need a few rows of most segments.

    Such a segment is decoded once, and its rows are dealt into a file that has a slice for each batch.
    """

    def __init__(self, scan: Scan, batches: list[np.ndarray], columns: Sequence[str], folder: Path) -> None:
        self._scan = scan
        self._columns = columns
        self._schema = pa.schema([(name, pa.string()) for name in ("award_id", *map(str, range(len(columns))))])
        self._folder = folder
        self._segments: dict[int, tuple[Release, Segment]] = {}  # by first position
        for number, release in enumerate(scan.history.releases):
            start = first_position(number)
            for segment in release.segments:
                self._segments[start] = release, segment
                start += segment.rows
        self._wanted: dict[int, dict[int, np.ndarray]] = {}  # each segment's rows, for each batch
        starts = np.array([*self._segments])
        for number, positions in enumerate(batches):
            owners = starts[np.searchsorted(starts, positions, side="right") - 1]
            distinct, firsts = np.unique(owners, return_index=True)
            for start, rows in zip(distinct.tolist(), np.split(positions - owners, firsts[1:]), strict=True):
                self._wanted.setdefault(start, {})[number] = rows

    def batch(self, number: int) -> pa.Table:
        """In order of position."""
        starts = sorted(start for start, wanted in self._wanted.items() if number in wanted)
        self._scan.objects.local_all([self._segments[start][1] for start in starts])  # on more threads, for S3
        joined = []
        for at in range(0, len(starts), _SEGMENTS_AT_ONCE):
            some = starts[at : at + _SEGMENTS_AT_ONCE]
            slices = in_parallel(lambda start: self._slice(start, number), some, _THREADS, Observer(), "")
            joined.append(pa.concat_batches(slices))
        return pa.Table.from_batches(joined)

    def _slice(self, start: int, number: int) -> pa.RecordBatch:
        wanted, dealt = self._wanted[start], self._folder / str(start)
        if len(wanted) <= _REREADS:
            return self._read(start, wanted[number])
        if not dealt.exists():
            rows = self._read(start, np.concatenate([*wanted.values()]))
            options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            with pa.OSFile(str(dealt), "wb") as file, pa.ipc.new_file(file, self._schema, options=options) as writer:
                for count in map(len, wanted.values()):
                    writer.write_batch(rows[:count])
                    rows = rows[count:]
        with pa.OSFile(str(dealt)) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            return reader.get_batch([*wanted].index(number))

    def _read(self, start: int, rows: np.ndarray) -> pa.RecordBatch:
        release, segment = self._segments[start]
        stored, path = stored_names(release), self._scan.objects.local(segment)
        names = ["award_id", *map(stored.get, self._columns)]
        coded = _repetitive(path) if segment.rows >= _CODED_ROWS else None
        with pq.ParquetFile(path, read_dictionary=coded, pre_buffer=False) as file:
            table = file.read([*dict.fromkeys(filter(None, names))], use_threads=False)
        (found,) = table.take(rows).combine_chunks().to_batches()
        arrays = dict(zip(found.schema.names, found.columns, strict=True))
        blank = pa.nulls(len(rows), pa.string())
        return pa.RecordBatch.from_arrays([arrays.get(name, blank) for name in names], schema=self._schema)  # casts


def _repetitive(path: Path) -> list[int]:
    group = pq.read_metadata(path).row_group(0)
    most = _CODED_BYTES * group.num_rows
    return [at for at in range(group.num_columns) if group.column(at).total_uncompressed_size < most]


def _row_bytes(release: Release) -> int:
    return sum(file.bytes for file in release.files if file.role == "awards") // max(release.rows, 1)

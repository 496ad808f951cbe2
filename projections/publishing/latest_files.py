"""`latest_observed` as Parquet files, cut straight from the segments.

It is the large view that is published every day, and most of that work is encoding text which the segments already
hold encoded. Here their dictionaries pass through, and a wholly superseded segment is never opened.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ledger.errors import Unavailable
from ledger.model.amounts import parse_amounts
from ledger.model.columns import casefold
from ledger.model.events import Release, Segment
from ledger.model.segments import stored_names
from ledger.parallel import in_parallel
from projections.base import BaseViews
from projections.engine.positions import ROW_BITS, first_position
from projections.projectors.awards import LATEST_OBSERVED, standing_steps
from projections.publishing.files import scratch_folder

VIEW = LATEST_OBSERVED.name
_ROW_GROUP_BYTES = 16 * 2**20  # as stored
_THREADS = min(os.cpu_count() or 1, 3)  # each holds a row group, several times over
_CODED = pa.dictionary(pa.int32(), pa.string())


class Selection(NamedTuple):
    """The rows of one segment that are their awards' latest."""

    release: Release
    segment: Segment
    is_latest: np.ndarray  # for each row of the segment
    first_releases: np.ndarray  # for each selected row, the number of the release that first had its award

    @property
    def rows(self) -> int:
        return len(self.first_releases)

    @property
    def bytes(self) -> int:
        """Its share of the segment's size."""
        return self.segment.bytes * self.rows // self.segment.rows

    @property
    def weight(self) -> int:
        """For bounding memory, where a cell counts however well it compresses."""
        return max(self.bytes, self.rows * len(self.release.header))


@contextmanager
def latest_files(views: BaseViews, file_bytes: int) -> Iterator[list[Path]]:
    """Temporary files, as `parquet_files` would give them."""
    selections = list(latest_selections(views))
    writer = _Writer(views, selections)
    # An empty view is one file with no rows.
    batches = list(_batched(selections, file_bytes, lambda each: each.bytes)) or [[]]
    with scratch_folder(views) as folder:
        files = {folder / f"{number}.parquet": batch for number, batch in enumerate(batches)}
        task, observer = f"Writing {VIEW}", views.ledger.observer
        try:
            folder.mkdir()
            in_parallel(lambda path: writer.write(path, files[path]), list(files), _THREADS, observer, task)
        except OSError as error:
            raise Unavailable(f"{task} in {folder} could not finish: {error}") from error
        yield list(files)


def latest_selections(views: BaseViews) -> Iterator[Selection]:
    """One for each segment that has a row of the view."""
    with views.working(f"Building {VIEW}"):
        steps = standing_steps(views.projecting.steps())
        (superseded,) = _sorted(views, f"SELECT _previous FROM {steps.links}")
        repeats, firsts = _sorted(views, f"SELECT _position, _first FROM {steps.links} WHERE label <> 'left'")
    for number in steps.run:
        release, start = views.history.releases[number], first_position(number)
        for segment in release.segments:
            end = start + segment.rows
            is_latest = np.ones(segment.rows, bool)
            is_latest[superseded[_between(superseded, start, end)] - start] = False
            # A row with no link is its award's first.
            first_releases = np.full(segment.rows, number, np.int32)
            linked = _between(repeats, start, end)
            first_releases[repeats[linked] - start] = firsts[linked] >> ROW_BITS
            if is_latest.any():
                yield Selection(release, segment, is_latest, first_releases[is_latest])
            start = end


def _sorted(views: BaseViews, select: str) -> list[np.ndarray]:
    return [column.to_numpy() for column in views.connection.sql(f"{select} ORDER BY 1").to_arrow_table().columns]


def _between(positions: np.ndarray, start: int, end: int) -> slice:
    """Where sorted positions are at least `start` and below `end`."""
    return slice(*np.searchsorted(positions, [start, end]))


def _batched(
    selections: Iterable[Selection], most: int, size_of: Callable[[Selection], int]
) -> Iterator[list[Selection]]:
    """A batch ends with the selection that takes its size to `most`."""
    batch, size = [], 0
    for selection in selections:
        batch.append(selection)
        size += size_of(selection)
        if size >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Writer:
    def __init__(self, views: BaseViews, selections: Sequence[Selection]) -> None:
        self._objects = views.scan.objects
        self._feed = views.history.feed
        # The folded name of each source column, by its name in the view.
        self._sources = {
            name: folded for folded, name in views.scan.source_columns.items() if name not in views.scan.our_columns
        }
        self._editions = pa.array([release.edition for release in views.history.releases], pa.string())
        self._dates = pa.array([date.fromisoformat(each.edition[:10]) for each in views.history.releases], pa.date32())
        self._coded = self._repetitive(max(selections, key=lambda each: each.segment.rows)) if selections else set()
        plain = views.relation(VIEW).limit(0).to_arrow_table().schema
        self._schema = pa.schema([each.with_type(_CODED) if each.name in self._coded else each for each in plain])

    def write(self, path: Path, selections: Sequence[Selection]) -> None:
        # Rows are in no order by a repetitive source column, so its minimum and maximum would rule nothing out.
        ranged = [name for name in self._schema.names if name not in self._coded]
        coded = [*self._coded, "edition", "edition_date", "first_edition", "first_edition_date", "release_id"]
        with pq.ParquetWriter(
            path, self._schema, compression="zstd", store_schema=False, use_dictionary=coded, write_statistics=ranged
        ) as writer:
            for group in _batched(selections, _ROW_GROUP_BYTES, lambda each: each.weight):
                writer.write_table(pa.concat_tables(map(self._rows, group)).unify_dictionaries())

    def _repetitive(self, sample: Selection) -> set[str]:
        """The source columns that a dictionary suits, going by one segment."""
        stored = stored_names(sample.release)
        table = pq.ParquetFile(self._objects.local(sample.segment)).read()
        present = {name: table[stored[folded]] for name, folded in self._sources.items() if folded in stored}
        return {name for name, values in present.items() if pc.count_distinct(values).as_py() * 4 < len(values)}

    def _rows(self, selection: Selection) -> pa.Table:
        stored, roles = stored_names(selection.release), self._feed.columns
        coded = [stored[self._sources[name]] for name in self._coded if self._sources[name] in stored]
        with pq.ParquetFile(self._objects.local(selection.segment), read_dictionary=coded) as file:
            table = file.read(use_threads=False).filter(selection.is_latest)

        def column(name: str | None) -> pa.Array:
            return (
                table[stored[casefold(name)]]
                if name and casefold(name) in stored
                else pa.nulls(len(table), pa.string())
            )

        def text(name: str | None) -> pa.Array:
            return column(name).cast(pa.string())

        def amounts(measure: str) -> pa.Array:
            return parse_amounts(text(self._feed.measure_columns.get(measure)), self._feed.measure_rewrites)

        prefixed = [
            pc.binary_join_element_wise(f"{each.scheme}:", text(each.column), "") for each in self._feed.supplier_ids
        ]
        columns = {
            **{name: table[name] for name in ("award_id", "content_hash", "edition", "release_id")},
            "supplier_id": pc.coalesce(text(roles.supplier_id), *prefixed),
            **{measure: amounts(measure) for measure in self._feed.measures},
            "edition_date": pa.repeat(date.fromisoformat(selection.release.edition[:10]), len(table)),
            "first_edition": self._editions.take(selection.first_releases),
            "first_edition_date": self._dates.take(selection.first_releases),
            "change_type": text(roles.change_type),  # in the view only if the source's label has this very name
            **{name: column(folded) for name, folded in self._sources.items()},
        }
        return pa.Table.from_arrays(
            [columns[field.name].cast(field.type) for field in self._schema], schema=self._schema
        )

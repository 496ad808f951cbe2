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

from ledger.model.amounts import parse_amounts
from ledger.model.columns import fold
from ledger.model.events import Release, Segment
from ledger.model.segments import stored_names
from ledger.parallel import in_parallel
from projections.base import BaseViews
from projections.engine.positions import ROW_BITS, first_position
from projections.projectors.awards import standing_steps
from projections.publishing.parts import scratch_folder

VIEW = "latest_observed"
_ROW_GROUP_BYTES = 16 * 2**20  # as stored
_THREADS = min(os.cpu_count() or 1, 3)  # each holds a row group, several times over
_CODED = pa.dictionary(pa.int32(), pa.string())


class _Cut(NamedTuple):
    """The rows of one segment that are their awards' latest."""

    release: Release
    segment: Segment
    is_latest: np.ndarray
    first_releases: np.ndarray  # of the rows that are kept

    @property
    def bytes(self) -> int:
        return self.segment.bytes * len(self.first_releases) // self.segment.rows

    @property
    def weight(self) -> int:
        """A cell takes memory however well it compresses."""
        return max(self.bytes, len(self.first_releases) * len(self.release.header))


@contextmanager
def latest_parts(views: BaseViews, file_bytes: int) -> Iterator[list[Path]]:
    """Temporary files, as `parquet_parts` would give them."""
    cuts = [cut for cut in cuts_of(views) if len(cut.first_releases)]
    writer, files = _Writer(views, cuts), [*_batched(cuts, file_bytes, lambda cut: cut.bytes)] or [[]]
    with scratch_folder(views) as folder:
        folder.mkdir()
        parts = {folder / f"{number}.parquet": cuts for number, cuts in enumerate(files)}
        observer = views.ledger.observer
        in_parallel(lambda path: writer.write(path, parts[path]), [*parts], _THREADS, observer, f"Writing {VIEW}")
        yield [*parts]


def cuts_of(views: BaseViews) -> Iterator[_Cut]:
    with views.working(f"Building {VIEW}"):
        steps = standing_steps(views.projecting.steps())
        (followed,) = _sorted(views, f"SELECT _previous FROM {steps.links}")
        positions, firsts = _sorted(views, f"SELECT _position, _first FROM {steps.links} WHERE label <> 'left'")
    for number in steps.run:
        release, start = views.history.releases[number], first_position(number)
        for segment in release.segments:
            gone, again = (
                slice(*np.searchsorted(each, [start, start + segment.rows])) for each in (followed, positions)
            )
            is_latest, first = np.ones(segment.rows, bool), np.full(segment.rows, number, np.int32)
            is_latest[followed[gone] - start] = False
            first[positions[again] - start] = firsts[again] >> ROW_BITS
            yield _Cut(release, segment, is_latest, first[is_latest])
            start += segment.rows


def _sorted(views: BaseViews, select: str) -> list[np.ndarray]:
    return [column.to_numpy() for column in views.connection.sql(f"{select} ORDER BY 1").to_arrow_table().columns]


def _batched(cuts: Iterable[_Cut], most: int, size_of: Callable[[_Cut], int]) -> Iterator[list[_Cut]]:
    batch, size = [], 0
    for cut in cuts:
        batch.append(cut)
        if (size := size + size_of(cut)) >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Writer:
    def __init__(self, views: BaseViews, cuts: Sequence[_Cut]) -> None:
        self._objects = views.scan.objects
        self._feed = views.history.feed
        self._sources = {
            name: folded for folded, name in views.scan.source_columns.items() if name not in views.scan.our_columns
        }
        self._editions = pa.array([release.edition for release in views.history.releases], pa.string())
        self._dates = pa.array([date.fromisoformat(each.edition[:10]) for each in views.history.releases], pa.date32())
        self._coded = self._repetitive(max(cuts, key=lambda cut: cut.segment.rows)) if cuts else set()
        plain = views.relation(VIEW).limit(0).to_arrow_table().schema
        self._schema = pa.schema([each.with_type(_CODED) if each.name in self._coded else each for each in plain])

    def write(self, path: Path, cuts: Sequence[_Cut]) -> None:
        # Rows are in no order by a repetitive source column, so its minimum and maximum would rule nothing out.
        ranged = [name for name in self._schema.names if name not in self._coded]
        coded = [*self._coded, "edition", "edition_date", "first_edition", "first_edition_date", "release_id"]
        options = {"compression": "zstd", "store_schema": False, "use_dictionary": coded, "write_statistics": ranged}
        with pq.ParquetWriter(path, self._schema, **options) as writer:
            for group in _batched(cuts, _ROW_GROUP_BYTES, lambda cut: cut.weight):
                writer.write_table(pa.concat_tables(map(self._rows, group)).unify_dictionaries())

    def _repetitive(self, sample: _Cut) -> set[str]:
        """The source columns that a dictionary suits, going by one segment."""
        stored = stored_names(sample.release)
        table = pq.ParquetFile(self._objects.local(sample.segment)).read()
        present = {name: table[stored[folded]] for name, folded in self._sources.items() if folded in stored}
        return {name for name, values in present.items() if pc.count_distinct(values).as_py() * 4 < len(values)}

    def _rows(self, cut: _Cut) -> pa.Table:
        stored, roles = stored_names(cut.release), self._feed.columns
        coded = [stored[self._sources[name]] for name in self._coded if self._sources[name] in stored]
        with pq.ParquetFile(self._objects.local(cut.segment), read_dictionary=coded) as file:
            table = file.read(use_threads=False).filter(cut.is_latest)

        def column(name: str | None) -> pa.Array:
            return table[stored[fold(name)]] if name and fold(name) in stored else pa.nulls(len(table), pa.string())

        def text(name: str | None) -> pa.Array:
            return column(name).cast(pa.string())

        def amounts(measure: str) -> pa.Array:
            return parse_amounts(text(self._feed.measure_columns.get(measure)), self._feed.amount_rewrites)

        prefixed = [
            pc.binary_join_element_wise(f"{each.scheme}:", text(each.column), "") for each in self._feed.supplier_ids
        ]
        columns = {
            **{name: table[name] for name in ("award_id", "content_hash", "edition", "release_id")},
            "supplier_id": pc.coalesce(text(roles.supplier_id), *prefixed),
            **{measure: amounts(measure) for measure in self._feed.measures},
            "edition_date": pa.repeat(date.fromisoformat(cut.release.edition[:10]), len(table)),
            "first_edition": self._editions.take(cut.first_releases),
            "first_edition_date": self._dates.take(cut.first_releases),
            "change_type": text(roles.change_type),
            **{name: column(folded) for name, folded in self._sources.items()},
        }
        return pa.Table.from_arrays(
            [columns[field.name].cast(field.type) for field in self._schema], schema=self._schema
        )

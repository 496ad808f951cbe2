"""Writing a view as Parquet files of a bounded size, and storing them in a publication's folder."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq

from ledger.model.events import Stored
from ledger.observer import in_parallel
from ledger.storage.objects import Objects
from ledger.storage.store import Store
from projections.engine.engine import Engine
from projections.publishing import layout
from projections.publishing.choosing import public_rows
from projections.publishing.receipt import Output, readable_json
from projections.publishing.segment_list import segment_list
from projections.scanning import sql

FILE_BYTES = 128 * 2**20  # a file ends with the row group that takes it past this
_ROW_GROUP_BYTES = 64 * 2**20  # in memory, for each thread
_PARALLEL = 2  # each holds a whole file in memory


@contextmanager
def parquet_files(engine: Engine, task: str, select: str, file_bytes: int, *options: str) -> Iterator[list[Path]]:
    """Temporary files with the rows in no set order. An empty result is one file, so that its columns are known."""
    settings = [
        "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1",
        f"FILE_SIZE_BYTES {file_bytes:d}, ROW_GROUP_SIZE_BYTES {min(file_bytes, _ROW_GROUP_BYTES):d}",
        *options,
    ]
    with engine.ledger.cache.scratch_folder() as folder:
        with engine.working(task), engine.in_any_order():
            engine.execute(f"COPY ({select}) TO {sql.literal(str(folder))} ({', '.join(settings)})")
        yield sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name))  # so that 10 follows 9


class OutputWriter:
    """The files of one attempt to publish. They count only once a receipt names them."""

    def __init__(self, engine: Engine, store: Store, folder: str, file_bytes: int) -> None:
        self._engine = engine
        self._folder = folder
        self._file_bytes = file_bytes
        self._objects = Objects(store, engine.ledger.cache, engine.ledger.observer)
        self._attempt = secrets.token_hex(8)

    def write_segment_list(self) -> Output:
        listing = segment_list(self._engine.scan)
        with self._engine.ledger.cache.scratch() as file:
            file.write_bytes(readable_json(listing))
            return self._put(file, layout.segment_list_path(self._attempt), len(listing.segments))

    def write_view(self, name: str) -> list[Output]:
        engine = self._engine

        def put(numbered: tuple[int, Path]) -> Output:
            number, file = numbered
            path = layout.view_file_path(name, engine.projectors[name].version, self._attempt, number)
            return self._put(file, path, pq.read_metadata(file).num_rows, name)

        with parquet_files(engine, f"Writing {name}", public_rows(engine, name), self._file_bytes) as files:
            return in_parallel(put, list(enumerate(files)), _PARALLEL, engine.ledger.observer, f"Storing {name}")

    def _put(self, file: Path, path: str, rows: int, view: str | None = None) -> Output:
        output = Output.of(file, path, rows, view)
        self._objects.put(Stored(key=f"{self._folder}/{path}", bytes=output.bytes, sha256=output.sha256), file)
        file.unlink()
        return output

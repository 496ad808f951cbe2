"""Writing the files of one run into a publication's folder. They count only once a receipt names them."""

import secrets
from pathlib import Path

import pyarrow.parquet as pq

from ledger.model.events import Stored
from ledger.parallel import in_parallel
from ledger.storage.objects import Objects
from ledger.storage.store import Store, file_sha256
from projections.engine.engine import Engine
from projections.publishing import layout
from projections.publishing.choosing import public_rows
from projections.publishing.files import parquet_files
from projections.publishing.receipt import Output, readable_json
from projections.publishing.segment_list import segment_list

_PARALLEL = 2  # each holds a whole file in memory


class OutputWriter:
    def __init__(self, engine: Engine, store: Store, folder: str, file_bytes: int) -> None:
        self._engine = engine
        self._folder = folder
        self._file_bytes = file_bytes
        self._objects = Objects(store, engine.ledger.cache, engine.ledger.observer)
        self._run = secrets.token_hex(8)

    def write_segment_list(self) -> Output:
        listing = segment_list(self._engine.scan)
        with self._engine.ledger.cache.scratch() as file:
            file.write_bytes(readable_json(listing))
            return self._put(file, layout.segment_list_path(self._run), len(listing.segments))

    def write_view(self, name: str) -> list[Output]:
        engine = self._engine

        def put(numbered: tuple[int, Path]) -> Output:
            number, file = numbered
            path = layout.view_file_path(name, engine.projectors[name].version, self._run, number)
            return self._put(file, path, pq.read_metadata(file).num_rows, name)

        with parquet_files(engine, f"Writing {name}", public_rows(engine, name), self._file_bytes) as files:
            return in_parallel(put, list(enumerate(files)), _PARALLEL, engine.ledger.observer, f"Storing {name}")

    def _put(self, file: Path, path: str, rows: int, view: str | None = None) -> Output:
        output = Output(path=path, view=view, rows=rows, bytes=file.stat().st_size, sha256=file_sha256(file))
        self._objects.put(Stored(key=f"{self._folder}/{path}", bytes=output.bytes, sha256=output.sha256), file)
        file.unlink()
        return output

"""A result as Parquet files of a bounded size, written by DuckDB on all its threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree

from projections.engine.engine import Engine
from projections.scanning import sql

FILE_BYTES = 128 * 2**20  # a file ends with the row group that takes it past this
_ROW_GROUP_BYTES = 64 * 2**20  # in memory, for each thread


@contextmanager
def parquet_files(engine: Engine, task: str, select: str, file_bytes: int, *options: str) -> Iterator[list[Path]]:
    """Temporary files with the rows in no set order. An empty result is one file, so that its columns are known."""
    settings = [
        "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1",
        f"FILE_SIZE_BYTES {file_bytes:d}, ROW_GROUP_SIZE_BYTES {min(file_bytes, _ROW_GROUP_BYTES):d}",
        *options,
    ]
    with scratch_folder(engine) as folder:
        with engine.working(task), engine.in_any_order():
            engine.execute(f"COPY ({select}) TO {sql.literal(str(folder))} ({', '.join(settings)})")
        yield sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name))  # so that 10 follows 9


@contextmanager
def scratch_folder(engine: Engine) -> Iterator[Path]:
    folder = engine.ledger.cache.scratch_path()
    try:
        yield folder
    finally:
        rmtree(folder, ignore_errors=True)

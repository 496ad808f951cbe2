"""Projected rows in the cache. Their key names all that they were made from, and their file name seals them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ledger.log.history import History
from ledger.storage.cache import Cache
from ledger.storage.store import file_sha256, sha256
from projections.engine.scan import Scan
from projections.projector import Projector


class StoredRows:
    def __init__(self, cache: Cache, projector: Projector, history: History) -> None:
        assert projector.project is not None
        self._cache = cache
        # The SQL is in the key too, in case it changes and its version does not.
        self.sql = projector.project(Scan(history))
        self._key = f"views/{projector.name}-{projector.version}-{sha256(f'{history.digest} {self.sql}'.encode())}"

    def find(self) -> Path | None:
        for path in self._cache.use(self._key).glob("*.parquet"):
            with suppress(OSError):
                if path.name == self._name_for(path):
                    return path
        return None

    def build(self, write: Callable[[str, Path], None]) -> Path:
        with self._cache.scratch() as temporary:
            write(self.sql, temporary)
            return self._cache.adopt(temporary, f"{self._key}/{self._name_for(temporary)}")

    def _name_for(self, path: Path) -> str:
        return f"{sha256(f'{self._key} {file_sha256(path)}'.encode())}.parquet"

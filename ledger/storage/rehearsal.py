"""A store whose writes go to a scratch folder, so that a dry run is the real command."""

from pathlib import Path

from ledger.storage.local import LocalStore
from ledger.storage.store import Listed, Store


class Rehearsal(Store):
    is_lasting = False

    def __init__(self, real: Store, scratch: Path) -> None:
        self.url = real.url
        self._real = real
        self._scratch = LocalStore(scratch)

    def read(self, key: str) -> bytes | None:
        rehearsed = self._scratch.read(key)
        return self._real.read(key) if rehearsed is None else rehearsed

    def read_range(self, key: str, start: int, stop: int) -> bytes:
        return self._scratch.read_range(key, start, stop) or self._real.read_range(key, start, stop)

    def create(self, key: str, data: bytes, digest: str) -> bool:
        return self._scratch.create(key, data, digest)

    def overwrite(self, key: str, data: bytes, digest: str) -> None:
        self._scratch.overwrite(key, data, digest)

    def delete(self, key: str) -> None:
        self._scratch.delete(key)

    def list(self, folder: str, after: str = "") -> list[Listed]:
        # Once it has written, a rehearsal has left the real log: others' later entries do not follow its own.
        store = self._scratch if self._scratch.list(folder) else self._real
        return store.list(folder, after)

    def path(self, key: str) -> Path | None:
        rehearsed = self._scratch.path(key)
        return rehearsed if rehearsed.exists() else self._real.path(key)

"""Immutable objects, each named by the SHA-256 of its own bytes and checked whenever it is read."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ledger.errors import Damaged, Unavailable
from ledger.model.events import Stored
from ledger.observer import Observer, in_parallel
from ledger.storage.cache import Cache
from ledger.storage.store import Store, file_sha256, sha256

_PARALLEL = 8
_ATTEMPTS = 3


class Objects:
    def __init__(self, store: Store, cache: Cache, observer: Observer) -> None:
        self._store = store
        self._cache = cache
        self._observer = observer

    def put(self, stored: Stored, path: Path) -> None:
        data = path.read_bytes()
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                is_new = self._store.create(stored.key, data, stored.sha256)
                # An object that does not match its own name is of use to no one, so it may be written again.
                if not is_new and self._store.read(stored.key) != data:
                    self._store.overwrite(stored.key, data, stored.sha256)
                return
            except Unavailable as error:
                if not (error.transient and attempts_left):
                    raise

    def read(self, stored: Stored) -> bytes:
        """The store's own copy, never the cache's."""
        data = self._store.read(stored.key)
        if data is None:
            raise Damaged(stored.key, "is missing")
        if len(data) != stored.bytes:
            raise Damaged(stored.key, f"has {len(data):,} bytes where the log says {stored.bytes:,}")
        if sha256(data) != stored.sha256:
            raise Damaged(stored.key, "does not match its SHA-256")
        return data

    def local(self, stored: Stored) -> Path:
        """A checked local file: the object itself, or its copy in the cache."""
        in_place = self._store.path(stored.key)
        path = in_place or self._cache.use(stored.key)
        with suppress(OSError):
            if file_sha256(path) == stored.sha256:
                return path
        data = self.read(stored)
        return in_place or self._cache.keep(stored.key, data)

    def local_all(self, objects: Sequence[Stored]) -> list[Path]:
        return in_parallel(self.local, objects, _PARALLEL, self._observer, "Checking segments")

"""Derived files: immutable, kept in the cache or in the ledger, and checked on every use.

A file's name is a stem, which says all that it was built from, and a seal, which is a digest of the stem and the bytes.
So a stale file is never asked for, and a damaged one is noticed. Either costs only the time to build it again.
"""

import hashlib
import shutil
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cached_property
from io import BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from ledger.errors import Damaged, Unavailable
from ledger.storage.cache import Cache
from ledger.storage.scratch import IN_MEMORY_BYTES, needing_room
from ledger.storage.store import Listed, Store, file_sha256, sha256


class Kind(NamedTuple):
    """Where one kind of derived file is kept."""

    ledger_folder: str
    cache_folder: str
    suffix: str

    def file_name(self, stem: str, digest: str) -> str:
        seal = sha256(f"{stem} {digest}".encode())[:32]
        return f"{stem}-{seal}{self.suffix}"

    def is_sealed(self, file_name: str, digest: str) -> bool:
        return file_name == self.file_name(stem_of(file_name), digest)


def stem_of(key: str) -> str:
    return _file_name(key).rpartition("-")[0]


class DerivedFiles:
    """The files of one kind, by their stems. New ones go to the cache, and to the ledger only by `upload`.

    With `afresh`, it trusts no file that it did not write itself.
    """

    def __init__(self, kind: Kind, store: Store, cache: Cache, *, afresh: bool = False) -> None:
        self._kind = kind
        self._store = store
        self._cache = cache
        self._is_afresh = afresh
        self._checked: dict[str, Path] = {}
        self._stored: dict[str, Listed] | None = {} if afresh else None
        self._damaged: set[str] = set()  # keys in the ledger

    @cached_property
    def cached(self) -> dict[str, str]:
        """Each file's name. Of two with one stem, the last used wins, so a rebuilt file replaces the old one."""
        if self._is_afresh:
            return {}
        used = {}
        for path in (self._cache.root / self._kind.cache_folder).glob(f"*{self._kind.suffix}"):
            with suppress(OSError):  # another process is pruning
                used[path.name] = path.stat().st_mtime_ns
        return {stem_of(name): name for name in sorted(used, key=used.__getitem__)}

    @property
    def stored(self) -> dict[str, Listed]:
        """The files in the ledger that are not known to be damaged. It is listed on first use."""
        if self._stored is None:
            self.list_ledger()
        assert self._stored is not None
        return self._stored

    @property
    def in_use(self) -> Collection[Path]:
        return self._checked.values()

    def list_ledger(self) -> list[Listed]:
        """Every file in the ledger now, less other writers' temporary ones. `stored` is brought up to date too."""
        listing = [item for item in self._store.list(self._kind.ledger_folder) if "/." not in item.key]
        if not self._is_afresh:
            self._stored = {stem_of(item.key): item for item in listing if item.key not in self._damaged}
        return listing

    def open(self, stem: str) -> Path | None:
        """A checked file in the cache. One that is missing or damaged is dropped from `cached` and `stored`."""
        if stem not in self._checked:
            path = self._from_cache(stem) or self._from_ledger(stem)
            if path is None:
                return None
            self._checked[stem] = path
        return self._checked[stem]

    def add(self, stem: str, write: Callable[[Path], None]) -> Path:
        with self._cache.scratch() as temporary:
            write(temporary)
            name = self._kind.file_name(stem, file_sha256(temporary))
            self._checked[stem] = self._cache.adopt(temporary, self._cache_key(name))
        self.cached[stem] = name
        return self._checked[stem]

    def upload(self, stem: str) -> None:
        """Put a file that was opened or added in the ledger, unless a sound one is there."""
        if stem not in self.stored:
            path = self._checked[stem]
            self._store_file(path.name, path.read_bytes())

    def put(self, stem: str, data: bytes) -> None:
        """Put a new file straight in the ledger, for `private_copy`. Unlike `add`, this needs no cache."""
        name = self._kind.file_name(stem, sha256(data))
        self._store_file(name, data)
        self._cache_if_remote(self.stored[stem].key, data)

    def private_copy(self, stem: str) -> IO[bytes] | None:
        """A stored file as a temporary one, which later damage cannot reach. Unlike `open`, this needs no cache."""
        key = self.stored[stem].key
        path = self._store.path(key) or self._cache.use(self._cache_key(_file_name(key)))
        with suppress(OSError), path.open("rb") as file:
            if copy := self._checked_copy(key, file):
                return copy
        data = self._fetch(stem)
        if data is None:
            return None
        self._cache_if_remote(key, data)
        with needing_room("read the index"):
            return self._checked_copy(key, BytesIO(data))

    def prune(self, listing: Collection[Listed], keep: Collection[str]) -> None:
        """Delete the files of a listing from the ledger, but for one of each of these stems."""
        kept = {self.stored[stem].key for stem in keep if stem in self.stored}
        for item in listing:
            if item.key not in kept and (stem_of(item.key) in self.stored or stem_of(item.key) not in keep):
                self._store.delete(item.key)

    def read_stored(self, key: str) -> bytes | None:
        """The ledger's own copy. None if a writer has just pruned it."""
        data = self._store.read(key)
        if data is not None and not self._kind.is_sealed(_file_name(key), sha256(data)):
            raise Damaged(key, "does not match its checksum. It is derived, and can be deleted")
        return data

    def forget_deleted(self) -> None:
        self._checked = {stem: path for stem, path in self._checked.items() if path.exists()}

    def _from_cache(self, stem: str) -> Path | None:
        if name := self.cached.get(stem):
            path = self._cache.use(self._cache_key(name))
            with suppress(OSError):
                if self._kind.is_sealed(name, file_sha256(path)):
                    return path
            del self.cached[stem]
        return None

    def _from_ledger(self, stem: str) -> Path | None:
        """Copied even from a local ledger, where a writer may prune it while we read."""
        data = self._fetch(stem)
        if data is None:
            return None
        self.cached[stem] = _file_name(self.stored[stem].key)
        return self._cache.keep(self._cache_key(self.cached[stem]), data)

    def _fetch(self, stem: str) -> bytes | None:
        """The ledger's sound copy. One that is missing or damaged is dropped from `stored`."""
        if item := self.stored.get(stem):
            with suppress(Damaged):
                if (data := self.read_stored(item.key)) is not None:
                    return data
            self._damaged.add(item.key)
            del self.stored[stem]
        return None

    def _checked_copy(self, key: str, file: IO[bytes]) -> IO[bytes] | None:
        with ExitStack() as stack:
            copy = stack.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES))
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            if not self._kind.is_sealed(_file_name(key), hashlib.file_digest(copy, "sha256").hexdigest()):
                return None
            stack.pop_all()
            return copy

    def _store_file(self, name: str, data: bytes) -> None:
        key = f"{self._kind.ledger_folder}/{name}"
        self._store.overwrite(key, data, sha256(data))
        self._damaged.discard(key)
        self.stored[stem_of(name)] = Listed(key, len(data), datetime.now(UTC))

    def _cache_if_remote(self, key: str, data: bytes) -> None:
        if not self._store.path(key):
            with suppress(Unavailable):  # the cached copy only saves the next command a download
                self._cache.keep(self._cache_key(_file_name(key)), data)

    def _cache_key(self, name: str) -> str:
        return f"{self._kind.cache_folder}/{name}"


def _file_name(key: str) -> str:
    return key.rpartition("/")[2]

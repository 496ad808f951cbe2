"""A folder as a store. fsspec's local create is not atomic, so this goes to the system itself."""

import errno
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from ledger.errors import Unavailable
from ledger.storage.store import Listed, Store, file_sha256


class LocalStore(Store):
    def __init__(self, root: Path) -> None:
        self.url = str(root)
        self._root = root.absolute()

    def path(self, key: str) -> Path:
        return self._root / key

    def read(self, key: str) -> bytes | None:
        with self._failing("read", key), suppress(FileNotFoundError, NotADirectoryError):
            return self.path(key).read_bytes()
        return None

    def read_range(self, key: str, start: int, stop: int) -> bytes:
        with self._failing("read", key), suppress(FileNotFoundError), self.path(key).open("rb") as file:
            file.seek(start)
            return file.read(stop - start)
        return b""

    def create(self, key: str, data: bytes, digest: str) -> bool:
        with self._staged(key, data, digest) as temporary, suppress(FileExistsError):
            os.link(temporary, self.path(key))
            return True
        return False

    def overwrite(self, key: str, data: bytes, digest: str) -> None:
        with self._staged(key, data, digest) as temporary:
            temporary.replace(self.path(key))

    def delete(self, key: str) -> None:
        with self._failing("delete", key):
            self.path(key).unlink(missing_ok=True)

    def list(self, folder: str, after: str = "") -> list[Listed]:
        with self._failing("list", folder):
            return sorted(self._walk(folder, after))

    def _walk(self, folder: str, after: str) -> Iterator[Listed]:
        entries = []
        with suppress(FileNotFoundError, NotADirectoryError):
            entries = list(os.scandir(self.path(folder)))
        for entry in entries:
            key = f"{folder}/{entry.name}".lstrip("/")
            if entry.is_dir():
                yield from self._walk(key, after)
            elif key > after:
                with suppress(FileNotFoundError):  # another writer's temporary file
                    status = entry.stat()
                    yield Listed(key, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))

    @contextmanager
    def _staged(self, key: str, data: bytes, digest: str) -> Iterator[Path]:
        """A durable, checked file beside the key. The name that it is then given is made durable too."""
        folder = self.path(key).parent
        temporary = folder / f".{secrets.token_hex(8)}.tmp"
        with self._failing("write", key):
            _make_folder(folder)
            try:
                with temporary.open("xb") as file:
                    file.write(data)
                    file.flush()
                    _sync(file.fileno())
                if file_sha256(temporary) != digest:
                    raise Unavailable(f"{key} was altered on its way to {self.url}.", transient=True)
                yield temporary
            finally:
                temporary.unlink(missing_ok=True)
            _sync_folder(folder)

    @contextmanager
    def _failing(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(f"Could not {verb} {key} in {self.url}: {error.strerror or error}.") from error


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the bytes in the drive's cache
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # a network share may lack it
                raise

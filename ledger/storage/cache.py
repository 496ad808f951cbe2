"""The user's cache folder. Its readers check what they find, so it can be deleted or damaged at any time."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from ledger.errors import Unavailable

_KINDS = ("events", "transactions", "index", "views", "scratch")
_UNUSED_SECONDS = 7 * 24 * 3600


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ.get("AWARD_LEDGER_CACHE") or user_cache_path("award-ledger"))
        self.root = self.folder.absolute() / "cache-1"  # a folder that is ours alone, since we delete in it
        self._pruned = False

    def use(self, key: str) -> Path:
        """The path of an item, marked as in use if it is there."""
        with suppress(OSError):
            os.utime(self.root / key)
        return self.root / key

    def keep(self, key: str, data: bytes) -> Path:
        with self.scratch() as temporary:
            temporary.write_bytes(data)
            return self.adopt(temporary, key)

    def adopt(self, temporary: Path, key: str) -> Path:
        (self.root / key).parent.mkdir(parents=True, exist_ok=True)
        return temporary.replace(self.root / key)

    def scratch_path(self) -> Path:
        """An unused name on the cache's disk."""
        with self._failing():
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.root / "scratch").mkdir(exist_ok=True)
        return self.root / "scratch" / secrets.token_hex(8)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A file to write and then adopt."""
        self._prune()
        temporary = self.scratch_path()
        try:
            with self._failing():
                temporary.touch()  # so that a read-only cache is named here, whichever library would write the file
                yield temporary
        finally:
            with suppress(OSError):
                temporary.unlink()

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """An empty folder, which is deleted afterwards."""
        folder = self.scratch_path()
        with self._failing():
            folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _prune(self) -> None:
        """Once in a process, delete what has not been used for a week."""
        if self._pruned:
            return
        self._pruned = True
        for kind in _KINDS:
            for item in self.root.glob(f"{kind}/*"):
                with suppress(OSError):
                    if time.time() - item.stat().st_mtime > _UNUSED_SECONDS:
                        _remove(item)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"Could not write to the cache in {self.root}: {error.strerror or error}. "
                "Set AWARD_LEDGER_CACHE to a folder with room."
            ) from error


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)

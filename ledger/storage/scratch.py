"""The system's temporary folder, where releases are staged and runs of the index are merged."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import IO

from ledger.errors import Unavailable

IN_MEMORY_BYTES = 2**21  # a temporary file that is no larger need not reach the disk

_PREFIX = "award-ledger-scratch-"
_LOCK = "award-ledger-scratch.lock"


@contextmanager
def needing_room(work: str) -> Iterator[None]:
    """Put this only around work in the temporary folder, so that no other error is blamed on it."""
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Could not {work}: {error}. Set TMPDIR to a folder with room.") from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder. A file beside it is locked, so that `remove_abandoned` can tell if its process has died."""
    with TemporaryDirectory(prefix=_PREFIX) as name, Path(name, "new").open("wb") as lock:
        # The file gets its name only once it is locked. So a folder that is new, or cannot be locked, is left alone.
        with suppress(OSError):
            _lock(lock)
            os.rename(lock.name, Path(name, _LOCK))
        folder = Path(name, "work")
        folder.mkdir()
        yield folder


def remove_abandoned() -> None:
    """Delete the scratch folders of processes that were killed. Only the lock file shows that a folder is ours."""
    with suppress(OSError):
        for path in Path(gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
            with suppress(OSError):
                with path.open("r+b") as lock:
                    _lock(lock)
                shutil.rmtree(path.parent)


def _lock(file: IO[bytes]) -> None:
    """Raises OSError if it is locked already. On NFS the lock holds for all hosts, if the file is open for writing."""
    if sys.platform == "win32":
        raise OSError("Files cannot be locked.")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

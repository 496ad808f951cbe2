"""The system's temporary folder, where releases are staged and runs of the index are merged."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from ledger.errors import Unavailable

_PREFIX = "award-ledger-scratch-"
_UNLOCKED_SECONDS = 3600  # far longer than it takes from making a folder to locking it


@contextmanager
def needing_room(work: str) -> Iterator[None]:
    """Put this only around work in the temporary folder, so that no other error is blamed on it."""
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Could not {work}: {error}. Set TMPDIR to a folder with room.") from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder. It is locked while in use, so that `remove_abandoned` can tell if its process has died."""
    with TemporaryDirectory(prefix=_PREFIX) as name, ExitStack() as lock:
        with suppress(OSError):  # where a folder cannot be locked, no one can take it for abandoned either
            lock.enter_context(_locked(Path(name), wait=True))
        yield Path(name)


def remove_abandoned() -> None:
    """Delete the scratch folders of processes that were killed."""
    with suppress(OSError):
        for folder in Path(gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError), _locked(folder, wait=False):
                # An empty folder may be so new that its process has yet to lock it.
                if any(folder.iterdir()) or time.time() - folder.stat().st_mtime > _UNLOCKED_SECONDS:
                    shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[None]:
    if sys.platform == "win32":
        raise OSError("Folders cannot be locked.")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)

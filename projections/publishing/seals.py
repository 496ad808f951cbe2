"""Files that carry their own digest, so that one write both adds a file and vouches for it.

A file is written with `BLANK` in it, whose zeros are then replaced. A seal's subject is what the file must belong to,
such as its key or a head, so that a sound file in the wrong place fails too.
"""

from mmap import mmap
from pathlib import Path

from ledger.storage.store import sha256

_LABEL = b"award-ledger-seal:"
_DIGITS = 64
BLANK = _LABEL.decode() + "0" * _DIGITS


def _seal_in(data: bytes | mmap, subject: str) -> tuple[int, bytes]:
    """Where the digits of the last seal start, and what they must be: a digest of the subject and all other bytes."""
    start = data.rfind(_LABEL) + len(_LABEL)
    before, after = memoryview(data)[:start], memoryview(data)[start + _DIGITS :]
    return start, sha256(f"{subject} {sha256(before)} {sha256(after)}".encode()).encode()


def sealed(data: bytes, subject: str) -> bytes:
    start, digits = _seal_in(data, subject)
    return data[:start] + digits + data[start + _DIGITS :]


def seal_file(path: Path, subject: str) -> None:
    """In place, so that a large file needs no copy in memory."""
    with path.open("r+b") as file, mmap(file.fileno(), 0) as data:
        start, digits = _seal_in(data, subject)
        data[start : start + _DIGITS] = digits


def is_sealed(data: bytes, subject: str) -> bool:
    start, digits = _seal_in(data, subject)
    return data.startswith(digits, start)

"""Files that carry their own digest, so that one write both adds a file and vouches for it."""

from ledger.storage.store import sha256

_LABEL = b"award-ledger-seal:"
_DIGITS = 64
BLANK = _LABEL.decode() + "0" * _DIGITS


def _seal_in(data: bytes, subject: str) -> tuple[int, bytes]:
    """Where the digits of the last seal start, and what they must be. They cover the subject and all other bytes."""
    start = data.rfind(_LABEL) + len(_LABEL)
    before, after = memoryview(data)[:start], memoryview(data)[start + _DIGITS :]
    return start, sha256(f"{subject} {sha256(before)} {sha256(after)}".encode()).encode()


def sealed(data: bytes, subject: str) -> bytes:
    start, digits = _seal_in(data, subject)
    return b"".join([memoryview(data)[:start], digits, memoryview(data)[start + _DIGITS :]])


def is_sealed(data: bytes, subject: str) -> bool:
    start, digits = _seal_in(data, subject)
    return data.startswith(digits, start)

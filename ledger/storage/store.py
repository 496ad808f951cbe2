"""The few calls that a ledger needs from its storage."""

import hashlib
from abc import ABC, abstractmethod
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ledger.errors import Refused

_PROBE = "index/probe"


class Listed(NamedTuple):
    key: str
    bytes: int
    modified: datetime


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Store(ABC):
    """Keys are relative paths with `/`. A call that fails raises `Unavailable`.

    A write is atomic, and lands only if the bytes that arrive have the given SHA-256.
    """

    url: str
    is_lasting = True  # if not, nothing derived is worth saving

    @abstractmethod
    def read(self, key: str) -> bytes | None:
        """The object, or None if there is none."""

    def read_range(self, key: str, start: int, stop: int) -> bytes:
        """As much of these bytes as there is. A store overrides this if it can do so without reading the rest."""
        return (self.read(key) or b"")[start:stop]

    @abstractmethod
    def create(self, key: str, data: bytes, digest: str) -> bool:
        """Write unless the key exists. After False or an error, the object there may still be this one."""

    @abstractmethod
    def overwrite(self, key: str, data: bytes, digest: str) -> None: ...

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def list(self, folder: str, after: str = "") -> list[Listed]:
        """Everything below a folder, at any depth, in key order."""

    def path(self, key: str) -> Path | None:
        """Where the object can be read in place, if the store is a local folder."""
        return None

    def require_exclusive_create(self) -> None:
        """Refuse a store that lets one key be created twice, as two writers there would lose commits."""
        data = b"This object shows that the store refuses to create a key twice.\n"
        if self.create(_PROBE, data, sha256(data)) and self.create(_PROBE, data, sha256(data)):
            raise Refused(
                f"The store at {self.url} ignores If-None-Match: it let one key be created twice, so one commit "
                "could overwrite another. Use a store with conditional writes, such as Amazon S3."
            )

"""A quarantined release is judged again from the files that the ledger kept, not from a new download."""

import shutil
from collections.abc import Iterable, Mapping
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa

from ledger.errors import Damaged
from ledger.intake.finding.locations import Location
from ledger.model.events import SourceFile, Stored
from ledger.storage.objects import Objects


class KeptLocation(Location):
    """Has the name of its source, and falls back on it for a file that is lost or damaged."""

    def __init__(self, source: Location, raw: Mapping[str, Stored], objects: Objects) -> None:
        self._source = source
        self._raw = raw
        self._objects = objects

    @classmethod
    def of(cls, source: Location, files: Iterable[SourceFile], objects: Objects) -> Location:
        return cls(source, {file.name: file.raw for file in files if file.raw}, objects)

    def __str__(self) -> str:
        return str(self._source)

    @property
    def name(self) -> str:
        return self._source.name

    @property
    def parent(self) -> Location:
        return self._source.parent

    def child(self, name: str) -> Location:
        return KeptLocation(self._source.child(name), self._raw, self._objects)

    def _children(self) -> None:
        return None

    def _open(self) -> IO[bytes]:
        try:
            packed = self._objects.read(self._raw[self.name])
        except (KeyError, Damaged):
            return self._source._open()
        file = TemporaryFile()  # noqa: SIM115
        with pa.input_stream(pa.py_buffer(packed), compression="zstd") as unpacked:
            shutil.copyfileobj(unpacked, file, 2**20)
        file.seek(0)
        return file

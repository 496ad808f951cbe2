"""A quarantined release is judged again from the files that the ledger kept, not from a new download."""

from collections.abc import Sequence
from typing import IO

from ledger.errors import Damaged
from ledger.intake.finding.delivery import unpacked
from ledger.intake.finding.locations import Location
from ledger.model.events import SourceFile
from ledger.storage.objects import Objects


class KeptLocation(Location):
    """Has the name of its source, and falls back on it for a file that is lost or damaged."""

    def __init__(self, source: Location, files: Sequence[SourceFile], objects: Objects) -> None:
        self._source = source
        self._files = files
        self._objects = objects

    def __str__(self) -> str:
        return str(self._source)

    @property
    def name(self) -> str:
        return self._source.name

    @property
    def parent(self) -> Location:
        return self._source.parent

    def child(self, name: str) -> Location:
        return KeptLocation(self._source.child(name), self._files, self._objects)

    def _open(self) -> IO[bytes]:
        kept = {file.name: file for file in self._files if file.raw}
        try:
            return unpacked(kept[self.name], self._objects)
        except (KeyError, Damaged):
            return self._source._open()

"""A run: each award's last observation within some consecutive releases, in key order.

Its bytes are each field's array in turn. A large run is a temporary file that is mapped.
It is only read a block at a time, and each block's pages are given back, so memory does not grow with it.
"""

import mmap
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

from ledger.index.fingerprints import DAY, LastSeen
from ledger.index.observations import TYPES, Observations
from ledger.index.readings import Reading, Readings
from ledger.log.history import digest_of
from ledger.storage.derived import Kind
from ledger.storage.scratch import IN_MEMORY_BYTES, needing_room

RUNS = Kind(ledger_folder="index/awards", cache_folder="index", suffix=".run")
_LAYOUT = 2
_BLOCK_AWARDS = 2**16


def run_stem(readings: Readings) -> str:
    """Says what the run is built from, so a revision leaves stale only the runs that it touches."""
    settings = [(reading.columns, reading.modified) for reading in readings]
    digest = digest_of((reading.release for reading in readings), [_LAYOUT, settings])
    return f"{readings[0].release.id[:16]}-{len(readings)}-{digest[:32]}"


def runs_in(history: Readings, stems: Iterable[str]) -> dict[str, Readings]:
    """The stretch of a history that each of these files holds. Stale files are left out."""
    places = {reading.release.id[:16]: place for place, reading in enumerate(history)}
    found = {}
    for stem in stems:
        match = re.fullmatch(r"(?P<first>\w+)-(?P<length>[1-9][0-9]*)-\w+", stem)
        if match and match["first"] in places:
            start = places[match["first"]]
            readings = history[start : start + int(match["length"])]
            if run_stem(readings) == stem:
                found[stem] = readings
    return found


class Run:
    def __init__(self, readings: Readings, file: IO[bytes]) -> None:
        """The file may then be closed or deleted, but must not change."""
        size = file.seek(0, os.SEEK_END)
        self.readings = readings
        self._data: bytes | mmap.mmap
        if size <= IN_MEMORY_BYTES:
            file.seek(0)
            self._data = file.read(size)
        else:
            self._data = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
        types = _stored_types(readings)
        self.awards = size // sum(dtype.itemsize for dtype in types)
        fields, offset = [], 0
        for dtype in types:
            fields.append(np.frombuffer(self._data, dtype, self.awards, offset))
            offset += fields[-1].nbytes
        if len(fields) < len(TYPES):
            fields.append(np.broadcast_to(np.zeros(1, DAY), self.awards))
        self._observations = Observations(*fields)

    @classmethod
    def of(cls, reading: Reading, observations: Observations) -> "Run":
        return cls.written((reading,), [observations])

    @classmethod
    def written(cls, readings: Readings, blocks: Iterable[Observations]) -> "Run":
        """Each field is gathered in a file of its own, since their length is only known at the end."""
        with needing_room("build the index"), ExitStack() as stack:
            files = [stack.enter_context(SpooledTemporaryFile(IN_MEMORY_BYTES)) for _ in _stored_types(readings)]
            for block in blocks:
                for file, field in zip(files, block.fields, strict=False):
                    file.write(field.tobytes())
            whole, *others = files
            for file in others:
                file.seek(0)
                shutil.copyfileobj(file, whole)
            whole.flush()
            return cls(readings, whole)

    def to_bytes(self) -> bytes:
        whole = BytesIO()
        for start in range(0, len(self._data), IN_MEMORY_BYTES):
            whole.write(self._data[start : start + IN_MEMORY_BYTES])
            self._release_pages()
        return whole.getvalue()

    def blocks(self) -> Iterator[Observations]:
        for start in range(0, self.awards, _BLOCK_AWARDS):
            yield self._observations[start : start + _BLOCK_AWARDS]
            self._release_pages()

    def tail(self, start: int) -> "Run":
        """The run of the releases from one on. An award seen in them was last seen in them, so nothing is lost."""
        if not start:
            return self
        blocks = (block[block.places >= start].moved(-start) for block in self.blocks())
        return Run.written(self.readings[start:], blocks)

    def followed_by(self, later: "Run") -> "Run":
        later_blocks = (block.moved(len(self.readings)) for block in later.blocks())
        return Run.written(self.readings + later.readings, _merged(self.blocks(), later_blocks))

    def _release_pages(self) -> None:
        """Mapped pages count as the process's memory until it gives them back. They stay in the page cache."""
        if isinstance(self._data, mmap.mmap) and sys.platform != "win32":
            self._data.madvise(mmap.MADV_DONTNEED)


def look_up(runs: Sequence[Run], keys: np.ndarray) -> LastSeen:
    """The last observation of each key in consecutive runs. Places count from the first run's first release."""
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    last = LastSeen.never(len(keys))
    first_place = 0
    for run in runs:
        start = 0
        for block in run.blocks():
            end = int(np.searchsorted(keys, block.keys[-1], side="right"))
            found, at = block.find(keys[start:end])
            rows = order[start + found]
            last.places[rows] = first_place + block.places[at]
            last.states[rows] = block.states[at]
            last.modified[rows] = block.modified[at]
            start = end
        first_place += len(run.readings)
    return last


def _merged(earlier: Iterator[Observations], later: Iterator[Observations]) -> Iterator[Observations]:
    """Two sequences of blocks as one, in key order. Of an award that both have, the later observation stays."""
    old, new = next(earlier, None), next(later, None)
    while old and new:
        last_key = min(old.keys[-1], new.keys[-1])
        old_part, new_part = old.through(last_key), new.through(last_key)
        yield Observations.joined([old_part, new_part]).last_of_each()
        old = old[len(old_part) :] or next(earlier, None)
        new = new[len(new_part) :] or next(later, None)
    if rest := old or new:
        yield rest
    yield from earlier
    yield from later


def _stored_types(readings: Readings) -> Sequence[np.dtype]:
    """Modification days are stored only where the readings have them."""
    return TYPES if readings[0].modified else TYPES[:-1]

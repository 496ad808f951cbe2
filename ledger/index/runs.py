"""A run: each award's last observation within some consecutive releases, in key order."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ledger.index.fingerprints import DAY, KEY, STATE, Fingerprints
from ledger.index.sources import Source, Sources
from ledger.log.history import digest_of

FOLDER = "index/awards"
_LAYOUT = 1
_PLACE = np.dtype("<u4")
_SEAL_BYTES = 32


def run_key(sources: Sources) -> str:
    """Names what the run was built from, so a revision leaves stale only the runs that it touches."""
    readings = [(source.columns, source.modified) for source in sources]
    layout = [_LAYOUT, readings] if any(reading != (None, None) for reading in readings) else _LAYOUT
    digest = digest_of((source.release for source in sources), layout)
    return f"{FOLDER}/{sources[0].release.id[:16]}-{len(sources)}-{digest}"


def stored_runs(history: Sources, keys: Collection[str]) -> Iterator[Sources]:
    """The stretches of a history that these stored runs hold."""
    places = {source.release.id[:16]: place for place, source in enumerate(history)}
    for key in sorted(keys):
        if (match := re.fullmatch(rf"{FOLDER}/(\w+)-([1-9][0-9]*)-\w+", key)) and match[1] in places:
            sources = history[places[match[1]] :][: int(match[2])]
            if run_key(sources) == key:
                yield sources


@dataclass(frozen=True, eq=False)
class Run:
    sources: Sources
    fingerprints: Fingerprints
    places: np.ndarray  # which of the sources each observation is from
    modified: np.ndarray  # stored only where the sources have such dates

    @classmethod
    def of(cls, source: Source, fingerprints: Fingerprints, modified: np.ndarray) -> "Run":
        return cls((source,), fingerprints, np.zeros(len(modified), _PLACE), modified)

    @classmethod
    def decode(cls, sources: Sources, data: bytes) -> "Run | None":
        """None if the bytes are damaged, or are another run's."""
        body = memoryview(data)[:-_SEAL_BYTES]
        if _seal(run_key(sources), [body]) != data[-_SEAL_BYTES:]:
            return None
        types = [KEY, STATE, _PLACE, DAY] if sources[0].modified else [KEY, STATE, _PLACE]
        awards, arrays = len(body) // sum(each.itemsize for each in types), list[np.ndarray]()
        for dtype in types:
            arrays.append(np.frombuffer(body, dtype, awards, sum(array.nbytes for array in arrays)))
        keys, states, places, *modified = arrays
        return cls(sources, Fingerprints(keys, states), places, modified[0] if modified else np.zeros(awards, DAY))

    def encode(self) -> bytes:
        arrays = [self.fingerprints.keys, self.fingerprints.states, self.places]
        if self.sources[0].modified:
            arrays.append(self.modified)
        parts = [array.view(np.uint8).data for array in arrays]
        return b"".join([*parts, _seal(self.key, parts)])

    @cached_property
    def key(self) -> str:
        return run_key(self.sources)

    @property
    def awards(self) -> int:
        return len(self.places)

    def tail(self, start: int) -> "Run":
        """The run of the releases from one on. An award seen in them was last seen in them, so nothing is lost."""
        if not start:
            return self
        kept = np.flatnonzero(self.places >= start)
        return Run(self.sources[start:], self.fingerprints.take(kept), self.places[kept] - start, self.modified[kept])

    def followed_by(self, later: "Run") -> "Run":
        both = Fingerprints.joined([self.fingerprints, later.fingerprints])
        places = np.concatenate([self.places, later.places + len(self.sources)])
        modified = np.concatenate([self.modified, later.modified])
        order = np.argsort(both.keys, kind="stable")  # a merge: both halves are sorted, and ties keep their order
        keys = both.keys[order]
        is_last = np.ones(len(keys), bool)
        is_last[:-1] = keys[1:] != keys[:-1]
        last = order[is_last]
        return Run(self.sources + later.sources, both.take(last), places[last], modified[last])


def _seal(key: str, parts: Sequence[memoryview]) -> bytes:
    digest = hashlib.sha256(key.encode())
    for part in parts:
        digest.update(part)
    return digest.digest()

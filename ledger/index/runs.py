"""A run: each award's last observation within some consecutive releases, in key order."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ledger.index.fingerprints import KEY, STATE, Fingerprints
from ledger.log.history import digest_of
from ledger.model.events import Release

FOLDER = "index/awards"
_LAYOUT = 1
_PLACE = np.dtype("<u4")
_SEAL_BYTES = 32

Releases = tuple[Release, ...]


def run_key(releases: Sequence[Release]) -> str:
    """Names what the run was built from, so a revision leaves stale only the runs that it touches."""
    return f"{FOLDER}/{releases[0].id[:16]}-{len(releases)}-{digest_of(releases, _LAYOUT)}"


def stored_runs(history: Releases, keys: Collection[str]) -> Iterator[Releases]:
    """The stretches of a history that these stored runs hold."""
    places = {release.id[:16]: place for place, release in enumerate(history)}
    for key in sorted(keys):
        if (match := re.fullmatch(rf"{FOLDER}/(\w+)-([1-9][0-9]*)-\w+", key)) and match[1] in places:
            releases = history[places[match[1]] :][: int(match[2])]
            if run_key(releases) == key:
                yield releases


@dataclass(frozen=True, eq=False)
class Run:
    releases: Releases
    fingerprints: Fingerprints
    places: np.ndarray  # which of the releases each observation is from

    @classmethod
    def of(cls, release: Release, fingerprints: Fingerprints) -> "Run":
        return cls((release,), fingerprints, np.zeros(len(fingerprints.keys), _PLACE))

    @classmethod
    def decode(cls, releases: Releases, data: bytes) -> "Run | None":
        """None if the bytes are damaged, or are another run's."""
        body = memoryview(data)[:-_SEAL_BYTES]
        if _seal(run_key(releases), [body]) != data[-_SEAL_BYTES:]:
            return None
        awards = len(body) // (KEY.itemsize + STATE.itemsize + _PLACE.itemsize)
        keys = np.frombuffer(body, KEY, awards)
        states = np.frombuffer(body, STATE, awards, keys.nbytes)
        return cls(
            releases, Fingerprints(keys, states), np.frombuffer(body, _PLACE, awards, keys.nbytes + states.nbytes)
        )

    def encode(self) -> bytes:
        parts = [array.view(np.uint8).data for array in (self.fingerprints.keys, self.fingerprints.states, self.places)]
        return b"".join([*parts, _seal(self.key, parts)])

    @cached_property
    def key(self) -> str:
        return run_key(self.releases)

    @property
    def awards(self) -> int:
        return len(self.places)

    def tail(self, start: int) -> "Run":
        """The run of the releases from one on. An award seen in them was last seen in them, so nothing is lost."""
        if not start:
            return self
        kept = np.flatnonzero(self.places >= start)
        return Run(self.releases[start:], self.fingerprints.take(kept), self.places[kept] - start)

    def followed_by(self, later: "Run") -> "Run":
        both = Fingerprints.joined([self.fingerprints, later.fingerprints])
        places = np.concatenate([self.places, later.places + len(self.releases)])
        order = np.argsort(both.keys, kind="stable")  # a merge: both halves are sorted, and ties keep their order
        keys = both.keys[order]
        is_last = np.ones(len(keys), bool)
        is_last[:-1] = keys[1:] != keys[:-1]
        last = order[is_last]
        return Run(self.releases + later.releases, both.take(last), places[last])


def _seal(key: str, parts: Sequence[memoryview]) -> bytes:
    digest = hashlib.sha256(key.encode())
    for part in parts:
        digest.update(part)
    return digest.digest()

"""Fixed-width stand-ins for award ids and content hashes, which keep the index at 28 bytes an award.

Two of a billion awards share a 128-bit key with odds of 1 in 10**20. An update hides behind an equal 64-bit
state once in 10**19. They serve the checks at loading only: views compare the full text.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

KEY = np.dtype("S16")
STATE = np.dtype("<u8")
PLACE = np.dtype("<u4")
DAY = np.dtype("<u4")  # as `date.toordinal` numbers them, or 0 for none
NEVER = -1


class LastSeen(NamedTuple):
    """For each of some awards, its last observation in a history."""

    places: np.ndarray  # in the history, or NEVER
    states: np.ndarray
    modified: np.ndarray

    @classmethod
    def never(cls, awards: int) -> "LastSeen":
        return cls(np.full(awards, NEVER), np.zeros(awards, STATE), np.zeros(awards, DAY))


@dataclass(frozen=True)
class Fingerprints:
    keys: np.ndarray
    states: np.ndarray

    @classmethod
    def of(cls, award_ids: pa.Array, content_hashes: pa.Array) -> "Fingerprints":
        return cls(key_fingerprints(award_ids), _leading_bytes(content_hashes, STATE))

    @classmethod
    def joined(cls, parts: Sequence["Fingerprints"]) -> "Fingerprints":
        keys = np.concatenate([np.empty(0, KEY), *(part.keys for part in parts)])
        return cls(keys, np.concatenate([np.empty(0, STATE), *(part.states for part in parts)]))

    def take(self, rows: np.ndarray) -> "Fingerprints":
        return Fingerprints(self.keys[rows], self.states[rows])


def key_fingerprints(award_ids: pa.Array) -> np.ndarray:
    return _leading_bytes(award_ids, KEY)


def day_numbers(dates: pa.Array) -> np.ndarray:
    ordinals = pc.add(dates.cast(pa.int32()), date(1970, 1, 1).toordinal())
    days = np.asarray(pc.fill_null(ordinals, 0), DAY)
    return np.where(days < date(3000, 1, 1).toordinal(), days, 0)  # nothing was modified on 9999-12-31


def _leading_bytes(texts: pa.Array, dtype: np.dtype) -> np.ndarray:
    sha256 = hashlib.sha256
    digests = b"".join([sha256(text).digest() for text in texts.cast(pa.binary()).to_pylist()])
    return np.frombuffer(digests, dtype)[:: 32 // dtype.itemsize].copy()

"""Observations of awards as the index holds them: one array for each field, in key order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ledger.index.fingerprints import DAY, KEY, PLACE, STATE, Fingerprints

TYPES = (KEY, STATE, PLACE, DAY)  # of the fields, in order


@dataclass(frozen=True)
class Observations:
    keys: np.ndarray
    states: np.ndarray
    places: np.ndarray  # which release of its run each observation is from
    modified: np.ndarray

    @classmethod
    def of(cls, fingerprints: Fingerprints, modified: np.ndarray) -> "Observations":
        """Those of one release."""
        return cls(fingerprints.keys, fingerprints.states, np.zeros(len(modified), PLACE), modified)

    @classmethod
    def joined(cls, parts: Sequence["Observations"]) -> "Observations":
        fields = [
            np.concatenate([np.empty(0, dtype), *(part.fields[number] for part in parts)])
            for number, dtype in enumerate(TYPES)
        ]
        return cls(*fields)

    @property
    def fields(self) -> tuple[np.ndarray, ...]:
        return self.keys, self.states, self.places, self.modified

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: np.ndarray | slice) -> "Observations":
        return Observations(*(field[rows] for field in self.fields))

    def through(self, key: bytes) -> "Observations":
        """Those up to a key, which is included."""
        return self[: np.searchsorted(self.keys, key, side="right")]

    def moved(self, by: int) -> "Observations":
        """For a run that starts `by` releases earlier."""
        places = (self.places.astype(np.int64) + by).astype(PLACE)
        return Observations(self.keys, self.states, places, self.modified)

    def last_of_each(self) -> "Observations":
        """Put in key order, with only the last observation of each award."""
        order = np.argsort(self.keys, kind="stable")  # which merges stretches that are in order already
        keys = self.keys[order]
        is_last = np.ones(len(keys), bool)
        is_last[:-1] = keys[1:] != keys[:-1]
        return self[order[is_last]]

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The indices in `keys` of those that are here, and their indices here. There must be observations."""
        # Numbers are searched several times faster than strings, and nearly always settle it.
        ours, theirs = _leading_numbers(self.keys), _leading_numbers(keys)
        at = np.searchsorted(ours[:-1], theirs)
        likely = np.flatnonzero(ours[at] == theirs)
        at, wanted = at[likely], keys[likely]
        differs = self.keys[at] != wanted
        at[differs] = np.searchsorted(self.keys[:-1], wanted[differs])
        is_found = self.keys[at] == wanted
        return likely[is_found], at[is_found]


def _leading_numbers(keys: np.ndarray) -> np.ndarray:
    """The first half of each key, as numbers that sort as the keys do."""
    return keys.view(">u8")[::2].astype(np.uint64)

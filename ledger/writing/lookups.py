"""What the rules ask about a staged release's awards, answered from the index and, after a revision, from segments."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ledger.errors import Damaged
from ledger.index.awards import AwardIndex
from ledger.index.fingerprints import Fingerprints, LastSeen
from ledger.intake.candidate import Rows
from ledger.log.state import Revision, State
from ledger.model.events import Release


class StagedLookups:
    def __init__(self, state: State, rows: Rows, index: AwardIndex, read: Callable[[str], Fingerprints]) -> None:
        self.observed = rows.observed
        self._state = state
        self._release = rows.release
        self._index = index
        self._read = read

    @cached_property
    def last_seen(self) -> LastSeen:
        history = self._state.in_order(before=self._release.edition)
        return self._index.last_seen(history, self.observed.fingerprints.keys)

    def count_in(self, release: Release) -> int:
        try:
            return int(self._read(release.id).find(self.observed.fingerprints.keys)[0].sum())
        except Damaged:  # loading its edition again may be how it is mended
            return min(release.rows, self._release.rows)

    def is_touched_by(self, revision: Revision) -> np.ndarray:
        keys, sides = self.observed.fingerprints.keys, []
        for release in (revision.before, revision.after):
            present, states = np.zeros(len(keys), bool), np.zeros(len(keys), np.uint64)
            if release:
                fingerprints = self._read(release.id)
                present, at = fingerprints.find(keys)
                states[present] = fingerprints.states[at]
            sides.append((present, states))
        (was_there, before), (is_there, after) = sides
        return np.asarray((was_there != is_there) | (before != after))

"""What the rules ask about a staged release's awards, answered from the index and, after a revision, from segments."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from ledger.errors import Damaged
from ledger.index.awards import AwardIndex
from ledger.index.fingerprints import DAY, NEVER, LastSeen
from ledger.index.sources import Source
from ledger.intake.candidate import Rows
from ledger.log.state import RevisedEdition, State
from ledger.model.comparing import columns_to_compare
from ledger.model.events import Release, Segment, Stored


class StagedLookups:
    def __init__(self, state: State, rows: Rows, paths: Mapping[Stored, Path], index: AwardIndex) -> None:
        self.observed = rows.observed
        self._feed = state.feed
        self._release = rows.release
        self._earlier = state.in_order(before=rows.release.edition)
        self._local: Callable[[Segment], Path] = paths.__getitem__
        self._index = index
        self._keys = rows.observed.fingerprints.keys

    @cached_property
    def last_seen(self) -> LastSeen:
        return self._index.last_seen(self._feed, self._earlier, self._release, self._keys)

    @cached_property
    def is_updated(self) -> np.ndarray:
        """An award that was last seen under another header is hashed again, on the columns that both have."""
        last, states = self.last_seen, self.observed.fingerprints.states.copy()
        places_by_header = defaultdict(list)
        for place in np.unique(last.places[last.places != NEVER]).tolist():
            earlier = self._earlier[place]
            places_by_header[earlier.recipe, earlier.header].append(place)
        for places in places_by_header.values():
            columns = columns_to_compare(self._feed, self._earlier[places[0]], self._release)
            source = Source.of(self._release, self._feed, columns)
            if source.columns is not None:
                rows = np.flatnonzero(np.isin(last.places, places))
                award_ids = self.observed.award_ids.take(rows).combine_chunks()
                states[rows] = source.read(self._feed, self._local, award_ids).states
        return np.asarray((last.places != NEVER) & (last.states != states))

    @cached_property
    def modified(self) -> np.ndarray:
        source = Source.of(self._release, self._feed)
        return source.read(self._feed, self._local).modified if source.modified else np.zeros(len(self._keys), DAY)

    def count_in(self, release: Release) -> int:
        try:
            return int(np.count_nonzero(self._seen_in(release).places != NEVER))
        except Damaged:  # loading its edition again may be how it is mended
            return min(release.rows, self._release.rows)

    def is_touched_by(self, revision: RevisedEdition) -> np.ndarray:
        _, before, after = revision
        if before and after:
            columns = columns_to_compare(self._feed, before, after)
            old, new = self._seen_in(before, columns), self._seen_in(after, columns)
            return np.asarray((old.places != new.places) | (old.states != new.states))
        added_or_withdrawn = before or after
        assert added_or_withdrawn is not None
        return np.asarray(self._seen_in(added_or_withdrawn).places != NEVER)

    def _seen_in(self, release: Release, columns: tuple[str, ...] | None = None) -> LastSeen:
        return self._index.seen_in(self._feed, Source.of(release, self._feed, columns), self._keys)

"""What the rules ask about a staged release's awards, answered from the index and, in rare cases, from stored files."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import Damaged
from ledger.index.awards import AwardIndex
from ledger.index.fingerprints import DAY, NEVER, LastSeen
from ledger.index.readings import Reading
from ledger.intake.candidate import Rows
from ledger.intake.finding.delivery import stored_delivery
from ledger.intake.finding.spool import Spool
from ledger.log.state import RevisedEdition, State
from ledger.model.columns import casefold
from ledger.model.content_hash import columns_to_compare, recipe_for
from ledger.model.events import Release, Segment, Stored
from ledger.model.roles import are_known, role_kinds
from ledger.model.segments import read_segment, stored_names
from ledger.rules.rereading import reads_otherwise
from ledger.storage.objects import Objects
from ledger.storage.scratch import needing_room, scratch_folder


class StagedLookups:
    def __init__(
        self, state: State, rows: Rows, paths: Mapping[Stored, Path], index: AwardIndex, objects: Objects
    ) -> None:
        self._state = state
        self._objects = objects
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
            reading = Reading.of(self._release, self._feed, columns)
            if reading.columns is not None:
                rows = np.flatnonzero(np.isin(last.places, places))
                award_ids = self.observed.award_ids.take(rows).combine_chunks()
                states[rows] = reading.read(self._feed, self._local, award_ids).states
        return np.asarray((last.places != NEVER) & (last.states != states))

    @cached_property
    def modified(self) -> np.ndarray:
        reading = Reading.of(self._release, self._feed)
        return reading.read(self._feed, self._local).modified if reading.modified else np.zeros(len(self._keys), DAY)

    def count_in(self, release: Release) -> int:
        if self._is_stale(release):
            return min(release.rows, self._release.rows)
        try:
            return int(np.count_nonzero(self._seen_in(release).places != NEVER))
        except Damaged:  # loading its edition again may be how it is mended
            return min(release.rows, self._release.rows)

    def is_same_in(self, release: Release, award_id: str) -> bool:
        theirs = set(map(casefold, release.header))
        shared = tuple(name for name in recipe_for(self._release.header, self._feed).columns if name in theirs)
        award = pa.array([award_id])
        new = Reading(self._release, shared).read(self._feed, self._local, award)
        try:
            old = Reading(release, shared).read(self._feed, self._objects.local, award)
        except Damaged:
            return False
        return np.array_equal(old.states, new.states)

    def has_line_end(self, release: Release) -> bool:
        if release.has_line_end is not None:
            return release.has_line_end
        with needing_room("read the edition before"), scratch_folder() as copies:
            try:
                spool = Spool.fetch(stored_delivery(release, self._objects), self._feed, copies)
            except Damaged:  # then it is as most files are
                return True
            return not any(part.is_open_ended for part in spool.tables(self._feed))

    def count_known(self, release: Release, column: str) -> int:
        if column in release.known_values:
            return release.known_values[column]
        return len(self._awards_with_value(release, column, self._objects.local))

    def count_lost(self, column: str) -> tuple[int, int]:
        places = self.last_seen.places
        known_now = self._awards_with_value(self._release, column, self._local)
        known_before = lost = 0
        for place in np.unique(places[places != NEVER]).tolist():
            last_seen_there = self.observed.award_ids.filter(places == place)
            known_there = self._awards_with_value(self._earlier[place], column, self._objects.local)
            had_value = last_seen_there.filter(pc.is_in(last_seen_there, known_there))
            known_before += len(had_value)
            lost += pc.is_in(had_value.combine_chunks(), known_now).false_count
        return known_before, lost

    def _awards_with_value(self, release: Release, column: str, local: Callable[[Segment], Path]) -> pa.Array:
        name, kind = stored_names(release).get(column), role_kinds(self._feed)[column]
        found = []
        for segment in release.segments if name else ():
            table = read_segment(local(segment), ["award_id", str(name)])
            found += table["award_id"].filter(are_known(table[name].combine_chunks(), kind, self._feed)).chunks
        return pa.chunked_array(found, pa.string()).combine_chunks()

    def is_touched_by(self, revision: RevisedEdition) -> np.ndarray:
        _, before, after = revision
        if before and self._is_stale(before):
            return np.ones(len(self._keys), bool)
        if before and after:
            columns = columns_to_compare(self._feed, before, after)
            old, new = self._seen_in(before, columns), self._seen_in(after, columns)
            return np.asarray((old.places != new.places) | (old.states != new.states))
        added_or_withdrawn = before or after
        assert added_or_withdrawn is not None
        return np.asarray(self._seen_in(added_or_withdrawn).places != NEVER)

    def _is_stale(self, release: Release) -> bool:
        """One that was out of the history when the feed was corrected may have other keys and hashes."""
        return reads_otherwise(release, self._state.loads[release.id].feed, self._feed)

    def _seen_in(self, release: Release, columns: tuple[str, ...] | None = None) -> LastSeen:
        return self._index.seen_in(self._feed, Reading.of(release, self._feed, columns), self._keys)

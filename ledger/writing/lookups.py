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
from ledger.index.fingerprints import DAY, NEVER, LastSeen, key_fingerprints
from ledger.index.readings import Reading
from ledger.intake.candidate import Rows
from ledger.intake.finding.delivery import stored_delivery
from ledger.intake.finding.spool import Spool
from ledger.log.state import RevisedEdition, State
from ledger.model.columns import casefold
from ledger.model.content_hash import columns_to_compare, recipe_for
from ledger.model.events import Release, Segment, Stored
from ledger.model.feeds.feed import Feed
from ledger.model.keys import are_unmatched, keys_of, normalised_keys
from ledger.model.roles import are_known, role_kinds
from ledger.model.segments import read_segment, stored_names
from ledger.rules.rereading import needs_rereading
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
        return self._last_seen_of(self._keys)

    def _last_seen_of(self, keys: np.ndarray) -> LastSeen:
        return self._index.last_seen(self._feed, self._earlier, self._release, keys)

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

    @cached_property
    def is_unmatched(self) -> np.ndarray:
        ids = self.observed.award_ids
        is_unmatched = np.asarray(are_unmatched(ids)) if self._release.unmatched_rows else np.zeros(len(ids), bool)
        if self._earlier and self._earlier[-1].unmatched_rows:
            before = self._preceding_ids
            is_unmatched = is_unmatched | np.asarray(pc.is_in(ids, keys_of(before.filter(are_unmatched(before)))))
        return is_unmatched

    @cached_property
    def left(self) -> int:
        if not self._earlier:
            return 0
        last_seen = self._last_seen_of(self._stated_keys) if self._release.unmatched_rows else self.last_seen
        preceding = self._earlier[-1]
        return preceding.rows - preceding.unmatched_rows - int((last_seen.places == len(self._earlier) - 1).sum())

    @cached_property
    def respelt_keys(self) -> list[tuple[str, str]]:
        ids = self.observed.award_ids.combine_chunks()
        new = ids.filter((self.last_seen.places == NEVER) & ~self.is_unmatched)
        if not (self._earlier and len(new)):
            return []
        # The index has only digests, so it is asked for the likely spellings. A list's own awards are all compared.
        numbers = new.filter(pc.utf8_is_digit(new))
        likely = pa.concat_arrays(
            [normalised_keys(new), pc.utf8_lower(new), pc.binary_join_element_wise(numbers, ".0", "")]
        )
        likely = likely.filter(pc.invert(pc.is_in(likely, ids)))
        old = likely.filter(self._last_seen_of(key_fingerprints(likely)).places != NEVER)
        if self._feed.is_snapshot and self.left:
            old = pa.concat_arrays([old, self._preceding_ids.filter(pc.invert(pc.is_in(self._preceding_ids, ids)))])
        if not len(old):
            return []
        old = old.take(pc.index_in(normalised_keys(new), normalised_keys(old)))
        return sorted(zip(old.drop_null().to_pylist(), new.filter(old.is_valid()).to_pylist(), strict=True))

    def count_lacking(self, release: Release) -> int:
        feed = self._feed_of(release)
        if (feed.key_columns, feed.rekeying) != (self._feed.key_columns, self._feed.rekeying):
            return 0
        try:
            seen = self._index.seen_in(self._feed, Reading.of(release, self._feed), self._stated_keys)
        except Damaged:  # loading its edition again may be how it is mended
            return 0
        return release.rows - release.unmatched_rows - int((seen.places != NEVER).sum())

    @cached_property
    def _stated_keys(self) -> np.ndarray:
        """The fingerprints of the keys that the rows have, whether or not they are unmatched."""
        if not self._release.unmatched_rows:
            return self._keys
        return key_fingerprints(pc.unique(keys_of(self.observed.award_ids)))

    @cached_property
    def _preceding_ids(self) -> pa.Array:
        tables = (read_segment(self._objects.local(segment), ["award_id"]) for segment in self._earlier[-1].segments)
        return pa.chunked_array([table["award_id"].combine_chunks() for table in tables], pa.string()).combine_chunks()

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
        return len(self._awards_with_value(release, column))

    def count_lost(self, column: str) -> tuple[int, int]:
        places = self.last_seen.places
        had_value = np.zeros(len(places), bool)
        for place in np.unique(places[places != NEVER]).tolist():
            there = places == place
            known_there = self._awards_with_value(self._earlier[place], column)
            had_value[there] = np.asarray(pc.is_in(self.observed.award_ids.filter(there), known_there))
        return int(had_value.sum()), int((had_value & ~self.observed.is_known[column]).sum())

    def _awards_with_value(self, release: Release, column: str) -> pa.Array:
        name, kind = stored_names(release).get(column), role_kinds(self._feed)[column]
        found = []
        for segment in release.segments if name else ():
            table = read_segment(self._objects.local(segment), ["award_id", str(name)])
            found += table["award_id"].filter(are_known(table[name].combine_chunks(), kind, self._feed)).chunks
        return pa.chunked_array(found, pa.string()).combine_chunks()

    def is_touched_by(self, revision: RevisedEdition) -> np.ndarray:
        _, before, after = revision
        if before and needs_rereading(before, self._feed_of(before), self._feed):
            return np.ones(len(self._keys), bool)
        if before and after:
            columns = columns_to_compare(self._feed, before, after)
            old, new = self._seen_in(before, columns), self._seen_in(after, columns)
            return np.asarray((old.places != new.places) | (old.states != new.states))
        added_or_withdrawn = before or after
        assert added_or_withdrawn is not None
        return np.asarray(self._seen_in(added_or_withdrawn).places != NEVER)

    def _feed_of(self, release: Release) -> Feed:
        """One that was out of the history when the feed was corrected still has the keys and hashes of the old feed."""
        return self._state.loads[release.id].feed

    def _seen_in(self, release: Release, columns: tuple[str, ...] | None = None) -> LastSeen:
        return self._index.seen_in(self._feed, Reading.of(release, self._feed, columns), self._keys)

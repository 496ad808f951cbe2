"""Each award's last observation, without reading the history.

The index is a few runs that cover the history end to end. Small runs merge into large ones, so a daily append
writes little. Each command checks the runs that it uses, and whatever is missing, stale or damaged is rebuilt from its
own segments.

Its states leave out the columns that the newest release does not hash. So the day that a column goes, or becomes
bookkeeping, rebuilds the runs that had it, and the days after that read no segment again.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from ledger.errors import Unavailable
from ledger.index.fingerprints import LastSeen
from ledger.index.observations import Observations
from ledger.index.readings import Basis, Reading, Readings, stored_readings
from ledger.index.runs import RUNS, Run, look_up, run_stem, runs_in
from ledger.log.state import State
from ledger.model.events import Release
from ledger.model.feeds.feed import Feed
from ledger.observer import Observer
from ledger.storage.cache import Cache
from ledger.storage.derived import DerivedFiles, stem_of
from ledger.storage.objects import Objects
from ledger.storage.store import Listed, Store

# The size of a run is the most that a revision can make stale at once, and that one upload or download holds.
_RUN_AWARDS = 1_500_000
_RUN_RELEASES = 512


class AwardIndex:
    def __init__(self, store: Store, objects: Objects, cache: Cache, observer: Observer, state: State) -> None:
        self._files = DerivedFiles(RUNS, store, cache)
        self._objects = objects
        self._observer = observer
        self._runs: list[Run] = []
        # What the stored runs were built for.
        self._opening_history = state.in_order()
        self._opening_feed = state.feed
        self._basis: Basis | None = None
        self._last_read: deque[Run] = deque(maxlen=8)

    def last_seen(self, feed: Feed, history: Sequence[Release], release: Release, keys: np.ndarray) -> LastSeen:
        """The states are on the columns that each observation shares with `release`."""
        return look_up(self.cover(feed, history, release), keys)

    def seen_in(self, feed: Feed, reading: Reading, keys: np.ndarray) -> LastSeen:
        """In one release alone, read from its segments. Each release of a batch may ask about the same few."""
        run = next((run for run in self._last_read if run.readings == (reading,)), None)
        if run is None:
            run = run_from_segments(reading, feed, self._objects)
            self._last_read.append(run)
        return look_up([run], keys)

    def remember(self, reading: Reading, observations: Observations) -> None:
        """Take a release that was just committed, so that its segments need not be read."""
        with suppress(Unavailable):  # the commit stands, and its run can be made later
            self._runs.append(Run.of(reading, observations))

    def save(self, feed: Feed, history: Sequence[Release]) -> None:
        """Store the runs of this history, and delete all others."""
        listing = self._listing
        runs = {run_stem(run.readings): run for run in self.cover(feed, history)}
        for stem, run in runs.items():
            if stem not in self._files.stored:
                self._files.put(stem, run.to_bytes())
        self._files.prune(listing, keep=runs)

    def cover(self, feed: Feed, releases: Sequence[Release], like: Release | None = None) -> list[Run]:
        """Runs that hold exactly these releases, oldest first, on the columns of `like` or else of the newest."""
        if not releases:
            return []
        like = like or releases[-1]
        if not (self._basis and self._basis.serves(feed, like)):
            self._basis = Basis(feed, like)
        history = self._basis.readings(releases)
        runs: list[Run] = []
        start = 0
        while start < len(history):
            run = self._longest_at(history, start)
            if run is None:
                self._observer.progress("Rebuilding the index", start, len(history))
                run = run_from_segments(history[start], feed, self._objects)
            start += len(run.readings)
            while runs and _should_merge(runs[-1], run):
                run = runs.pop().followed_by(run)
            runs.append(run)
        self._observer.progress("Rebuilding the index", len(history), len(history))
        # Runs past this history stay, since a revision looks at a part of it and then at all of it.
        self._runs = runs + [run for run in self._runs if run.readings[-1].release.edition > releases[-1].edition]
        return runs

    @cached_property
    def _listing(self) -> list[Listed]:
        return self._files.list_ledger()

    @cached_property
    def _loadable(self) -> dict[str, Readings]:
        history = stored_readings(self._opening_history, self._opening_feed)
        return runs_in(history, (stem_of(item.key) for item in self._listing))

    def _longest_at(self, history: Readings, start: int) -> Run | None:
        """A run that starts here. After a revision, that may be the tail of one which it made stale."""

        def usable(readings: Readings) -> int:
            """How many releases at the end of a run are those of the history from `start` on."""
            at = bisect_left(readings, history[start].release.edition, key=lambda reading: reading.release.edition)
            length = len(readings) - at
            if length and readings[at] == history[start] and readings[at:] == history[start : start + length]:
                return length
            return 0

        best = max(self._runs, key=lambda run: usable(run.readings), default=None)
        length = usable(best.readings) if best else 0
        for stem, readings in sorted(self._loadable.items(), key=lambda each: usable(each[1]), reverse=True):
            if usable(readings) <= length:
                break
            if run := self._load(stem, readings):
                best, length = run, usable(readings)
            else:
                del self._loadable[stem]
        return best.tail(len(best.readings) - length) if best and length else None

    def _load(self, stem: str, readings: Readings) -> Run | None:
        """None if the stored run is missing or damaged."""
        file = self._files.private_copy(stem)
        if file is None:
            return None
        with file:
            return Run(readings, file)


def run_from_segments(reading: Reading, feed: Feed, objects: Objects) -> Run:
    return Run.of(reading, reading.read(feed, objects.local))


def _should_merge(earlier: Run, later: Run) -> bool:
    """Only runs of like size merge, so an observation is rewritten a logarithmic number of times."""
    # Very long lists of much the same awards must merge too, or each would stay a run of its own.
    most_awards = max(_RUN_AWARDS, 3 * later.readings[-1].release.rows)
    fits = earlier.awards + later.awards <= most_awards and len(earlier.readings) + len(later.readings) <= _RUN_RELEASES
    return fits and 2 * earlier.awards <= 3 * later.awards + 2048

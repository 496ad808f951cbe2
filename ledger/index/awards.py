"""Each award's last observation, without reading the history.

The index is a few runs that cover the history end to end. Small runs merge into large ones, so a daily append
writes little. Whatever is missing, stale or damaged is rebuilt from its own segments.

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
from ledger.index.fingerprints import DAY, NEVER, STATE, Fingerprints, LastSeen
from ledger.index.runs import FOLDER, Run, run_key, stored_runs
from ledger.index.sources import Basis, Source, Sources, stored_sources
from ledger.log.state import State
from ledger.model.events import Release
from ledger.model.feeds.feed import Feed
from ledger.observer import Observer
from ledger.storage.cache import Cache
from ledger.storage.objects import Objects
from ledger.storage.store import Store, sha256

# The most that a revision can make stale at once.
_RUN_AWARDS = 1_500_000
_RUN_RELEASES = 512


class AwardIndex:
    def __init__(self, store: Store, objects: Objects, cache: Cache, observer: Observer, state: State) -> None:
        self._store = store
        self._objects = objects
        self._cache = cache
        self._observer = observer
        self._runs: list[Run] = []
        self._opening = state.in_order(), state.feed  # what the stored runs were built for, as far as they are of use
        self._basis: Basis | None = None
        self._last_read: deque[Run] = deque(maxlen=8)

    def last_seen(self, feed: Feed, history: Sequence[Release], release: Release, keys: np.ndarray) -> LastSeen:
        """The states are on the columns that each observation shares with `release`."""
        last = LastSeen(np.full(len(keys), NEVER), np.zeros(len(keys), STATE), np.zeros(len(keys), DAY))
        start = 0
        for run in self.cover(feed, history, release):
            found, at = run.fingerprints.find(keys)
            last.places[found] = start + run.places[at]
            last.states[found] = run.fingerprints.states[at]
            last.modified[found] = run.modified[at]
            start += len(run.sources)
        return last

    def read(self, feed: Feed, source: Source) -> Run:
        """One release, from its segments. Each release of a batch may ask for the same few."""
        for run in self._last_read:
            if run.sources == (source,):
                return run
        self._last_read.append(run_from_segments(source, feed, self._objects))
        return self._last_read[-1]

    def remember(self, source: Source, fingerprints: Fingerprints, modified: np.ndarray) -> None:
        self._runs.append(Run.of(source, fingerprints, modified))

    def save(self, feed: Feed, history: Sequence[Release]) -> None:
        runs = self.cover(feed, history)
        for run in runs:
            if run.key not in self._stored:
                data = run.encode()
                self._store.overwrite(run.key, data, sha256(data))
                self._stored.add(run.key)
                if not self._store.path(run.key):
                    self._cache.keep(_cache_key(run.key), data)
        for stale in self._stored - {run.key for run in runs}:
            self._store.delete(stale)
            self._stored.remove(stale)

    def cover(self, feed: Feed, releases: Sequence[Release], like: Release | None = None) -> list[Run]:
        """Runs that hold exactly these releases, oldest first, to be compared with one like `like` or the newest."""
        if not releases:
            return []
        like = like or releases[-1]
        if not (self._basis and self._basis.serves(feed, like)):
            self._basis = Basis(feed, like)
        history = self._basis.sources(releases)
        runs: list[Run] = []
        start = 0
        while start < len(history):
            run = self._longest_at(history, start)
            if run is None:
                self._observer.progress("Rebuilding the index", start, len(history))
                run = run_from_segments(history[start], feed, self._objects)
            start += len(run.sources)
            while runs and _should_merge(runs[-1], run):
                run = runs.pop().followed_by(run)
            runs.append(run)
        self._observer.progress("Rebuilding the index", len(history), len(history))
        # Runs past this history stay, since a revision looks at a part of it and then at all of it.
        self._runs = runs + [run for run in self._runs if run.sources[-1].release.edition > releases[-1].edition]
        return runs

    @cached_property
    def _stored(self) -> set[str]:
        return {item.key for item in self._store.list(FOLDER) if "/." not in item.key}

    @cached_property
    def _loadable(self) -> list[Sources]:
        return [*stored_runs(stored_sources(*self._opening), self._stored)]

    def _longest_at(self, history: Sources, start: int) -> Run | None:
        """A run that starts here. After a revision, that may be the tail of one which it made stale."""

        def usable(sources: Sources) -> int:
            at = bisect_left(sources, history[start].release.edition, key=lambda source: source.release.edition)
            return len(sources) - at if sources[at:] == history[start : start + len(sources) - at] else 0

        held = max((usable(run.sources) for run in self._runs), default=0)
        for sources in [each for each in self._loadable if usable(each) > held]:
            if run := self._load(sources):
                self._runs.append(run)
            else:
                self._loadable.remove(sources)
        best = max(self._runs, key=lambda run: usable(run.sources), default=None)
        length = usable(best.sources) if best else 0
        return best.tail(len(best.sources) - length) if best and length else None

    def _load(self, sources: Sources) -> Run | None:
        key = run_key(sources)
        with suppress(OSError):
            if run := Run.decode(sources, self._cache.use(_cache_key(key)).read_bytes()):
                return run
        data = self._store.read(key)
        run = Run.decode(sources, data) if data else None
        if data is None or run is None:
            self._stored.discard(key)
        elif not self._store.path(key):
            with suppress(Unavailable):
                self._cache.keep(_cache_key(key), data)
        return run


def run_from_segments(source: Source, feed: Feed, objects: Objects) -> Run:
    return Run.of(source, *source.read(feed, objects.local))


def _should_merge(earlier: Run, later: Run) -> bool:
    """Only runs of like size merge, so an observation is rewritten a logarithmic number of times."""
    fits = earlier.awards + later.awards <= _RUN_AWARDS and len(earlier.sources) + len(later.sources) <= _RUN_RELEASES
    return fits and 2 * earlier.awards <= 3 * later.awards + 2048


def _cache_key(key: str) -> str:
    return f"index/{key.rpartition('/')[2]}"

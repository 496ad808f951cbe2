"""Each award's last observation, without reading the history.

The index is a few runs that cover the history end to end. Small runs merge into large ones, so a daily append
writes little. Whatever is missing, stale or damaged is rebuilt from its own segments.
"""

from bisect import bisect_left
from contextlib import suppress
from functools import cached_property

import numpy as np

from ledger.errors import Unavailable
from ledger.index.fingerprints import NEVER, STATE, Fingerprints, LastSeen
from ledger.index.runs import FOLDER, Releases, Run, run_key, stored_runs
from ledger.model.events import Release
from ledger.model.segments import read_segment
from ledger.observer import Observer
from ledger.storage.cache import Cache
from ledger.storage.objects import Objects
from ledger.storage.store import Store, sha256

# The most that a revision can make stale at once.
_RUN_AWARDS = 1_500_000
_RUN_RELEASES = 512


class AwardIndex:
    def __init__(self, store: Store, objects: Objects, cache: Cache, observer: Observer, history: Releases) -> None:
        self._store = store
        self._objects = objects
        self._cache = cache
        self._observer = observer
        self._runs: list[Run] = []
        self._opening = history  # what the stored runs were built for, as far as they are of use

    def last_seen(self, history: Releases, keys: np.ndarray) -> LastSeen:
        places, states, start = np.full(len(keys), NEVER), np.zeros(len(keys), STATE), 0
        for run in self.cover(history):
            found, at = run.fingerprints.find(keys)
            places[found], states[found] = start + run.places[at], run.fingerprints.states[at]
            start += len(run.releases)
        return LastSeen(places, states)

    def remember(self, release: Release, fingerprints: Fingerprints) -> None:
        self._runs.append(Run.of(release, fingerprints))

    def save(self, history: Releases) -> None:
        runs = self.cover(history)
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

    def cover(self, history: Releases) -> list[Run]:
        """Runs that hold exactly this history, oldest first."""
        runs: list[Run] = []
        start = 0
        while start < len(history):
            run = self._longest_at(history, start) or self._from_segments(history, start)
            start += len(run.releases)
            while runs and _should_merge(runs[-1], run):
                run = runs.pop().followed_by(run)
            runs.append(run)
        self._observer.progress("Rebuilding the index", len(history), len(history))
        # Runs past this history stay, since a revision looks at a part of it and then at all of it.
        newest = history[-1].edition if history else ""
        self._runs = runs + [run for run in self._runs if run.releases[-1].edition > newest]
        return runs

    @cached_property
    def _stored(self) -> set[str]:
        return {item.key for item in self._store.list(FOLDER) if "/." not in item.key}

    @cached_property
    def _unread(self) -> list[Releases]:
        return [*stored_runs(self._opening, self._stored)]

    def _longest_at(self, history: Releases, start: int) -> Run | None:
        """A run that starts here. After a revision, that may be the tail of one which it made stale."""

        def usable(releases: Releases) -> int:
            at = bisect_left(releases, history[start].edition, key=lambda release: release.edition)
            return len(releases) - at if releases[at:] == history[start : start + len(releases) - at] else 0

        held = max((usable(run.releases) for run in self._runs), default=0)
        for releases in [each for each in self._unread if usable(each) > held]:
            self._unread.remove(releases)
            if run := self._load(releases):
                self._runs.append(run)
        best = max(self._runs, key=lambda run: usable(run.releases), default=None)
        length = usable(best.releases) if best else 0
        return best.tail(len(best.releases) - length) if best and length else None

    def _load(self, releases: Releases) -> Run | None:
        key = run_key(releases)
        with suppress(OSError):
            if run := Run.decode(releases, self._cache.use(_cache_key(key)).read_bytes()):
                return run
        data = self._store.read(key)
        run = Run.decode(releases, data) if data else None
        if data is None or run is None:
            self._stored.discard(key)
        elif not self._store.path(key):
            with suppress(Unavailable):
                self._cache.keep(_cache_key(key), data)
        return run

    def _from_segments(self, history: Releases, place: int) -> Run:
        self._observer.progress("Rebuilding the index", place, len(history))
        return run_from_segments(history[place], self._objects)


def run_from_segments(release: Release, objects: Objects) -> Run:
    tables = (read_segment(objects.local(segment), ["award_id", "content_hash"]) for segment in release.segments)
    found = Fingerprints.joined([Fingerprints.of(*table.columns) for table in tables])
    return Run.of(release, found.take(np.argsort(found.keys)))


def _should_merge(earlier: Run, later: Run) -> bool:
    """Only runs of like size merge, so an observation is rewritten a logarithmic number of times."""
    fits = earlier.awards + later.awards <= _RUN_AWARDS and len(earlier.releases) + len(later.releases) <= _RUN_RELEASES
    return fits and 2 * earlier.awards <= 3 * later.awards + 2048


def _cache_key(key: str) -> str:
    return f"index/{key.rpartition('/')[2]}"

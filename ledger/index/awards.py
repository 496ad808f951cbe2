"""Each award's last observation, without reading the history.

The index is a few runs that cover the history end to end. Small runs merge into large ones, so a daily append
writes little. Whatever is missing, stale or damaged is rebuilt from its own segments.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from ledger.errors import Unavailable
from ledger.index.fingerprints import STATE, Fingerprints
from ledger.index.runs import FOLDER, Run, key_prefix, run_key
from ledger.log.events import Release
from ledger.observer import Observer
from ledger.rules.labels import NEVER, LastSeen
from ledger.segments import read_segment
from ledger.storage.cache import Cache
from ledger.storage.objects import Objects
from ledger.storage.store import Store, sha256

# The most that a revision can make stale at once.
_RUN_AWARDS = 1_500_000
_RUN_RELEASES = 512

Releases = tuple[Release, ...]


class AwardIndex:
    def __init__(self, store: Store, objects: Objects, cache: Cache, observer: Observer) -> None:
        self._store = store
        self._objects = objects
        self._cache = cache
        self._observer = observer
        self._runs: list[Run] = []
        self._listed: set[str] | None = None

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
        stored = stored_spans(self._stored)
        start = 0
        while start < len(history):
            run = self._longest_at(history, start, stored) or self._from_segments(history, start)
            start += len(run.releases)
            while runs and _should_merge(runs[-1], run):
                run = runs.pop().followed_by(run)
            runs.append(run)
        self._observer.progress("Rebuilding the index", len(history), len(history))
        # Runs past this history stay, since a revision looks at a part of it and then at all of it.
        newest = history[-1].edition if history else ""
        self._runs = runs + [run for run in self._runs if run.releases[0].edition > newest]
        return runs

    @property
    def _stored(self) -> set[str]:
        if self._listed is None:
            self._listed = {item.key for item in self._store.list(FOLDER) if "/." not in item.key}
        return self._listed

    def _longest_at(self, history: Releases, start: int, stored: dict[str, list[int]]) -> Run | None:
        held = [run for run in self._runs if history[start] is run.releases[0]]
        held = [run for run in held if history[start : start + len(run.releases)] == run.releases]
        best = max(held, key=lambda run: len(run.releases), default=None)
        for length in stored.get(key_prefix(history[start]), ()):
            releases = history[start : start + length]
            if (not best or len(releases) > len(best.releases)) and (run := self._load(releases)):
                return run
        return best

    def _load(self, releases: Releases) -> Run | None:
        key = run_key(releases)
        if key not in self._stored:
            return None
        with suppress(OSError):
            if run := Run.decode(releases, self._cache.use(_cache_key(key)).read_bytes()):
                return run
        data = self._store.read(key)
        run = Run.decode(releases, data) if data else None
        if data is None or run is None:
            self._stored.remove(key)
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


def stored_spans(keys: Iterable[str]) -> dict[str, list[int]]:
    """How many releases each stored run claims to hold, longest first, by the prefix of its first release."""
    spans = defaultdict(list)
    for key in keys:
        first, _, rest = key.partition("-")
        if (length := rest.partition("-")[0]).isdecimal() and int(length):
            spans[f"{first}-"].append(int(length))
    return {prefix: sorted(lengths, reverse=True) for prefix, lengths in spans.items()}


def _should_merge(earlier: Run, later: Run) -> bool:
    """Only runs of like size merge, so an observation is rewritten a logarithmic number of times."""
    fits = len(earlier) + len(later) <= _RUN_AWARDS and len(earlier.releases) + len(later.releases) <= _RUN_RELEASES
    return fits and 2 * len(earlier) <= 3 * len(later) + 2048


def _cache_key(key: str) -> str:
    return f"index/{key.rpartition('/')[2]}"

"""Parts: derived rows in sealed, immutable Parquet files, in the cache or in the ledger.

A part's name says all that it was made from, and ends in a digest of that and of its bytes. So a stale part is never
asked for, and a damaged one is noticed. Either costs only the time to make it again.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ledger.api import Ledger
from ledger.model.events import Release
from ledger.storage.store import file_sha256, sha256
from projections.engine.positions import common_prefix, positions_of
from projections.engine.scan import Scan

LEDGER_FOLDER = "index/parts"
_CACHE_FOLDER = "views"
_FILE_NAME = re.compile(r"(\w+)-(\w+)-([0-9]+)-([0-9]+)-(\w+)-(\w+)\.parquet")


@dataclass(frozen=True)
class Part:
    name: str
    seed: str  # a digest of the code and the settings that made it
    run: range  # the releases that its rows are about
    position: str  # of the history at the end of that run
    seal: str = ""

    @classmethod
    def named(cls, file_name: str) -> "Part | None":
        if match := _FILE_NAME.fullmatch(file_name):
            name, seed, start, stop, position, seal = match.groups()
            return cls(name, seed, range(int(start), int(stop)), position, seal)
        return None

    @property
    def file_name(self) -> str:
        return f"{self._stem}-{self.seal}.parquet"

    @property
    def key(self) -> str:
        return f"{LEDGER_FOLDER}/{self.file_name}"

    def sealed(self, digest: str) -> "Part":
        return replace(self, seal=sha256(f"{self._stem} {digest}".encode())[:32])

    def has_digest(self, digest: str) -> bool:
        return self == self.sealed(digest)

    @property
    def _stem(self) -> str:
        return f"{self.name}-{self.seed}-{self.run.start}-{self.run.stop}-{self.position}"


def stored_parts(ledger: Ledger) -> dict[Part, int]:
    """The parts in a ledger, with their sizes."""
    sizes = {}
    for item in ledger.store.list(LEDGER_FOLDER):
        if part := Part.named(item.key.removeprefix(f"{LEDGER_FOLDER}/")):
            sizes[part] = item.bytes
    return sizes


class Stock:
    """The parts in the cache and in the ledger. Each is checked once, and new ones go only to the cache.

    With `afresh`, it starts empty, so that every part is made again.
    """

    def __init__(self, ledger: Ledger, afresh: bool = False) -> None:
        self.is_afresh = afresh
        self.damaged: set[Part] = set()  # in the ledger
        self._ledger = ledger
        self._checked: dict[Part, Path] = {}

    @cached_property
    def cached(self) -> list[Part]:
        """The last used first, so that a rebuilt part wins over the one that it replaces."""
        if self.is_afresh:
            return []
        used = {}
        for path in (self._ledger.cache.root / _CACHE_FOLDER).glob("*.parquet"):
            with suppress(OSError):  # another process is pruning
                if part := Part.named(path.name):
                    used[part] = path.stat().st_mtime_ns
        return sorted(used, key=used.__getitem__, reverse=True)

    @cached_property
    def stored(self) -> list[Part]:
        """Those in the ledger that have not been fetched."""
        return [] if self.is_afresh else list(stored_parts(self._ledger))

    def open(self, part: Part) -> Path | None:
        """A checked file. A part that is missing or damaged is not offered again."""
        if part not in self._checked:
            path = self._from_cache(part) if part in self.cached else self._from_ledger(part)
            if path is None:
                return None
            self._checked[part] = path
        return self._checked[part]

    def add(self, unsealed: Part, write: Callable[[Path], None]) -> tuple[Part, Path]:
        """Write a new part into the cache, and seal it."""
        cache = self._ledger.cache
        cached = self.cached  # listed now, or it would have the new part twice
        with cache.scratch() as temporary:
            write(temporary)
            part = unsealed.sealed(file_sha256(temporary))
            self._checked[part] = cache.adopt(temporary, _cache_key(part))
        cached.insert(0, part)
        return part, self._checked[part]

    def _from_cache(self, part: Part) -> Path | None:
        path = self._ledger.cache.use(_cache_key(part))
        with suppress(OSError):
            if part.has_digest(file_sha256(path)):
                return path
        self.cached.remove(part)
        return None

    def _from_ledger(self, part: Part) -> Path | None:
        """Copied even from a local ledger, where a publisher may prune it in the middle of our query."""
        self.stored.remove(part)
        data = self._ledger.store.read(part.key)
        if data is None or not part.has_digest(sha256(data)):
            self.damaged.add(part)
            return None
        self.cached.insert(0, part)
        return self._ledger.cache.keep(_cache_key(part), data)


class Shelf:
    """The stock as one history sees it.

    `relatives` are other histories of the ledger. A part of one is right as far as the two have the same releases.
    """

    def __init__(self, stock: Stock, scan: Scan, relatives: Iterable[Sequence[Release]]) -> None:
        self.stock = stock
        self.scan = scan
        self.positions = positions_of(scan.history.releases)
        # For each known position, how many of its releases are ours too.
        self._reach = {position: count for count, position in enumerate(self.positions)}
        for theirs in map(positions_of, relatives):
            shared = common_prefix(self.positions, theirs)
            self._reach |= dict.fromkeys(theirs[shared + 1 :], shared)

    def has_position_of(self, part: Part) -> bool:
        """Whether a part is of this very history, to its end."""
        return part.run.stop < len(self.positions) and self.positions[part.run.stop] == part.position

    def reach(self, part: Part) -> int:
        """The number of the first release for which a part has no right rows."""
        return min(self._reach.get(part.position, 0), part.run.stop)


def _cache_key(part: Part) -> str:
    return f"{_CACHE_FOLDER}/{part.file_name}"

"""Parts: the Parquet files of a derived table. Each holds the rows of some consecutive releases of one history."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ledger.model.events import Release
from ledger.storage.derived import Kind
from ledger.storage.store import sha256

PARTS = Kind(ledger_folder="index/parts", cache_folder="views", suffix=".parquet")

_STEM = re.compile(r"(\w+)-(\w+)-([0-9]+)-([0-9]+)-(\w+)")
_BATCH_WEIGHT = 1_500_000  # in rows: the most that is folded at once, and that a merge rewrites
_RELEASE_WEIGHT = 1_000  # opening a file takes about as long as this many rows


@dataclass(frozen=True)
class Part:
    table: str
    signature: str  # a digest of the code and the settings that built it
    releases: range
    prefix: str  # a digest of the history up to the last of those

    @property
    def stem(self) -> str:
        return f"{self.table}-{self.signature}-{self.releases.start}-{self.releases.stop}-{self.prefix}"


@lru_cache(maxsize=2**16)
def part_named(stem: str) -> Part | None:
    if match := _STEM.fullmatch(stem):
        table, signature, start, stop, prefix = match.groups()
        return Part(table, signature, range(int(start), int(stop)), prefix)
    return None


class Prefixes:
    """A digest of the first 0, 1, 2, ... releases of a history.

    A revision changes all the digests after it, so no part ever has to be invalidated. `parents` is shared by all the
    histories that a reader knows, and gives the digest that comes before each digest.
    """

    def __init__(self, releases: Sequence[Release], parents: dict[str, str]) -> None:
        self.digests = ["empty"]
        for release in releases:
            facts = [self.digests[-1], release.id, *(segment.sha256 for segment in release.segments)]
            self.digests.append(sha256(" ".join(facts).encode())[:32])
        parents.update(zip(self.digests[1:], self.digests, strict=False))
        self._parents = parents
        self._lengths = {digest: length for length, digest in enumerate(self.digests)}

    def include(self, part: Part) -> bool:
        """Whether a part is of this very history, to its end."""
        return self._lengths.get(part.prefix) == part.releases.stop

    def shared_with(self, prefix: str) -> int:
        """How many releases another history starts with that ours starts with too. 0 if that history is unknown."""
        while prefix not in self._lengths:
            prefix = self._parents.get(prefix, self.digests[0])
        return self._lengths[prefix]


def batches_of(releases: Sequence[Release]) -> list[range]:
    """The releases' numbers in a few batches, long ones first. A complete table has one part for each.

    Only batches of like size merge, so a row is rewritten a logarithmic number of times. A longer history only adds
    batches and joins the last ones, so any two readers agree on where parts begin and end.
    """
    batches: list[tuple[range, int]] = []
    for number, release in enumerate(releases):
        start, weight = number, _weight([release])
        while batches and _should_merge(batches[-1][1], weight):
            earlier, earlier_weight = batches.pop()
            start, weight = earlier.start, earlier_weight + weight
        batches.append((range(start, number + 1), weight))
    return [batch for batch, _ in batches]


def batches_in(releases: Sequence[Release], numbers: range) -> list[range]:
    """Some of the releases' numbers, cut where the batches of a history that ends with them do."""
    cut = (range(max(batch.start, numbers.start), batch.stop) for batch in batches_of(releases[: numbers.stop]))
    return [batch for batch in cut if batch]


def joined(releases: Sequence[Release], ranges: Iterable[range]) -> list[range]:
    """Ranges of the releases' numbers, with neighbours joined as far as they would fit one batch."""
    found: list[range] = []
    for each in ranges:
        if found and found[-1].stop == each.start and _weight(releases[found[-1].start : each.stop]) <= _BATCH_WEIGHT:
            found[-1] = range(found[-1].start, each.stop)
        else:
            found.append(each)
    return found


def _weight(releases: Iterable[Release]) -> int:
    return sum(release.rows + _RELEASE_WEIGHT for release in releases)


def _should_merge(earlier: int, later: int) -> bool:
    """By their weights: the two must fit one batch, and the earlier must be at most half as heavy again."""
    return earlier + later <= _BATCH_WEIGHT and 2 * earlier <= 3 * later

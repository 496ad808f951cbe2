"""Places in a history: of a membership, of a run of releases, and of everything up to a release."""

from collections.abc import Sequence
from hashlib import sha256

from ledger.model.events import Release

ROW_BITS = 32  # a membership's `_position` is its release's number, then its row in these bits

_RUN_WEIGHT = 1_500_000  # the most that is folded at once, and that a merge rewrites
_RELEASE_WEIGHT = 1_000  # opening a file takes about as long as this many rows


def first_position(release: int) -> int:
    return release << ROW_BITS


def release_of(position: str) -> str:
    """SQL for the number of the release that a position is in."""
    return f"({position} >> {ROW_BITS})::INTEGER"


def runs_of(releases: Sequence[Release]) -> list[range]:
    """The releases' numbers in a few runs, long ones first.

    Only runs of like size merge, so a row is rewritten a logarithmic number of times. A longer history only adds runs
    and joins the last ones, so any two readers agree on where parts begin and end.
    """
    runs: list[tuple[range, int]] = []
    for number, release in enumerate(releases):
        start, weight = number, release.rows + _RELEASE_WEIGHT
        while runs and _should_merge(runs[-1][1], weight):
            earlier, earlier_weight = runs.pop()
            start, weight = earlier.start, earlier_weight + weight
        runs.append((range(start, number + 1), weight))
    return [run for run, _ in runs]


def positions_of(releases: Sequence[Release]) -> list[str]:
    """A digest of the first 0, 1, 2, ... releases. A revision changes all after it, so nothing is ever invalidated."""
    positions = ["empty"]
    for release in releases:
        facts = [positions[-1], release.id, *(segment.sha256 for segment in release.segments)]
        positions.append(sha256(" ".join(facts).encode()).hexdigest()[:32])
    return positions


def common_prefix(ours: Sequence[str], theirs: Sequence[str]) -> int:
    """How many releases two histories start with, given the positions of each."""
    return max(count for count, (one, other) in enumerate(zip(ours, theirs, strict=False)) if one == other)


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _should_merge(earlier: int, later: int) -> bool:
    """By their weights: the two must fit one run, and the earlier must be at most half as heavy again."""
    return earlier + later <= _RUN_WEIGHT and 2 * earlier <= 3 * later

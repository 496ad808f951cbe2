"""Reconstructing each row's label, and which disagreements with the publisher the log explains."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np
import pyarrow as pa

from ledger.errors import counted
from ledger.faults import Example, Unfit, clipped
from ledger.index.fingerprints import NEVER, Fingerprints, LastSeen
from ledger.log.state import Revision, State
from ledger.model import limits
from ledger.model.events import Gap, LabelCounts, Release
from ledger.model.feeds.feed import LABELS

NEW, UNCHANGED, UPDATED = range(len(LABELS))


@dataclass(frozen=True)
class Observed:
    """A release's rows, in key order."""

    file: str
    award_ids: pa.ChunkedArray
    fingerprints: Fingerprints
    rows: np.ndarray
    published: np.ndarray | None


class Lookups(Protocol):
    """What the ledger knows of a release's awards. An array has a value for each of its rows."""

    observed: Observed

    @property
    def last_seen(self) -> LastSeen:
        """The award's last observation before this edition."""

    def count_in(self, release: Release) -> int:
        """How many of the awards another release has."""

    def is_touched_by(self, revision: Revision) -> np.ndarray:
        """Whether a revision added, dropped or altered the award."""


def classify(state: State, edition: str, awards: Lookups, gaps: Iterable[Gap]) -> LabelCounts:
    """Count the labels, or refuse a disagreement that no gap or revision explains."""
    observed, last = awards.observed, awards.last_seen
    changed = np.where(last.states == observed.fingerprints.states, UNCHANGED, UPDATED)
    labels = np.where(last.places == NEVER, NEW, changed)
    published = labels if observed.published is None else observed.published
    rows = np.flatnonzero(labels != published)
    new, unchanged, updated = np.bincount(labels, minlength=len(LABELS)).tolist()
    counts = LabelCounts(new=new, unchanged=unchanged, updated=updated, disagreements=len(rows))
    if not len(rows):
        return counts

    editions = sorted(each for each in state.releases if each < edition)
    for gap in gaps:
        if _precedes(gap, edition, editions):
            unseen_since = last.places[rows] < bisect_left(editions, gap.before)
            rows = rows[~(unseen_since & (published[rows] != NEW))]
    for revision in reversed(state.revisions):
        unseen_since = last.places[rows] < bisect_right(editions, revision.edition)
        if revision.edition < edition and unseen_since.any():
            rows = rows[~(unseen_since & awards.is_touched_by(revision)[rows])]
    if not len(rows):
        return counts

    # A missed edition can hide an award from us, but cannot make one that we have seen new.
    impossible = rows[published[rows] == NEW]
    shown = sorted(impossible if len(impossible) else rows, key=observed.rows.__getitem__)[: limits.EXAMPLES]
    examples: list[Example] = [
        {
            "row": int(observed.rows[at]),
            "award_id": clipped(observed.award_ids[at].as_py()),
            "published": LABELS[published[at]],
            "reconstructed": LABELS[labels[at]],
            "last_edition": None if last.places[at] == NEVER else editions[last.places[at]],
        }
        for at in shown
    ]
    first = examples[0]
    seen = f"it was last observed in {first['last_edition']}" if first["last_edition"] else "it was never observed"
    verdict = "No missed edition can make a known award new."
    if not len(impossible):
        has_room = _has_room(None if (place := last.places[shown[0]]) == NEVER else editions[place], edition, editions)
        verdict = f"Only a missed edition would explain that{'' if has_room else ', yet no day since then is missing'}."
    raise Unfit(
        "known-award-labelled-new" if len(impossible) else "unexplained-labels",
        f"{observed.file} has {counted(len(rows), 'label')} in disagreement with the history. In row {first['row']:,}, "
        f"{first['award_id']!r} is labelled {first['published']} but is {first['reconstructed']}: {seen}. {verdict}",
        {"rows": len(labels), "disagreements": counts.disagreements, "unexplained": len(rows)},
        examples,
    )


def _precedes(gap: Gap, edition: str, earlier: Sequence[str]) -> bool:
    """Whether any of a gap lies before an edition. A backfill into a gap may leave some of it on both sides."""
    if edition >= gap.before:
        return edition > gap.before or not gap.skipped or _has_room(gap.after, edition, earlier)
    return (gap.after or "") < edition and _has_room(gap.after, edition, earlier)


def _has_room(after: str | None, edition: str, earlier: Sequence[str]) -> bool:
    """Whether an edition can still be missing between two. Between two times, one always can."""
    if after is None or "T" in edition:
        return True
    days_between = (date.fromisoformat(edition) - date.fromisoformat(after)).days - 1
    return days_between > sum(each > after for each in earlier)

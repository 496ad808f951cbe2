"""Reconstructing each row's label, and which disagreements with the publisher the log explains."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np
import pyarrow as pa

from ledger.errors import clipped, counted
from ledger.faults import Faulty
from ledger.index.fingerprints import NEVER, Fingerprints, LastSeen
from ledger.log.state import Revision, State
from ledger.model import limits
from ledger.model.events import Example, Fault, Gap, LabelCounts, Release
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

    @property
    def is_updated(self) -> np.ndarray:
        """Whether the award differs from that observation."""

    @property
    def modified(self) -> np.ndarray:
        """The day of the award's last modification, by the source's own account."""

    def count_in(self, release: Release) -> int:
        """How many of the awards another release has."""

    def is_touched_by(self, revision: Revision) -> np.ndarray:
        """Whether a revision added, dropped or altered the award."""


def classify(state: State, edition: str, awards: Lookups, gaps: Iterable[Gap]) -> LabelCounts:
    """Count the labels, or refuse a disagreement that no gap or revision explains."""
    observed, last, is_snapshot = awards.observed, awards.last_seen, state.feed.is_snapshot
    editions = sorted(each for each in state.releases if each < edition)
    labels = np.where(last.places == NEVER, NEW, np.where(awards.is_updated, UPDATED, UNCHANGED))
    published = labels if observed.published is None else observed.published
    disagrees, left, returned = labels != published, None, None
    if is_snapshot:
        is_back = (last.places != NEVER) & (last.places < len(editions) - 1)
        disagrees &= ~(is_back & (published == NEW))
        left, returned = count_left(state, edition, awards), int(is_back.sum())
    rows = np.flatnonzero(disagrees)
    new, unchanged, updated = np.bincount(labels, minlength=len(LABELS)).tolist()
    counts = LabelCounts(
        new=new, unchanged=unchanged, updated=updated, disagreements=len(rows), left=left, returned=returned
    )
    if not len(rows):
        return counts

    # A missed edition can hide an award from us. Only a missed snapshot can make a known one new, by lacking it.
    gap_can_explain = (published != NEW) | is_snapshot
    for gap in gaps:
        if _precedes(gap, edition, editions):
            unseen_since = last.places[rows] < bisect_left(editions, gap.before)
            rows = rows[~(unseen_since & gap_can_explain[rows])]
    for revision in reversed(state.revisions):
        unseen_since = last.places[rows] < bisect_right(editions, revision.edition)
        if revision.edition < edition and unseen_since.any():
            is_explained = awards.is_touched_by(revision)
            if is_snapshot and revision.before and not revision.after:  # it had left, in the edition that is gone
                is_explained = is_explained | (published == NEW)
            rows = rows[~(unseen_since & is_explained[rows])]
    if not len(rows):
        return counts

    impossible = rows[~gap_can_explain[rows]]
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
    fault = Fault(
        "known-award-labelled-new" if len(impossible) else "unexplained-labels",
        f"{observed.file} has {counted(len(rows), 'label')} in disagreement with the history. In row {first['row']:,}, "
        f"{first['award_id']!r} is labelled {first['published']} but is {first['reconstructed']}: {seen}. {verdict}",
        {"rows": len(labels), "disagreements": counts.disagreements, "unexplained": len(rows)},
        tuple(examples),
    )
    raise Faulty(fault)


def count_left(state: State, edition: str, awards: Lookups) -> int:
    """How many of the preceding edition's awards a release lacks."""
    earlier = state.in_order(before=edition)
    return earlier[-1].rows - int((awards.last_seen.places == len(earlier) - 1).sum()) if earlier else 0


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

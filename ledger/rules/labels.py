"""Reconstructing each row's label, and which disagreements with the publisher the log explains."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
from msgspec.structs import replace

from ledger.errors import clipped, counted
from ledger.index.fingerprints import NEVER
from ledger.log.state import State
from ledger.model import limits
from ledger.model.events import Example, Fault, Faulty, Gap, LabelCounts
from ledger.model.feeds.feed import LABELS
from ledger.rules.lookups import Lookups

NEW, UNCHANGED, UPDATED = range(len(LABELS))


def classify(state: State, edition: str, awards: Lookups, gaps: Iterable[Gap]) -> LabelCounts:
    """Count the labels, or refuse a disagreement that no gap or revision explains."""
    labelling = _Labelling(state, edition, awards)
    disagreeing = labelling.disagreements()
    if len(disagreeing):
        unexplained = labelling.unexplained(disagreeing, gaps)
        if len(unexplained):
            raise Faulty(labelling.fault(unexplained, len(disagreeing)))
    new, unchanged, updated = np.bincount(labelling.ours, minlength=len(LABELS)).tolist()
    counts = LabelCounts(new=new, unchanged=unchanged, updated=updated, disagreements=len(disagreeing))
    if state.feed.is_snapshot:
        return replace(counts, left=awards.left, returned=int((labelling.is_back & ~awards.is_unmatched).sum()))
    return counts


class _Labelling:
    """A release's labels, ours and the publisher's. `rows` are always indices into the arrays of `Lookups`."""

    def __init__(self, state: State, edition: str, awards: Lookups) -> None:
        self._state = state
        self._edition = edition
        self._awards = awards
        self._earlier = state.editions(before=edition)
        self._places = awards.last_seen.places  # of each award's last observation, among the earlier editions
        self.ours = np.where(self._places == NEVER, NEW, np.where(awards.is_updated, UPDATED, UNCHANGED))
        self._theirs = self.ours if awards.observed.published is None else awards.observed.published

    @property
    def is_back(self) -> np.ndarray:
        """Whether the award is known, and was not in the preceding edition."""
        is_back: np.ndarray = (self._places != NEVER) & (self._places < len(self._earlier) - 1)
        return is_back

    def disagreements(self) -> np.ndarray:
        disagrees = self.ours != self._theirs
        if self._state.feed.is_snapshot:  # a publisher may well call an award that returns new
            disagrees &= ~(self.is_back & (self._theirs == NEW))
        return np.flatnonzero(disagrees)

    def unexplained(self, rows: np.ndarray, gaps: Iterable[Gap]) -> np.ndarray:
        """Those rows that no gap or revision since the award's last observation explains."""
        rows = np.extract(~self._awards.is_unmatched[rows], rows)  # the publisher may tell apart rows that we cannot
        for gap in gaps:
            if _precedes(gap, self._edition, self._earlier):
                unseen_since = self._places[rows] < bisect_left(self._earlier, gap.before)
                rows = rows[~(unseen_since & self._gap_can_explain(rows))]
        for revision in reversed(self._state.revised_editions):
            unseen_since = self._places[rows] < bisect_right(self._earlier, revision.edition)
            if revision.edition < self._edition and unseen_since.any():
                is_explained = self._awards.is_touched_by(revision)[rows]
                if self._state.feed.is_snapshot and revision.before and not revision.after:
                    is_explained |= self._theirs[rows] == NEW  # it had left, in the edition that is gone
                rows = rows[~(unseen_since & is_explained)]
        return rows

    def fault(self, rows: np.ndarray, disagreements: int) -> Fault:
        observed = self._awards.observed
        impossible = rows[~self._gap_can_explain(rows)]
        shown = sorted(impossible if len(impossible) else rows, key=lambda at: observed.rows[at])[: limits.EXAMPLES]
        examples = tuple(map(self._example, shown))
        first, last_edition = examples[0], self._last_edition(shown[0])
        seen = f"it was last observed in {last_edition}" if last_edition else "it was never observed"
        if len(impossible):
            cause, verdict = "known-award-labelled-new", "No missed edition can make a known award new"
        else:
            cause, verdict = "unexplained-labels", "Only a missed edition would explain that"
            if not _has_room(last_edition, self._edition, self._earlier):
                verdict += ", yet no day since then is missing"
        message = (
            f"{observed.file} has {counted(len(rows), 'label')} in disagreement with the history. "
            f"In row {first['row']:,}, {first['award_id']!r} is labelled {first['published']} but is "
            f"{first['reconstructed']}: {seen}. {verdict}."
        )
        counts = {"rows": len(self.ours), "disagreements": disagreements, "unexplained": len(rows)}
        return Fault(cause, message, counts, examples)

    def _gap_can_explain(self, rows: np.ndarray) -> np.ndarray:
        """A missed edition can hide an award from us. Only a missed snapshot can make a known one new."""
        can_explain: np.ndarray = (self._theirs[rows] != NEW) | self._state.feed.is_snapshot
        return can_explain

    def _example(self, at: int) -> Example:
        observed = self._awards.observed
        return {
            "row": int(observed.rows[at]),
            "award_id": clipped(observed.award_ids[at].as_py()),
            "published": LABELS[self._theirs[at]],
            "reconstructed": LABELS[self.ours[at]],
            "last_edition": self._last_edition(at),
        }

    def _last_edition(self, at: int) -> str | None:
        place = int(self._places[at])
        return None if place == NEVER else self._earlier[place]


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

"""A span: from one point of a ledger to another, and the changes that are news at its end."""

import re
from dataclasses import replace
from datetime import date
from functools import cached_property

from ledger.log.history import History
from ledger.model.editions import day_after
from projections.base import BaseViews
from projections.engine.comparison import Comparison
from projections.engine.steps import Steps
from projections.points import parse_point
from projections.projecting import Projecting
from projections.projectors.changes import changes_at_hand, terminations
from projections.spans.news import Side, news

_LENGTH = re.compile(r"([0-9]{1,6})([dw])")
_DAYS = {"d": 1, "w": 7}


class Span:
    """`before` and `after` are the projections at its two ends. Only the releases that they do not share are read."""

    def __init__(self, before: History, views: BaseViews) -> None:
        self.views = views
        self.before, self.after = views.projecting.beside(before), views.projecting
        with views.working("Comparing"):
            self.comparison = Comparison(self.before, self.after)

    @classmethod
    def since(cls, views: BaseViews, start: str) -> "Span":
        """From a point or a length, to the point of some views."""
        history = views.history
        last_edition = history.edition if history.is_cut else None
        return cls(history_at_start(views, start, history.checkpoint, last_edition), views)

    @property
    def is_revised(self) -> bool:
        """Whether the start had releases that the end lacks, or has in another order or under another feed."""
        return bool(self.comparison.old.run)

    @cached_property
    def gained(self) -> str:
        """SQL for the end's changes since the two parted. A row has no signals if the start knew of them all."""
        return self._news(self._end, self._start)

    @cached_property
    def lost(self) -> str:
        """The same for the start: what a revision, or a later retrieval of transactions, took back."""
        return self._news(self._start, self._end)

    @property
    def _is_one_checkpoint(self) -> bool:
        return self.before.scan.history.checkpoint == self.after.scan.history.checkpoint

    @cached_property
    def _start(self) -> Side:
        return self._side(self.before, self.comparison.old)

    @cached_property
    def _end(self) -> Side:
        return self._side(self.after, self.comparison.new)

    def _side(self, projecting: Projecting, steps: Steps) -> Side:
        # Between two checkpoints, a termination is news by when it was stored and not by its date. `news` adds those.
        with self.views.working("Finding changes"):
            terminated = terminations(steps.scan) if self._is_one_checkpoint else None
            return Side(projecting, steps, changes_at_hand(steps, terminated))

    def _news(self, side: Side, other: Side) -> str:
        if self._is_one_checkpoint:
            return side.changes
        with self.views.working("Finding changes"):
            return news(side, other)


def history_at_start(end: BaseViews, start: str, checkpoint: int, edition: str | None) -> History:
    """`start` is a length, which is counted back from the end, or else a point as for `parse_point`."""
    if length := _LENGTH.fullmatch(start):
        return _days_earlier(end.history, int(length[1]) * _DAYS[length[2]])
    checkpoint, edition = parse_point(end.ledger, start, checkpoint, edition)
    return end.ledger.history(checkpoint=checkpoint, edition=edition)


def _days_earlier(history: History, days: int) -> History:
    """A span that is longer than the history starts from nothing."""
    if not history.edition:
        return history
    first = date.fromisoformat(history.releases[0].edition[:10])
    last = date.fromisoformat(history.edition[:10])
    if days > (last - first).days:
        return replace(history, releases=(), gaps=(), is_cut=True)
    return history.through(day_after(history.edition, -days))

"""A span: from one point of a ledger to another, and the changes that are news at its end."""

import re
from dataclasses import replace
from datetime import date
from functools import cached_property

from ledger.log.history import History
from ledger.model.editions import day_after
from projections.engine.comparison import Comparison
from projections.engine.engine import Engine
from projections.opening import At
from projections.projectors.changes import changes
from projections.projectors.transactions import terminations
from projections.scanning.steps import Steps
from projections.spans.news import Side, news

_LENGTH = re.compile(r"([0-9]{1,6})([dw])")
_DAYS = {"d": 1, "w": 7}


class Span:
    """From an earlier history to an engine's own. Only the releases that the two do not share are read."""

    def __init__(self, before: History, engine: Engine) -> None:
        self.engine = engine
        self.before, self.after = engine.scan.of(before), engine.scan
        with engine.working("Comparing"):
            self.comparison = Comparison(engine, self.before, self.after)

    @classmethod
    def since(cls, engine: Engine, start: str, at: At | None = None) -> "Span":
        """`start` is a length, which is counted back from the end, or a point.

        `at` gives the axis that the point leaves open. By default, that is as at the end.
        """
        end = engine.history
        if length := _LENGTH.fullmatch(start):
            return cls(_days_earlier(end, int(length[1]) * _DAYS[length[2]]), engine)
        point = (at or At(end.edition if end.is_cut else None, end.checkpoint)).moved_to(start)
        return cls(point.uncut(engine.ledger).through(point.edition), engine)

    @property
    def is_revised(self) -> bool:
        """Whether the start had releases that the end lacks, or has in another order or under another feed."""
        return bool(self.comparison.old.releases)

    @cached_property
    def changes(self) -> str:
        """SQL for the end's changes after the releases that both share. A row has no signal that the start knew of."""
        return self._news(self._end, self._start)

    @cached_property
    def retracted(self) -> str:
        """The same for the start: what a revision, or a later retrieval of transactions, took back."""
        return self._news(self._start, self._end)

    @property
    def _is_one_checkpoint(self) -> bool:
        return self.before.history.checkpoint == self.after.history.checkpoint

    @cached_property
    def _start(self) -> Side:
        return self._side(self.comparison.old)

    @cached_property
    def _end(self) -> Side:
        return self._side(self.comparison.new)

    def _side(self, steps: Steps) -> Side:
        # Between two checkpoints, a termination is news by when it was stored and not by its date. `news` adds those.
        with self.engine.working("Finding changes"):
            terminated = terminations(steps.scan) if self._is_one_checkpoint else None
            return Side(steps, changes(self.engine, steps, terminated))

    def _news(self, side: Side, other: Side) -> str:
        if self._is_one_checkpoint:
            return side.changes
        with self.engine.working("Finding changes"):
            return news(self.engine, side, other)


def _days_earlier(history: History, days: int) -> History:
    """A span that is longer than the history starts from nothing."""
    if not history.edition:
        return history
    first = date.fromisoformat(history.releases[0].edition[:10])
    last = date.fromisoformat(history.edition[:10])
    if days > (last - first).days:
        return replace(history, releases=(), gaps=(), is_cut=True)
    return history.through(day_after(history.edition, -days))

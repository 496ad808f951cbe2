"""A span: from one point of a ledger to another, and the changes that only its end has.

Between two checkpoints, a revision may have moved a change to another edition, or taken it back. So each side's
signals are matched against the other's.
"""

import re
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

from ledger.log.history import History
from ledger.log.point import At
from ledger.model.editions import day_after
from projections.engine.comparison import Comparison
from projections.engine.engine import Engine
from projections.projectors.changes import changes, naming_columns
from projections.projectors.settled import settled_by, settled_changes
from projections.projectors.sightings import steps_of
from projections.projectors.signals import evidence, in_order
from projections.projectors.transactions import terminations
from projections.scanning.steps import Steps

_LENGTH = re.compile(r"([0-9]{1,6})([dw])")
_DAYS = {"d": 1, "w": 7}


class Side(NamedTuple):
    """The start or the end of a span."""

    steps: Steps  # after the releases that both sides share
    changes: str  # SQL for the changes of those steps


class Span:
    """From an earlier history to an engine's own. Only the releases that the two do not share are read.

    With `lasted`, its changes are those that settled in it, by having stood for so many further editions.
    """

    def __init__(self, before: History, engine: Engine, lasted: int = 0) -> None:
        self.engine = engine
        self.lasted = lasted
        self.before, self.after = engine.scan.of(before), engine.scan
        with engine.working("Comparing"):
            self.comparison = Comparison(engine, self.before, self.after)

    @classmethod
    def since(cls, engine: Engine, start: str, at: At | None = None, lasted: int = 0) -> "Span":
        """`start` is a length, which is counted back from the end, or a point.

        `at` gives the axis that the point leaves open. By default, that is as at the end.
        """
        end = engine.history
        if length := _LENGTH.fullmatch(start):
            return cls(_days_earlier(end, int(length[1]) * _DAYS[length[2]]), engine, lasted)
        point = (at or At(end.edition if end.is_cut else None, end.checkpoint)).moved_to(start)
        return cls(engine.ledger.history(point), engine, lasted)

    @property
    def is_revised(self) -> bool:
        """Whether the start had releases that the end lacks, or has in another order or under another feed."""
        return bool(self.comparison.old.releases)

    @property
    def began(self) -> range:
        """The releases in which its changes happened. With `lasted`, those are earlier than its own."""
        return settled_by(self.comparison.new.releases, self.lasted)

    @cached_property
    def changes(self) -> str:
        """SQL for the end's changes after the shared releases, less the signals that the start already had."""
        return self._only_in(self._end, self._start)

    @cached_property
    def retracted(self) -> str:
        """The same for the start: what a revision, or a later retrieval of transactions, took back."""
        return self._only_in(self._start, self._end)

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
        # Between two checkpoints, a termination is news by when it was stored: see `_newly_terminated`.
        with self.engine.working("Finding changes"):
            if self.lasted:
                return Side(steps, settled_changes(self.engine, steps, self.lasted))
            terminated = terminations(steps.scan) if self._is_one_checkpoint else None
            return Side(steps, changes(self.engine, steps, terminated))

    def _only_in(self, side: Side, other: Side) -> str:
        if self._is_one_checkpoint and not self.lasted:
            return side.changes
        with self.engine.working("Finding changes"):
            return _changes_only_in(self.engine, side, other)


def _days_earlier(history: History, days: int) -> History:
    """A span that is longer than the history starts from nothing."""
    if not history.edition:
        return history
    first = date.fromisoformat(history.releases[0].edition[:10])
    last = date.fromisoformat(history.edition[:10])
    if days > (last - first).days:
        return replace(history, releases=(), gaps=(), is_cut=True)
    return history.through(day_after(history.edition, -days))


def _changes_only_in(engine: Engine, side: Side, other: Side) -> str:
    """SQL for one side's changes, each with only the signals that the other side lacks."""
    signals = _signals_only_in(side.changes, other.changes)
    ended = _newly_terminated(engine, side, other, signals)
    has_any_to_match = side.steps.releases and other.steps.releases
    if not ended and not has_any_to_match:
        return side.changes
    rows = f"FROM {side.changes}"
    if ended:
        rows = _with_terminations(side, ended)
        signals = f"(FROM {signals} UNION ALL SELECT award_id, edition, 'terminated' FROM {ended})"
    select = f"""
        SELECT row.* REPLACE ({in_order("news.signals")} AS signals)
        FROM ({rows}) AS row
        LEFT JOIN (SELECT award_id, edition, list(signal) AS signals FROM {signals} GROUP BY ALL) AS news
            USING (award_id, edition)
    """
    return engine.create_table(select)


def _signals_only_in(ours: str, theirs: str) -> str:
    """The signals of one side's changes that the other lacks. One that only moved to another edition is not news."""

    def listed(rows: str) -> str:
        signals = f"(SELECT *, unnest(signals) AS signal FROM {rows})"
        return f"SELECT award_id, edition, signal, {evidence()} AS evidence FROM {signals}"

    def numbered(one: str, other: str) -> str:
        nth = "row_number() OVER (PARTITION BY award_id, signal, evidence ORDER BY edition)"
        return f"(SELECT *, {nth} AS nth FROM ({listed(one)} EXCEPT {listed(other)}))"

    return f"""(
        SELECT award_id, edition, signal FROM {numbered(ours, theirs)}
        ANTI JOIN {numbered(theirs, ours)} USING (award_id, signal, evidence, nth)
    )"""


def _newly_terminated(engine: Engine, side: Side, other: Side, signals: str) -> str | None:
    """A table of the changes that carry a termination which the other side had not stored, or had no award for."""
    scan = side.steps.scan
    stored, known = terminations(scan), terminations(other.steps.scan)
    if not stored:
        return None
    select = f"FROM {stored}"
    if known:
        added = f"SELECT award_id FROM {signals} WHERE signal = 'added'"
        select += f" EXCEPT FROM {known} WHERE award_id NOT IN ({added})"
    fresh = engine.create_table(select)
    award_ids = engine.distinct("award_id", fresh)
    if not award_ids:
        return None
    steps = steps_of(engine, scan, award_ids, **naming_columns(scan.feed))
    return f"(FROM {changes(engine, steps, fresh)} WHERE terminated_on IS NOT NULL)"


def _with_terminations(side: Side, ended: str) -> str:
    """A termination may belong to a change from before the span. That change is added, but its money moved then."""
    unmoved = ", ".join(f"{measure}_change * 0 AS {measure}_change" for measure in side.steps.feed.measures)
    earlier = f"SELECT * REPLACE ({unmoved}) FROM {ended} ANTI JOIN {side.changes} USING (award_id, edition)"
    return f"""
        SELECT row.* REPLACE (ended.terminated_on AS terminated_on)
        FROM (FROM {side.changes} UNION ALL {earlier}) AS row LEFT JOIN {ended} AS ended USING (award_id, edition)
    """

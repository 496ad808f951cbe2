"""A span: from one point of a ledger to another, and the changes that are news at its end."""

import re
from dataclasses import replace
from datetime import date
from functools import cached_property

from ledger.api import Ledger
from ledger.log.clock import AsOf
from ledger.log.history import History
from ledger.model.editions import day_after
from projections.base import BaseViews
from projections.engine import sql
from projections.engine.comparison import Comparison
from projections.engine.steps import Steps
from projections.points import parse_point
from projections.projecting import Projecting
from projections.projectors.changes import SIGNALS, changes_among, changes_at_hand, role_columns, terminations

_LENGTH = re.compile(r"([0-9]{1,6})([dw])")
_DAYS = {"d": 1, "w": 7}

# What makes a signal the same one in two histories, in whichever edition each of them has it.
_EVIDENCE = """
    CASE WHEN signal IN ('raised', 'cut') THEN [obligated_before, obligated]::VARCHAR
         WHEN signal IN ('ceiling_raised', 'ceiling_cut') THEN [potential_value_before, potential_value]::VARCHAR
         WHEN signal IN ('extended', 'ended_earlier') THEN [end_date_before, end_date]::VARCHAR
         WHEN signal = 'supplier_changed' THEN [supplier_id_before, supplier_id]::VARCHAR
         WHEN signal = 'went_back' THEN [modified_before, modified]::VARCHAR
         WHEN signal = 'other' THEN [_digest_before, _digest]::VARCHAR
         ELSE '' END
"""


class Span:
    """`before` and `after` are the projections at its two ends. Only the releases that they do not share are read."""

    def __init__(self, before: History, views: BaseViews) -> None:
        self.views = views
        self.before, self.after = views.projecting.beside(before), views.projecting
        with views.working("Comparing"):
            self.comparison = Comparison(self.before, self.after)

    @classmethod
    def between(
        cls,
        ledger: Ledger,
        start: str,
        end: str | None = None,
        *,
        edition: str | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        as_of: AsOf | None = None,
    ) -> "Span":
        """A point is an edition, `checkpoint:N` or `as-of:TIME`. The options give the axis that a point leaves open.

        `start` may also be a length, such as `7d` or `2w`, which is counted back from the last edition of the span.
        """
        known = ledger.state(checkpoint=checkpoint, history_version=history_version, as_of=as_of).checkpoint
        last, until = parse_point(ledger, end, known, edition)
        views = BaseViews(ledger, checkpoint=last, edition=until)
        if _LENGTH.fullmatch(start):
            return cls.since(views, start)
        first, since = parse_point(ledger, start, known, edition)
        return cls(ledger.history(checkpoint=first, edition=since), views)

    @classmethod
    def since(cls, views: BaseViews, start: str) -> "Span":
        """From a point or a length, to the point of some views."""
        history = views.history
        if length := _LENGTH.fullmatch(start):
            return cls(_days_earlier(history, int(length[1]) * _DAYS[length[2]]), views)
        checkpoint, edition = parse_point(
            views.ledger, start, history.checkpoint, history.edition if history.is_cut else None
        )
        return cls(views.ledger.history(checkpoint=checkpoint, edition=edition), views)

    @property
    def is_revised(self) -> bool:
        """Whether the start had releases that the end lacks, or has in another order or under another feed."""
        return bool(self.comparison.old.run)

    @cached_property
    def gained(self) -> str:
        """SQL for the end's changes since the two parted. A row has no signals if the start knew of them all."""
        return self._news(self.comparison.new, self.comparison.old)

    @cached_property
    def lost(self) -> str:
        """The same for the start: what a revision, or a later retrieval of transactions, took back."""
        return self._news(self.comparison.old, self.comparison.new)

    @property
    def _is_one_checkpoint(self) -> bool:
        return self.before.scan.history.checkpoint == self.after.scan.history.checkpoint

    @cached_property
    def _changes(self) -> tuple[str, str]:
        """Each side's changes. Between two checkpoints, terminations are news by when they were stored instead."""
        old, new = (
            changes_at_hand(side, terminations(side.scan) if self._is_one_checkpoint else None)
            for side in (self.comparison.old, self.comparison.new)
        )
        return old, new

    def _news(self, side: Steps, other: Steps) -> str:
        is_end = side is self.comparison.new
        with self.views.working("Finding changes"):
            theirs, ours = self._changes if is_end else reversed(self._changes)
            if self._is_one_checkpoint:
                return ours
            rows, signals = f"FROM {ours}", _unmatched(ours, theirs)
            ended = self._newly_terminated(self.after if is_end else self.before, other, signals)
            if not (ended or (side.run and other.run)):  # nothing to match or to add
                return ours
            if ended:
                # The money of a row from before the span moved before the span.
                unmoved = ", ".join(f"{each}_change * 0 AS {each}_change" for each in side.feed.measures)
                earlier = f"SELECT * REPLACE ({unmoved}) FROM {ended} ANTI JOIN {ours} USING (award_id, edition)"
                rows = f"""
                    SELECT row.* REPLACE (ended.terminated_on AS terminated_on)
                    FROM ({rows} UNION ALL {earlier}) AS row LEFT JOIN {ended} AS ended USING (award_id, edition)
                """
                signals = f"(FROM {signals} UNION ALL SELECT award_id, edition, 'terminated' FROM {ended})"
            return self._table(f"""
                SELECT row.* REPLACE ({in_order("news.signals")} AS signals)
                FROM ({rows}) AS row
                LEFT JOIN (SELECT award_id, edition, list(signal) AS signals FROM {signals} GROUP BY ALL) AS news
                    USING (award_id, edition)
            """)

    def _newly_terminated(self, side: Projecting, other: Steps, signals: str) -> str | None:
        """A table of the rows that carry a termination which the other side lacks, or has for no award."""
        fresh = terminations(side.scan)
        if not fresh:
            return None
        if known := terminations(other.scan):
            added = f"SELECT award_id FROM {signals} WHERE signal = 'added'"
            fresh = f"(FROM {fresh} EXCEPT FROM {known} WHERE award_id NOT IN ({added}))"
        fresh = self._table(f"FROM {fresh}")
        found = self.views.connection.sql(f"SELECT DISTINCT award_id FROM {fresh}").fetchall()
        if not found:
            return None
        steps = side.steps_of([award_id for (award_id,) in found], **role_columns(side.scan.feed))
        return self._table(f"FROM {changes_among(side.scan, steps, fresh)} WHERE terminated_on IS NOT NULL")

    def _table(self, select: str) -> str:
        return sql.create_table(self.views.connection, select)


def in_order(signals: str) -> str:
    """SQL for a list of signals in their usual order, each once. NULL gives an empty one."""
    return f"list_filter({[*SIGNALS]}, lambda name: list_contains({signals}, name))"


def _unmatched(ours: str, theirs: str) -> str:
    """The signals of one side's changes that the other lacks. One that only moved to another edition is not news."""

    def listed(changes: str) -> str:
        signals = f"(SELECT *, unnest(signals) AS signal FROM {changes})"
        return f"SELECT award_id, edition, signal, {_EVIDENCE} AS evidence FROM {signals}"

    def numbered(one: str, other: str) -> str:
        nth = "row_number() OVER (PARTITION BY award_id, signal, evidence ORDER BY edition)"
        return f"(SELECT *, {nth} AS nth FROM ({listed(one)} EXCEPT {listed(other)}))"

    return f"""(
        SELECT award_id, edition, signal FROM {numbered(ours, theirs)}
        ANTI JOIN {numbered(theirs, ours)} USING (award_id, signal, evidence, nth)
    )"""


def _days_earlier(history: History, days: int) -> History:
    """A span that is longer than the history starts from nothing."""
    if not history.edition:
        return history
    first, last = (date.fromisoformat(history.releases[end].edition[:10]) for end in (0, -1))
    if days > (last - first).days:
        return replace(history, releases=(), gaps=(), is_cut=True)
    return history.through(day_after(history.edition, -days))

"""Which changes are news at one end of a span: those that the other end did not know of.

Between two checkpoints, a revision may have moved a change to another edition, or taken it back. So each side's
signals are matched against the other's.
"""

from typing import NamedTuple

from projections.engine.engine import Engine
from projections.projectors.changes import changes, naming_columns
from projections.projectors.sightings import steps_of
from projections.projectors.signals import evidence, in_order
from projections.projectors.transactions import terminations
from projections.scanning.steps import Steps


class Side(NamedTuple):
    """One end of a span."""

    steps: Steps  # since the two ends parted
    changes: str  # SQL for the changes of those steps


def news(engine: Engine, side: Side, other: Side) -> str:
    """SQL for one side's changes, each with only the signals that the other side lacks."""
    signals = _unmatched(side.changes, other.changes)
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


def _unmatched(ours: str, theirs: str) -> str:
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

"""Which changes are news at one end of a span: those that the other end did not know of.

Between two checkpoints, a revision may have moved a change to another edition, or taken it back. So each side's
signals are matched against the other's.
"""

from typing import NamedTuple

from projections.engine import sql
from projections.engine.steps import Steps
from projections.projecting import Projecting
from projections.projectors.changes import SIGNALS, changes_among, role_columns, terminations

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


class Side(NamedTuple):
    """One end of a span."""

    projecting: Projecting
    steps: Steps  # since the two ends parted
    changes: str  # SQL for the changes of those steps


def news(side: Side, other: Side) -> str:
    """SQL for one side's changes, each with only the signals that the other side lacks."""
    signals = _unmatched(side.changes, other.changes)
    ended = _newly_terminated(side, other, signals)
    has_any_to_match = side.steps.run and other.steps.run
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
    return sql.create_table(side.steps.scan.connection, select)


def in_order(signals: str) -> str:
    """SQL for a list of signals in their usual order, each once. NULL gives an empty one."""
    return f"list_filter({list(SIGNALS)}, lambda name: list_contains({signals}, name))"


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


def _newly_terminated(side: Side, other: Side, signals: str) -> str | None:
    """A table of the changes that carry a termination which the other side had not stored, or had no award for."""
    scan = side.projecting.scan
    stored, known = terminations(scan), terminations(other.projecting.scan)
    if not stored:
        return None
    select = f"FROM {stored}"
    if known:
        added = f"SELECT award_id FROM {signals} WHERE signal = 'added'"
        select += f" EXCEPT FROM {known} WHERE award_id NOT IN ({added})"
    fresh = sql.create_table(scan.connection, select)
    award_ids = [award_id for (award_id,) in scan.connection.sql(f"SELECT DISTINCT award_id FROM {fresh}").fetchall()]
    if not award_ids:
        return None
    changes = changes_among(scan, side.projecting.steps_of(award_ids, **role_columns(scan.feed)), fresh)
    return sql.create_table(scan.connection, f"FROM {changes} WHERE terminated_on IS NOT NULL")


def _with_terminations(side: Side, ended: str) -> str:
    """A termination may belong to a change from before the span. That change is added, but its money moved then."""
    unmoved = ", ".join(f"{measure}_change * 0 AS {measure}_change" for measure in side.steps.feed.measures)
    earlier = f"SELECT * REPLACE ({unmoved}) FROM {ended} ANTI JOIN {side.changes} USING (award_id, edition)"
    return f"""
        SELECT row.* REPLACE (ended.terminated_on AS terminated_on)
        FROM (FROM {side.changes} UNION ALL {earlier}) AS row LEFT JOIN {ended} AS ended USING (award_id, edition)
    """

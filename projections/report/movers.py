"""The awards that moved most over a whole period, each with what happened to it in a sentence.

They are ranked by their net change, so an award that left and came back the same is not among them.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from projections.engine.engine import Engine
from projections.report.change import Change, read_changes
from projections.report.wording import about, day
from projections.scanning import sql

MOVERS = 4
_MOST_TOLD = 3  # changes in one sentence


class Mover(NamedTuple):
    net: Decimal
    story: str
    last: Change


class _Award(NamedTuple):
    award_id: str
    added_in: str | None  # None if it was first observed before the period
    net: Decimal


def largest_movers(engine: Engine, rows: str) -> tuple[list[Mover], list[Mover]]:
    """The increases and the decreases."""
    ranked = _ranked(engine, rows)
    if not ranked:
        return [], []
    ids = ", ".join(sql.literal(each.award_id) for each in ranked)
    # First observations are read from the segments, and naming their editions skips all the other segments.
    editions = ", ".join(sql.literal(each.added_in) for each in ranked)
    theirs = f"(FROM {rows} WHERE award_id IN ({ids}) AND (previous_edition IS NOT NULL OR edition IN ({editions})))"
    changes = [change for change in read_changes(engine, theirs, "edition") if change.obligated_change]
    year = str(engine.history.edition)[:4]
    movers = []
    for award in ranked:
        own = [change for change in changes if change.award_id == award.award_id]
        movers.append(Mover(award.net, _story(own, year), own[-1]))
    return [each for each in movers if each.net > 0], [each for each in movers if each.net < 0]


def _ranked(engine: Engine, rows: str) -> list[_Award]:
    """The few largest net changes of each sign, largest first.

    A long period adds millions of awards. They are joined to the far fewer later changes, and neither grouped nor
    sorted, so that they need no memory.
    """
    select = f"""
        WITH later AS (
            SELECT award_id, sum(obligated_change) AS moved FROM {rows} WHERE previous_edition IS NOT NULL GROUP BY ALL
        ),
        nets AS (
            SELECT award_id, edition, coalesce(obligated_change, 0) + coalesce(later.moved, 0) AS net
            FROM (FROM {rows} WHERE previous_edition IS NULL) FULL JOIN later USING (award_id)
        )
        SELECT unnest(min_by({{award_id: award_id, edition: edition, net: net}}, (-abs(net), award_id), {MOVERS}),
                      recursive := true)
        FROM nets WHERE net <> 0 GROUP BY sign(net)
    """
    awards = [_Award(*row) for row in engine.execute(select).fetchall()]
    return sorted(awards, key=lambda award: (award.net.copy_abs().copy_negate(), award.award_id))


def _story(changes: Sequence[Change], year: str) -> str:
    """A date has its year unless that is the report's own."""
    told = [
        f"{_what(change)} on {day(change.edition, with_year=not change.edition.startswith(year))}" for change in changes
    ]
    sentence = ", then ".join(told) if len(told) <= _MOST_TOLD else f"{told[-1]}, the last of {len(told)} moves"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _what(change: Change) -> str:
    if "left" in change.signals:
        return "left the list"
    if change.obligated is None:
        return "its amount was removed"
    balance = about(change.obligated)
    if "added" in change.signals:
        return f"new at {balance}"
    if "returned" in change.signals:
        return f"came back at {balance}"
    if change.obligated_before is None:
        return f"its amount was given as {balance}"
    verb = "raised" if change.obligated > change.obligated_before else "cut"
    before = about(change.obligated_before)
    if before == balance:  # once rounded
        return f"{verb} by {about(abs(change.obligated - change.obligated_before))} to {balance}"
    return f"{verb} from {before} to {balance}"

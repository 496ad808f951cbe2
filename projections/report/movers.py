"""The awards that moved most over a whole period, each with what happened to it in a sentence.

They are ranked by their net change, so an award that left and came back the same is not among them.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from projections.base import BaseViews
from projections.engine import sql
from projections.report.change import Change, read_changes
from projections.report.wording import about, day

MOVERS = 4
_MOST_TOLD = 3  # changes in one sentence


class Mover(NamedTuple):
    net: Decimal
    story: str
    last: Change


def largest_movers(views: BaseViews, rows: str) -> tuple[list[Mover], list[Mover]]:
    """The increases and the decreases."""
    moving = f"(FROM {rows} WHERE obligated_change <> 0)"
    year = str(views.history.edition)[:4]
    # The few least of each sign are kept as the awards go by, so that millions of them are never sorted.
    select = f"""
        SELECT unnest(min({{rank: -abs(net), award_id: award_id, net: net}}, {MOVERS}), recursive := true)
        FROM (SELECT award_id, sum(obligated_change) AS net FROM {moving} GROUP BY award_id HAVING net <> 0)
        GROUP BY sign(net)
    """
    nets = {award_id: net for _, award_id, net in sorted(views.connection.sql(select).fetchall())}
    if not nets:
        return [], []
    theirs = f"(FROM {moving} WHERE award_id IN ({', '.join(map(sql.literal, nets))}))"
    changes = read_changes(views, theirs, "edition")
    by_award = {award_id: [each for each in changes if each.award_id == award_id] for award_id in nets}
    movers = [Mover(nets[award_id], _story(own, year), own[-1]) for award_id, own in by_award.items()]
    return [each for each in movers if each.net > 0], [each for each in movers if each.net < 0]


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
    if change.balance is None:
        return "its amount was removed"
    balance = about(change.balance)
    if "added" in change.signals:
        return f"new at {balance}"
    if "returned" in change.signals:
        return f"came back at {balance}"
    if change.before is None:
        return f"its amount was given as {balance}"
    verb, before = "raised" if change.balance > change.before else "cut", about(change.before)
    if before == balance:  # once rounded
        return f"{verb} by {about(abs(change.balance - change.before))} to {balance}"
    return f"{verb} from {before} to {balance}"

"""The awards that moved most from a period's start to its end, each with what happened to it in a sentence.

Each outcome is ranked on its own, so a cut is not set off against the award's first sighting or its return.
"""

from decimal import Decimal
from typing import NamedTuple

from projections.engine.engine import Engine
from projections.report.change import Change, read_changes
from projections.report.wording import SIGNAL_WORDS, about, day
from projections.scanning import sql

MOVERS = 5
_MOST_IN_A_SENTENCE = 3  # changes


class Mover(NamedTuple):
    outcome: str
    net: Decimal
    sentence: str
    last: Change


def largest_movers(engine: Engine, rows: str, *, with_arrivals: bool) -> tuple[list[Mover], list[Mover]]:
    """The increases and the decreases. Only `with_arrivals` do awards count by coming or going."""
    ranked = engine.execute(_ranked(rows, with_arrivals)).fetchall()
    if not ranked:
        return [], []
    ids, _, editions, _ = (", ".join(map(sql.literal, column)) for column in zip(*ranked, strict=True))
    # First observations are read from the segments, and naming their editions skips all the other segments.
    theirs = f"(FROM {rows} WHERE award_id IN ({ids}) AND (previous_edition IS NOT NULL OR edition IN ({editions})))"
    changes = read_changes(engine, theirs, "edition")
    year = str(engine.history.edition)[:4]
    movers = []
    for award_id, outcome, _, net in ranked:
        parts = [(each, part) for each in changes if each.award_id == award_id for part in each.parts]
        own = [(change, part.kind) for change, part in parts if part.outcome == outcome]
        movers.append(Mover(outcome, Decimal(net), _sentence(own, year), own[-1][0]))
    return [each for each in movers if each.net > 0], [each for each in movers if each.net < 0]


def _ranked(rows: str, with_arrivals: bool) -> str:
    """SQL for the few largest of each sign. The millions that may be new are neither grouped nor sorted."""
    outcomes = ("raised", "cut", "added", "left", "returned") if with_arrivals else ("raised", "cut")
    nets = f"""
        SELECT award_id, outcome, NULL::VARCHAR AS edition, sum(amount) AS net FROM (
            SELECT award_id, unnest([_move_outcome, _rest_outcome]) AS outcome, unnest([_move, _rest]) AS amount
            FROM {rows} WHERE previous_edition IS NOT NULL
        ) WHERE outcome IN {outcomes} GROUP BY ALL
    """
    if with_arrivals:
        firsts = f"{rows} WHERE previous_edition IS NULL AND _rest_outcome = 'added'"
        nets += f"UNION ALL SELECT award_id, 'added', edition, _rest FROM {firsts}"
    return f"""
        SELECT award_id, outcome, edition, net::VARCHAR FROM (
            SELECT unnest(min_by(nets, (-abs(net), award_id, outcome), {MOVERS}), recursive := true)
            FROM ({nets}) AS nets WHERE net <> 0 GROUP BY sign(net)
        ) ORDER BY abs(net) DESC, award_id, outcome
    """


def _sentence(parts: list[tuple[Change, str]], year: str) -> str:
    """A date has its year unless that is the report's own."""
    phrases = [f"{_phrase(one, kind)} on {day(one.edition, with_year=one.edition[:4] != year)}" for one, kind in parts]
    sentence = (
        ", then ".join(phrases)
        if len(phrases) <= _MOST_IN_A_SENTENCE
        else f"{phrases[-1]}, the last of {len(phrases)} moves"
    )
    return f"{sentence[0].upper()}{sentence[1:]}."


def _phrase(change: Change, kind: str) -> str:
    before, after = change.obligated_before, change.obligated
    if kind not in ("raised", "cut") or before is None or after is None:
        return SIGNAL_WORDS[kind].lower()
    if about(before) == about(after):  # once rounded
        return f"{kind} by {about(abs(after - before))} to {about(after)}"
    return f"{kind} from {about(before)} to {about(after)}"

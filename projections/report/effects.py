"""A change's effect on the total, in parts that each have one kind and count towards one outcome.

An award that comes back lower has two parts: what came back, and the cut. An outcome is what became of the award from
the period's start to its end, so a part that a later change reversed is `undone`. Every figure adds up these parts.
"""

from dataclasses import replace

from projections.engine.engine import Engine
from projections.filters import Filters
from projections.scanning import sql
from projections.spans.by_award import LISTING_SIGNALS
from projections.spans.span import Span

OUTCOMES = ("raised", "cut", "added", "left", "returned", "passed", "unmatched", "blanked")


def with_parts(span: Span, changes: str, filters: Filters) -> str:
    """SQL for those of some changes that fit the filters, each part with its kind and outcome, and their `_effect`."""
    engine = span.engine
    whose = replace(filters, signals=(), min=None).condition()
    if whose != "true":
        changes = engine.create_table(f"FROM {changes} WHERE {whose}")  # matching names is slow, so it is done once
    # An outcome takes all of an award's changes, or one that left and came back would pass for gone.
    awards = _ends_of_awards(engine, _split(span, changes, Filters()))
    which = Filters(signals=filters.signals, min=filters.min)
    # A revision may leave a departure without its return, and what remains is then no blank amount.
    is_blank = "_residue <> 0" + (" AND _rest_kind = 'blanked'" if span.is_revised else "")
    # An award that ends off the list counts only as that, unless it is its rises or cuts that are asked for.
    is_gone = "false" if filters.signals else "_went IS NOT NULL"
    # Of an award that came and went, the coming or the going alone would pass for a change in the total.
    wanted = set(filters.signals or ["any"])
    passed = "passed" if "any" in wanted or wanted >= {"added", "left", "returned"} else "undone"
    return f"""(
        SELECT *, coalesce(_move + _rest, _move, _rest, obligated_change * 0) AS _effect,
               CASE WHEN _came < _went AND _went_as = 'left' THEN '{passed}' ELSE _went_as END AS _gone,
               CASE WHEN _move IS NULL THEN NULL WHEN {is_gone} THEN _gone
                    WHEN _all_moves > 0 THEN 'raised' WHEN _all_moves < 0 THEN 'cut' ELSE 'undone' END AS _move_outcome,
               CASE WHEN _rest_kind IS NULL THEN NULL
                    WHEN edition IN (_came, _went) OR previous_edition IS NULL THEN coalesce(_gone, _rest_kind)
                    WHEN {is_blank} THEN if({is_gone}, _gone, 'blanked') ELSE 'undone' END AS _rest_outcome
        FROM {_split(span, changes, which)} LEFT JOIN {awards} ON _award = award_id
    )"""


def _split(span: Span, changes: str, filters: Filters) -> str:
    """`_move` is the rise or cut from the last amount known, and `_rest` is what else the change did to the total."""

    def first_of(*kinds: str) -> str:
        return " ".join(f"WHEN '{kind}' IN signals THEN '{kind}'" for kind in kinds)

    def unless_other_is_wanted(kind: str, other: str) -> str:
        wanted = sql.texts(filters.signals)
        is_other = f"list_contains({wanted}, {other}) AND NOT list_contains({wanted}, {kind})"
        return f"CASE WHEN {is_other} THEN NULL ELSE {kind} END" if filters.signals else kind

    # Across a revision, a row lacks the signals that the start knew of, so its money may have any cause.
    is_filled = "false" if span.is_revised else "obligated = obligated_change"
    kept = f"SELECT * REPLACE ({filters.kept_signals()} AS signals) FROM {changes} WHERE {filters.condition()}"
    move = f"CASE {first_of('raised', 'cut')} END"
    rest = f"""
        CASE {first_of(*LISTING_SIGNALS)} WHEN coalesce(_other, 0) = 0 THEN NULL {first_of("blanked")}
             WHEN {is_filled} THEN 'filled' END
    """
    return f"""(
        SELECT *, obligated_change - coalesce(obligated - obligated_before, 0) AS _other,
               {unless_other_is_wanted(move, rest)} AS _move_kind, {unless_other_is_wanted(rest, move)} AS _rest_kind,
               CASE WHEN _move_kind IS NOT NULL THEN obligated - obligated_before END AS _move,
               CASE WHEN _rest_kind IS NOT NULL THEN _other END AS _rest
        FROM ({kept})
    )"""


def _ends_of_awards(engine: Engine, rows: str) -> str:
    """A table of when each award `_came`, if it began off the list, and when it `_went`, if it ended so.

    A long period adds millions of awards. Only those that changed again are here, so that the rest need no memory.
    """
    changes = f"FROM {rows} WHERE previous_edition IS NOT NULL"
    if engine.history.feed.is_snapshot:
        leavers = f"SELECT award_id FROM ({changes}) WHERE _label = 'left'"
        changes += f" UNION ALL FROM {rows} WHERE previous_edition IS NULL AND award_id IN ({leavers})"
    event = "{edition: edition, is_out: _label = 'left', kind: _rest_kind, amount: coalesce(_rest, 0)}"
    events = f"({event}) FILTER (_rest_kind IN {LISTING_SIGNALS})"
    return engine.create_table(f"""
        SELECT award_id AS _award, moves AS _all_moves,
               CASE WHEN NOT opening.is_out THEN opening.edition END AS _came,
               CASE WHEN closing.is_out THEN closing.edition END AS _went,
               if(closing.is_out, closing.kind, NULL) AS _went_as,
               rests - if(_came IS NULL, 0, opening.amount) - if(_went IS NULL, 0, closing.amount) AS _residue
        FROM (
            SELECT award_id, sum(_move) AS moves, sum(_rest) AS rests, min{events} AS opening, max{events} AS closing
            FROM ({changes}) GROUP BY award_id
        )
    """)

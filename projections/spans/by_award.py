"""A span's changes, gathered into one row for each award."""

from projections.filters import Filters
from projections.projectors.signals import SIGNALS, in_order
from projections.spans.span import Span

DESCRIBING = ("piid", "supplier_id", "supplier_name", "agency", "url")

LISTING_SIGNALS = ["added", "left", "returned", "unmatched"]  # by which an award comes or goes
_MOVED = "list_has_any(changed.signals, ['raised', 'cut'])"


def signals_by_award(span: Span, filters: Filters, unexplained: str) -> str:
    """An award `_fits` the filters if any one of its changes does.

    `_compared` is the balance from before the span that its first rise or cut was compared with.
    """

    def last(name: str, earlier: str) -> str:
        """A column in the award's last change. If all its changes were taken back, `earlier` in the first."""
        at_end = f"arg_max_null({name}, edition) FILTER (is_current)"
        return f"CASE WHEN bool_or(is_current) THEN {at_end} ELSE arg_min_null({earlier}, edition) END AS {name}"

    def signals(condition: str) -> str:
        return in_order(f"flatten(list(signals) FILTER ({condition}))")

    values = [last(name, name) for name in ("piid", "url")]
    values += [last(name, f"coalesce({name}_before, {name})") for name in ("supplier_id", "supplier_name", "agency")]
    rows = f"({_both_sides(span)} UNION ALL BY NAME SELECT *, true AS is_current FROM {unexplained})"
    # Most awards of a long span were only added, and their one row needs no gathering.
    eventful = span.engine.create_table(
        f"SELECT DISTINCT award_id FROM {rows} WHERE NOT is_current OR signals <> ['added']"
    )
    judged = f"SELECT * REPLACE ({filters.kept_signals()} AS signals), {filters.condition()} AS _fits FROM {rows}"
    return f"""
        SELECT award_id, {", ".join(DESCRIBING)}, obligated, signals, _fits
        FROM ({judged} ANTI JOIN {eventful} USING (award_id))
        UNION ALL BY NAME
        SELECT award_id, {", ".join(values)}, arg_max_null(obligated, (is_current, edition)) AS obligated,
               {signals("is_current")} AS signals, {signals("NOT is_current")} AS retracted, {_absence()},
               CASE WHEN NOT bool_or(is_current AND 'added' IN changed.signals)
                    THEN arg_min(obligated_before, edition) FILTER (is_current AND {_MOVED}) END AS _compared,
               bool_or(_fits) AS _fits
        FROM ({judged} SEMI JOIN {eventful} USING (award_id)) AS changed
        GROUP BY award_id
    """


def settled_moves(span: Span) -> str:
    """What the changes that lasted did to each award, in the columns of a net diff.

    They may lie before the span's start, so its two ends do not show them. Those that were taken back are undone first,
    the newest first, and then the current ones follow. A balance is `shown` as it was compared, but while it is
    blank or off the list it is `counted` as nothing.
    """
    rows = f"""
        SELECT *, if(is_current, 1, -1) AS _sign, _sign * (_release + 1) AS _order,
               CASE WHEN list_has_any(signals, {LISTING_SIGNALS})
                    THEN if(_label = 'left', -1, 1) ELSE 0 END AS _listing,
               -- In any other row the balance did not settle, and may be one that never will.
               obligated_change <> 0 OR {_MOVED} OR _listing <> 0 AS _has_balance,
               CASE WHEN 'added' NOT IN signals THEN if(_has_balance, obligated_before, obligated) END AS _was,
               {{shown: obligated, counted: obligated}} AS _end,
               {{shown: _was, counted: coalesce(obligated, 0) - obligated_change}} AS _start
        FROM ({_both_sides(span)}) AS changed
    """
    others = [name for name in SIGNALS if name not in (*LISTING_SIGNALS, "raised", "cut", "terminated")]
    awards = f"""
        SELECT award_id, sum(_sign * _listing) AS _listing, bool_or(list_has_any(signals, {others})) AS _is_altered,
               arg_min_null(previous_edition, edition) AS edition_before, max(edition) AS edition_after,
               arg_min(if(is_current, _start, _end), (_has_balance IS NOT true, _order)) AS _before,
               arg_max(if(is_current, _end, _start), (_has_balance IS true, _order)) AS _after,
               {_absence()}
        FROM ({rows}) AS changed GROUP BY award_id HAVING bool_or(len(signals) > 0)
    """
    net = "coalesce(_after.counted - _before.counted, _after.counted, -_before.counted)"
    return f"""(
        SELECT award_id,
               CASE WHEN _listing > 0 THEN 'added' WHEN _listing < 0 THEN 'dropped'
                    WHEN _is_altered OR _net <> 0 THEN 'altered' ELSE 'unchanged' END AS change,
               edition_before, edition_after,
               CASE WHEN _listing <= 0 THEN _before.shown END AS obligated_before,
               CASE WHEN _listing >= 0 THEN _after.shown END AS obligated_after, _net AS obligated_net_change
               {", left_in, returned_in" if span.after.feed.is_snapshot else ""}
        FROM (SELECT *, {net} AS _net FROM ({awards}))
    )"""


def settled_fields(span: Span) -> str:
    """The fields that changed in the same editions as the changes that lasted."""
    return f"""(
        SELECT award_id, field, field_group,
               arg_min_null("before", edition) AS "before", arg_max_null("after", edition) AS "after"
        FROM {span.after.added_to("field_changes", span.began)}
        SEMI JOIN (FROM {span.changes} WHERE len(signals) > 0) USING (award_id, edition) GROUP BY ALL
    )"""


def _both_sides(span: Span) -> str:
    return f"""
        SELECT *, true AS is_current FROM {span.changes}
        UNION ALL BY NAME
        SELECT *, false AS is_current FROM {span.retracted}
    """


def _absence() -> str:
    return ", ".join(
        f"max(edition) FILTER (is_current AND '{signal}' IN changed.signals) AS {signal}_in"
        for signal in ("left", "returned")
    )

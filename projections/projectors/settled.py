"""The changes that lasted: each value is compared with the last one that stood for some further editions.

Being listed, a balance, a date and a supplier each settle on their own. A change keeps the `edition` in which it
happened, but belongs to the steps that hold the edition which settles it.
"""

from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.roles import DATE_ROLES
from projections.engine.engine import Engine
from projections.projectors.changes import COMPARED, changes
from projections.projectors.signals import signals_of, supplier
from projections.scanning import sql
from projections.scanning.scan import release_of
from projections.scanning.steps import Steps

_WINDOWS = """
    WINDOW award AS (PARTITION BY award_id ORDER BY _release),
           earlier AS (award ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
           later AS (award ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
"""


def settled_by(releases: range, editions: int) -> range:
    """The releases whose changes these ones settle. The first is where everything starts, so it settles itself."""
    start, stop = (max(number - editions, min(number, 1)) for number in (releases.start, releases.stop))
    return range(start, stop)


def settled_changes(engine: Engine, steps: Steps, editions: int) -> str:
    """A table like `changes`, of those that settle in some steps by having stood for so many further editions."""
    feed, stop = steps.feed, steps.releases.stop
    began = Steps(steps.scan, settled_by(steps.releases, editions))
    candidates = changes(engine, began)
    rows = _with_settling(feed, _whole_histories(began, candidates), editions, stop)
    effects = (
        f"""CASE WHEN label = 'left' THEN -{name}_before WHEN label = 'new' OR is_return THEN {sql.name(name)}
                 ELSE coalesce({sql.name(name)}, 0) - coalesce(_{name}_counted, 0) END AS {name}_change"""
        for name in feed.measures
    )
    return engine.create_table(f"""
        SELECT {sql.names(engine.sql(f"FROM {candidates}").columns)}
        FROM (SELECT * REPLACE ({signals_of(feed)} AS signals, {", ".join(effects)}) FROM ({_compared(feed, rows)}))
        WHERE len(signals) > 0 AND _release >= {began.releases.start}
    """)


def _values(feed: Feed) -> list[str]:
    """Those that settle, besides being listed."""
    roles = feed.columns.filled()
    dates = [role for role in DATE_ROLES if casefold(roles.get(role, "")) not in feed.bookkeeping_columns]
    return [*feed.measures, *dates, "supplier_id"]


def _whole_histories(began: Steps, candidates: str) -> str:
    """Every change of the awards that have a candidate, and their first observations.

    One from before the candidates is not read: the award's first change says what it held.
    """
    kept = began.scan.table(COMPARED.name, began.scan.releases)
    first_values = (f"{name}_before AS {sql.name(name)}" for name in (*_values(began.feed), "supplier_name"))
    return f"""
        WITH later AS MATERIALIZED (FROM {kept} SEMI JOIN {candidates} USING (award_id))
        FROM later
        UNION ALL BY NAME
        FROM {candidates} WHERE _label = 'new'
        UNION ALL BY NAME
        SELECT award_id, {release_of("_first")} AS _release, 'new' AS _label, {", ".join(first_values)}
        FROM (FROM later QUALIFY _release = min(_release) OVER (PARTITION BY award_id))
        WHERE {release_of("_first")} < {began.releases.start}
    """


def _with_settling(feed: Feed, rows: str, editions: int, stop: int) -> str:
    """Says of each value whether it `_settles`: it starts in this row, and stands for long enough before `stop`."""
    watched = {"listed": ("true", "false")} | {name: (sql.name(name), f"{name}_before") for name in _values(feed)}
    watched["supplier_id"] = supplier(feed), supplier(feed, "_before")
    starts, settles = [], []
    for name, (if_listed, if_left) in watched.items():  # an award that is absent keeps its values
        value = f"CASE WHEN _label = 'left' THEN {if_left} ELSE {if_listed} END"
        starts.append(f"_label = 'new' OR {value} IS DISTINCT FROM lag({value}) OVER award AS _{name}_starts")
        ends = f"coalesce(min(CASE WHEN _{name}_starts THEN _release END) OVER later, {stop})"
        # The values with which an award is told as added count as settled, or a cut on its second day would be lost.
        is_told = "_release = 0" if name == "listed" else "_label = 'new' AND _listed_settles"
        settles.append(f"(_{name}_starts AND _release + {editions} < {ends}) OR ({is_told}) AS _{name}_settles")
    return f"SELECT *, {', '.join(settles)} FROM (SELECT *, {', '.join(starts)} FROM ({rows}) {_WINDOWS}) {_WINDOWS}"


def _compared(feed: Feed, rows: str) -> str:
    """As step rows. A value that settles has the settled one `_before` it, and any other has itself."""

    def last_settled(value: str, name: str) -> str:
        return f"last_value(CASE WHEN _{name}_settles THEN {value} END IGNORE NULLS) OVER earlier"

    before, counted = [], []
    for column, name in {**{name: name for name in _values(feed)}, "supplier_name": "supplier_id"}.items():
        now = sql.name(column)
        last = f"({last_settled(f'[{now}]', name)})[1]"  # in a list, so that a blank one is not passed over
        before.append(f"""
            CASE WHEN _label = 'left' THEN {column}_before WHEN NOT _{name}_settles THEN {now}
                 WHEN {now} IS NULL THEN {last} ELSE {last_settled(now, name)} END AS {column}_before
        """)
        if column in feed.measures:
            counted.append(f"CASE WHEN _{name}_settles THEN {last} ELSE {now} END AS _{name}_counted")
    was_listed = last_settled("_label <> 'left'", "listed")
    was_ever_listed = last_settled("nullif(_label <> 'left', false)", "listed")
    return f"""
        SELECT * REPLACE ({", ".join(before)}), {", ".join(counted)}, 'unmatched' IN signals AS is_unmatched,
               CASE WHEN _label = 'left' AND _listed_settles AND {was_listed} THEN 'left'
                    WHEN _label = 'left' THEN 'absent'
                    WHEN _listed_settles AND {was_ever_listed} IS NULL THEN 'new'
                    ELSE 'updated' END AS label,
               coalesce(_label <> 'left' AND _listed_settles AND {was_ever_listed} AND NOT {was_listed}, false)
                   AS is_return
        FROM ({rows}) {_WINDOWS}
    """

"""The supplier views. Only `suppliers` has measures, and it counts each award once."""

from projections.projector import Projector
from projections.scanning import sql
from projections.scanning.refs import LAST_SEEN
from projections.scanning.scan import release_of
from projections.scanning.steps import Steps

_NAMING_COLUMNS = ("supplier_id", "supplier_id_scheme", "supplier_name")
_NAMING = ", ".join(_NAMING_COLUMNS)
_FURTHER_ROLES = ("supplier_uei", "supplier_cage", "supplier_parent_name", "supplier_parent_uei")
_IDENTITY = ", ".join([_NAMING, *_FURTHER_ROLES])

# A name is from the newest edition that has one; within an edition, from the last award in key order.
_RANK = f"{{number: {release_of('_position')}, award_id: award_id, place: _position}}"


def _suppliers_step(steps: Steps) -> str:
    """Balances by supplier and name, so that a name goes when the last award that bears it does."""
    sums = (
        f"sum(sign * {sql.name(each)}) AS {sql.name(each)}, "
        f"sum(sign) FILTER ({sql.name(each)} IS NOT NULL) AS {each}_parsed, "
        f"sum(sign) FILTER ({each}_unparsed IS NOT NULL) AS {each}_unparsed"
        for each in steps.feed.measures
    )
    return f"""
        SELECT {_NAMING}, max({_RANK}) FILTER (sign = 1) AS newest, sum(sign) AS awards, {", ".join(sums)}
        FROM {steps.signed()} GROUP BY ALL
    """


def _suppliers_merge(steps: Steps, rows: str) -> str:
    """A row that went can be subtracted from a sum, but not from a maximum.

    So a supplier whose `newest` row has been followed is `outdated`, and its newest rows must be `found` again.
    """
    sums = (
        f"coalesce(sum({sql.name(each)}), 0) AS {sql.name(each)}, "
        f"coalesce(sum({each}_parsed), 0)::BIGINT AS {each}_parsed, "
        f"coalesce(sum({each}_unparsed), 0)::BIGINT AS {each}_unparsed"
        for each in steps.feed.measures
    )
    last_seen = steps.scan.table(LAST_SEEN, range(steps.releases.stop))
    same_naming = " AND ".join(f"summed.{name} IS NOT DISTINCT FROM found.{name}" for name in _NAMING_COLUMNS)
    return f"""
        WITH summed AS MATERIALIZED (
            SELECT {_NAMING}, max(newest) AS newest, sum(awards)::BIGINT AS awards, {", ".join(sums)}
            FROM {rows} GROUP BY ALL HAVING sum(awards) > 0
        ),
        outdated AS MATERIALIZED (
            SELECT supplier_id FROM summed SEMI JOIN {steps.links} AS link ON link._previous = summed.newest.place
            WHERE supplier_id IS NOT NULL
        ),
        found AS (
            SELECT {_NAMING}, max({_RANK}) AS newest
            FROM (FROM {last_seen} SEMI JOIN outdated USING (supplier_id)) AS seen
            ANTI JOIN {steps.links_so_far} AS link ON link._previous = seen._position GROUP BY ALL
        )
        SELECT summed.* REPLACE (
            CASE WHEN summed.supplier_id IS NOT NULL THEN coalesce(found.newest, summed.newest) END AS newest
        )
        FROM summed LEFT JOIN found ON {same_naming}
    """


def _suppliers(steps: Steps, rows: str) -> str:
    totals = (
        f"CASE WHEN sum({each}_parsed) > 0 THEN sum(named.{sql.name(each)}) END AS {sql.name(each)}, "
        f"sum(named.{each}_parsed + {each}_unparsed)::BIGINT AS {each}_nonblank, "
        f"sum(named.{each}_parsed)::BIGINT AS {each}_parsed"
        for each in steps.feed.measures
    )
    return f"""
        SELECT supplier_id, arg_max(supplier_id_scheme, newest) AS supplier_id_scheme,
               arg_max(supplier_name, newest) AS supplier_name, sum(awards)::BIGINT AS awards, {", ".join(totals)}
        FROM {rows} AS named GROUP BY supplier_id ORDER BY supplier_id
    """


def _history_step(steps: Steps) -> str:
    seen = steps.seen(**{role: steps.scan.column_of(role) for role in _FURTHER_ROLES})
    return f"""
        SELECT {_IDENTITY}, edition AS first_edition, edition AS last_edition FROM {seen} WHERE supplier_id IS NOT NULL
    """


def _history_merge(_: Steps, rows: str) -> str:
    return f"""
        SELECT {_IDENTITY}, min(first_edition) AS first_edition, max(last_edition) AS last_edition
        FROM {rows} GROUP BY ALL
    """


def _history(_: Steps, rows: str) -> str:
    return f"""
        SELECT {_IDENTITY}, first_edition, left(first_edition, 10)::DATE AS first_edition_date,
               last_edition, left(last_edition, 10)::DATE AS last_edition_date
        FROM {rows} ORDER BY supplier_id, first_edition
    """


def _award_suppliers(steps: Steps, _: str) -> str:
    return f"""
        SELECT edition, left(edition, 10)::DATE AS edition_date, award_id, {_NAMING}
        FROM {steps.seen()} WHERE supplier_id IS NOT NULL
    """


SUPPLIERS = Projector("suppliers", 1, step=_suppliers_step, merge=_suppliers_merge, present=_suppliers)
SUPPLIER_HISTORY = Projector("supplier_history", 1, step=_history_step, merge=_history_merge, present=_history)
AWARD_SUPPLIERS = Projector("award_suppliers", 1, present=_award_suppliers, only_grows=True)

"""The supplier views. Only `suppliers` has measures, and it counts each award once."""

from projections.engine import sql
from projections.engine.fragments import coverage, latest
from projections.engine.scan import Scan
from projections.projector import Projector

_IDENTITY = ("supplier_name", "supplier_uei", "supplier_cage", "supplier_parent_name", "supplier_parent_uei")


def _scheme(scan: Scan) -> str:
    chosen = "".join(
        f"WHEN {scan.column(each.column)} IS NOT NULL THEN {sql.literal(each.scheme)} "
        for each in scan.feed.supplier_ids
    )
    return f"CASE WHEN supplier_id IS NULL THEN NULL {chosen} ELSE {scan.role('supplier_id_scheme')} END"


def _suppliers(scan: Scan) -> str:
    """The name is from the newest edition that has one; within an edition, from the last award in key order."""

    def newest(value: str) -> str:
        return f"arg_max({value}, (_release, award_id)) FILTER (supplier_id IS NOT NULL)"

    return f"""
        SELECT supplier_id, {newest(_scheme(scan))} AS supplier_id_scheme,
               {newest(scan.role("supplier_name"))} AS supplier_name, count(*) AS awards, {coverage(scan)}
        FROM ({latest(scan)}) GROUP BY supplier_id ORDER BY supplier_id
    """


def _supplier_history(scan: Scan) -> str:
    identity = ", ".join(f"{scan.role(role)} AS {role}" for role in _IDENTITY)
    return f"""
        SELECT * EXCLUDE (edition),
               min(edition) AS first_edition, left(min(edition), 10)::DATE AS first_edition_date,
               max(edition) AS last_edition, left(max(edition), 10)::DATE AS last_edition_date
        FROM (
            SELECT supplier_id, {_scheme(scan)} AS supplier_id_scheme, {identity}, edition
            FROM {scan.observations} WHERE supplier_id IS NOT NULL
        )
        GROUP BY ALL ORDER BY supplier_id, first_edition
    """


def _award_suppliers(scan: Scan, _: str) -> str:
    return f"""
        SELECT edition, edition_date, award_id, supplier_id, {_scheme(scan)} AS supplier_id_scheme,
               {scan.role("supplier_name")} AS supplier_name
        FROM {scan.observations} WHERE supplier_id IS NOT NULL
    """


SUPPLIERS = Projector("suppliers", 1, _suppliers)
SUPPLIER_HISTORY = Projector("supplier_history", 1, _supplier_history)
AWARD_SUPPLIERS = Projector("award_suppliers", 1, present=_award_suppliers)

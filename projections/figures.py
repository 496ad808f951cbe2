"""The headline figures that reading each edition gives."""

from typing import Any

from msgspec import Struct

from projections.engine import sql
from projections.projecting import Projecting
from projections.summary import Total


class Figures(Struct, frozen=True):
    """Of the latest observed awards."""

    awards: int
    suppliers: int
    totals: dict[str, Total]


def figures_by_edition(projecting: Projecting) -> dict[str, Figures]:
    """In edition order."""
    scan = projecting.scan
    rows = sql.dictionaries(scan.connection.sql(f"FROM {projecting.view('running_totals')} ORDER BY edition"))

    def figures(row: dict[str, Any]) -> Figures:
        totals = {measure: Total.read(row, f"{measure}_latest") for measure in scan.feed.measures}
        return Figures(row["awards"], row["suppliers"], totals)

    return {row["edition"]: figures(row) for row in rows}


def totals_by_file(projecting: Projecting) -> dict[str, dict[str, Total]]:
    """Each measure over each edition's own rows. An edition with none may be absent."""
    scan = projecting.scan
    rows = sql.dictionaries(scan.connection.sql(f"FROM {projecting.kept('running_totals', scan.releases)}"))

    def total(row: dict[str, Any], measure: str) -> Total:
        parsed = row[f"{measure}_parsed"]
        return Total(row[measure], row["memberships"], parsed + row[f"{measure}_unparsed"], parsed)

    return {row["edition"]: {measure: total(row, measure) for measure in scan.feed.measures} for row in rows}

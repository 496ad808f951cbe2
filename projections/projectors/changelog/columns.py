"""The changelog's columns. Its files never change, so a column keeps its first name and type for good."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ledger.model.columns import casefold
from projections.scanning import sql
from projections.scanning.fields import content_fields
from projections.scanning.scan import Scan

_OWN = ("checkpoint", "sign")


class Column(NamedTuple):
    """What a column holds, whatever it is called."""

    kind: Literal["id", "measure", "source"]
    key: str  # our name for it, or the source's, folded

    @property
    def blank(self) -> str:
        return f"NULL::{sql.MONEY}" if self.kind == "measure" else sql.literal(None)


Names = Mapping[Column, str]


def content(scan: Scan) -> Names:
    """The columns of `latest_observed` that describe an award, with their names there."""
    found = {Column("id", name): name for name in ("award_id", "supplier_id")}
    found |= {Column("measure", name): name for name in scan.feed.measures}
    sources = {folded: scan.source_columns[folded] for folded in content_fields(scan)}
    return found | {Column("source", folded): name for folded, name in sources.items() if name not in scan.our_columns}


def widened(known: Names, scan: Scan) -> Names:
    """With the columns that a history adds. One whose name is taken gets its kind in front, until the name is free."""
    new = {column: name for column, name in content(scan).items() if column not in known}
    earlier = {*_OWN, *map(casefold, known.values())}
    taken = earlier | set(map(casefold, new.values()))
    for column, name in new.items():
        if casefold(name) in earlier:
            while casefold(name) in taken:
                name = f"{column.kind}_{name}"
            taken.add(casefold(name))
            new[column] = name
    return dict(known) | new


def values_in(scan: Scan, table: str) -> dict[Column, str]:
    """SQL for the content of a history's wide rows."""
    return {column: f"{table}.{sql.name(name)}" for column, name in content(scan).items()}


def select(names: Names, checkpoint: str, sign: int | str, values: Mapping[Column, str]) -> str:
    """The start of a query for the changelog's rows. A column that has no value at this checkpoint is NULL."""
    columns = (f"{values.get(column, column.blank)} AS {sql.name(name)}" for column, name in names.items())
    return f"SELECT {checkpoint}::BIGINT AS checkpoint, ({sign})::INTEGER AS sign, {', '.join(columns)}"

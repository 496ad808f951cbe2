"""The columns of the delivered table. Each type is spelt alike in both warehouses."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ledger.errors import WrongUsage
from ledger.model.columns import casefold
from projections.scanning.scan import Scan
from projections.scanning.sql import MONEY

TEXT, DATE = "VARCHAR", "DATE"
KEY = {"source": "VARCHAR NOT NULL", "award_id": "VARCHAR NOT NULL"}
_PROVENANCE = {
    "edition": TEXT,
    "edition_date": DATE,
    "first_edition": TEXT,
    "first_edition_date": DATE,
    "release_id": TEXT,
}
_LONGEST = 100
# What Snowflake or DuckDB reserves, or would take for something other than a column.
_RESERVED = """
    account all alter analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by
    case cast check collate collation column columns concurrently connect connection constraint create cross current
    current_date current_time current_timestamp current_user database default deferrable delete desc describe distinct
    do drop else end except exists false fetch following for foreign freeze from full generated glob grant group
    gscluster having ilike in increment initially inner insert intersect into is isnull issue join lambda lateral
    leading left like limit localtime localtimestamp map match_condition minus natural not notnull null of offset on
    only or order organization outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify
    references regexp returning revoke right rlike row rowid rows sample schema select semi set show similar some start
    struct summarize symmetric table tablesample then to trailing trigger true try_cast tuple union unique unpack
    unpivot update using values variadic verbose view when whenever where window with
"""
RESERVED = frozenset(_RESERVED.split())


@dataclass(frozen=True)
class Schema:
    """A table's columns and their types. It only ever grows, so that no reader's column changes its meaning."""

    measures: tuple[str, ...]
    source_columns: Mapping[str, str]  # each column's name in the source, by its name in the warehouse

    @property
    def measure_columns(self) -> dict[str, str]:
        """Each measure's column. As in the changelog, one whose name was taken first gets `measure_` in front."""
        columns: dict[str, str] = {}
        for measure in self.measures:
            name = measure
            while name in self.source_columns or name in columns.values():
                name = f"measure_{name}"
            columns[measure] = name
        return columns

    @property
    def from_view(self) -> dict[str, str]:
        """Our columns that are copied from `latest_observed`, apart from the key."""
        amounts = dict.fromkeys(self.measure_columns.values(), MONEY)
        return {"content_hash": TEXT, "supplier_id": TEXT} | amounts | _PROVENANCE

    @property
    def ours(self) -> dict[str, str]:
        return KEY | self.from_view | {"batch_id": "BIGINT NOT NULL"}

    @property
    def columns(self) -> dict[str, str]:
        return self.ours | dict.fromkeys(self.source_columns, TEXT)

    @property
    def compared(self) -> dict[str, str]:
        """The columns whose values the ledger alone decides."""
        return {name: kind for name, kind in self.columns.items() if name != "batch_id"}

    @property
    def staged(self) -> dict[str, str]:
        return self.columns | {"_retracted": "BOOLEAN NOT NULL"}

    def with_measures(self, measures: Iterable[str]) -> "Schema":
        return Schema(tuple(dict.fromkeys([*self.measures, *measures])), self.source_columns)

    def grown(self, scan: Scan) -> "Schema":
        """With the measures and source columns that a history adds."""
        wider = self.with_measures(scan.feed.measures)
        known = {casefold(name) for name in self.source_columns.values()}
        new = [name for folded, name in own_columns(scan).items() if folded not in known]
        named = safe_names(new, wider.ours, self.source_columns)
        return Schema(wider.measures, {**self.source_columns, **{safe: name for name, safe in named.items()}})


def nullable(kind: str) -> str:
    return kind.removesuffix(" NOT NULL")


def own_columns(scan: Scan) -> dict[str, str]:
    """The source's columns by folded name, less those that the views hold as ours, such as its `award_id`."""
    return {
        folded: name
        for folded, name in scan.source_names.items()
        if scan.source_columns[folded] not in scan.shared_columns
    }


def is_safe(name: str) -> bool:
    return bool(re.fullmatch("[a-z][a-z0-9_]*", name)) and len(name) <= _LONGEST and name not in RESERVED


def table_name(text: str) -> str:
    if not is_safe(text.lower()):
        raise WrongUsage(
            f"{text!r} cannot name the table. Use a letter, then letters, digits and underscores, "
            f"at most {_LONGEST} in all, and no word that SQL reserves."
        )
    return text.lower()


def safe_names(source_names: Sequence[str], ours: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """A free name that needs no quotes for each source column, in their order."""
    used = {*ours, *taken}
    given = {}
    # A column whose name is already safe keeps it, wherever it stands in the header.
    for source_name in sorted(source_names, key=lambda name: name.lower() != _plain(name)):
        stem = _plain(source_name)
        if stem in ours or not is_safe(stem):
            stem = f"source_{stem or 'column'}"
        name, number = stem, 1
        while name in used:
            number += 1
            name = f"{stem}_{number}"
        used.add(name)
        given[source_name] = name
    return {source_name: given[source_name] for source_name in source_names}


def _plain(name: str) -> str:
    """Small letters without accents, digits, and an underscore for anything else."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    return re.sub("[^a-z0-9]+", "_", letters.casefold()).strip("_")[:_LONGEST]

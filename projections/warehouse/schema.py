"""The columns of the delivered table. Each type is spelt alike in both warehouses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ledger.model.columns import casefold
from projections.scanning.scan import Scan
from projections.scanning.sql import MONEY
from projections.warehouse.names import safe_names

TEXT, DATE = "VARCHAR", "DATE"
KEY = {"source": "VARCHAR NOT NULL", "award_id": "VARCHAR NOT NULL"}
_PROVENANCE = {
    "edition": TEXT,
    "edition_date": DATE,
    "first_edition": TEXT,
    "first_edition_date": DATE,
    "release_id": TEXT,
}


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

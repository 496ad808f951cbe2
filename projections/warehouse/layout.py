"""The columns of the delivered table. Each type is spelt alike in both warehouses."""

from collections.abc import Mapping
from dataclasses import dataclass

from ledger.model.columns import fold
from ledger.model.feeds.feed import MEASURES
from projections.engine.scan import AWARD_COLUMNS, Scan
from projections.engine.sql import MONEY
from projections.warehouse.names import safe_names

TEXT, DATE = "VARCHAR", "DATE"
KEY = {"source": "VARCHAR NOT NULL", "award_id": "VARCHAR NOT NULL"}
FROM_VIEW = {
    "content_hash": TEXT,
    "supplier_id": TEXT,
    **dict.fromkeys(MEASURES, MONEY),
    "edition": TEXT,
    "edition_date": DATE,
    "first_edition": TEXT,
    "first_edition_date": DATE,
    "release_id": TEXT,
}
OURS = KEY | FROM_VIEW | {"batch_id": "BIGINT NOT NULL"}


@dataclass(frozen=True)
class Layout:
    """Only ever grows, so that no reader's column changes its meaning."""

    source_columns: Mapping[str, str]  # each column's name in the source, by its name in the warehouse

    @property
    def columns(self) -> dict[str, str]:
        return OURS | dict.fromkeys(self.source_columns, TEXT)

    @property
    def compared(self) -> dict[str, str]:
        """All that the ledger alone decides."""
        return {name: kind for name, kind in self.columns.items() if name != "batch_id"}

    @property
    def staged(self) -> dict[str, str]:
        return self.columns | {"_retracted": "BOOLEAN NOT NULL"}

    def grown(self, scan: Scan) -> "Layout":
        known = {*map(fold, self.source_columns.values())}
        new = [name for folded, name in own_columns(scan).items() if folded not in known]
        named = safe_names(new, OURS, self.source_columns)
        return Layout({**self.source_columns, **{safe: name for name, safe in named.items()}})


def nullable(kind: str) -> str:
    return kind.removesuffix(" NOT NULL")


def own_columns(scan: Scan) -> dict[str, str]:
    """The source's columns by folded name, less those that the views hold as ours, such as its `award_id`."""
    return {
        folded: name for folded, name in scan.source_names.items() if scan.source_columns[folded] not in AWARD_COLUMNS
    }

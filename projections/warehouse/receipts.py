"""What a delivery records in the warehouse, and what it returns."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

import duckdb
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict

from ledger.errors import counted
from projections.results.display import Tabular, columns_of, relation_of
from projections.summary import Point, Total

Status = Literal["applied", "replayed", "older"]


class Amounts(Struct, frozen=True):
    """One measure over the whole table. Blank and malformed amounts are both NULL there."""

    total: Decimal | None
    parsed: int
    blank: int
    malformed: int

    @classmethod
    def of(cls, total: Total) -> "Amounts":
        return cls(total.total, total.parsed, total.rows - total.nonblank, total.nonblank - total.parsed)


class Effect(Struct, frozen=True):
    """What a batch did to the table's rows."""

    inserted: int = 0
    updated: int = 0  # written again: `changed` plus `seen_again`
    retracted: int = 0
    changed: int = 0
    seen_again: int = 0  # in another edition, with the same content


class BatchReceipt(Struct, frozen=True, kw_only=True):
    """The record of one batch. It has no URL and no setting of the connection, so it cannot hold a credential."""

    format: Literal[1] = 1
    batch_id: int
    ledger: str  # the SHA-256 of the log's first entry
    point: Point
    source: str
    applied_at: datetime
    version: str  # of award-ledger
    sent: int
    effect: Effect
    awards: int
    amounts: dict[str, Amounts]
    accept_malformed: str | None
    repair: bool
    cleared: int  # rows that the repair removed, before it inserted what belongs in their place


class Delivered(Tabular, Struct, frozen=True):
    status: Status
    target: str
    table: str
    receipt: BatchReceipt  # of the table's last batch, which is this delivery's only if it was applied
    measure_columns: dict[str, str]  # each measure's column in the table

    def caption(self) -> str:
        receipt, point, effect = self.receipt, self.receipt.point, self.receipt.effect
        table, awards = f"{self.table} in {self.target}", counted(receipt.awards, "award")
        batch = (
            f"batch {receipt.batch_id} (edition {point.edition or 'none'}, checkpoint {point.checkpoint}, "
            f"history version {point.history_version})"
        )
        if self.status == "older":
            return f"{table} is already past this point, at {batch}. Nothing changed."
        if self.status == "replayed":
            return f"{table} already holds {batch}. Nothing changed.\nIt equals latest_observed: {awards}."
        cleared = f", after clearing {receipt.cleared:,} for the repair" if receipt.cleared else ""
        return (
            f"Delivered {batch} to {table}.\n"
            f"Sent {counted(receipt.sent, 'row')}: {effect.inserted:,} inserted, {effect.changed:,} changed, "
            f"{effect.seen_again:,} only seen again, {effect.retracted:,} retracted{cleared}.\n"
            f"The table holds {awards}, and its totals are the ledger's."
        )

    def relation(self) -> duckdb.DuckDBPyRelation:
        """A row for each measure of the whole table."""
        rows = ({"measure": measure} | asdict(each) for measure, each in self.receipt.amounts.items())
        return relation_of(rows, {"measure": pa.string()} | columns_of(Amounts))

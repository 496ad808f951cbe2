"""A delivery from start to end: decide, stage, merge, compare, record."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

import duckdb
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict

from ledger.errors import Refused, Unavailable, WrongUsage, counted, listed
from ledger.log.point import At
from ledger.model.amounts import MONEY
from ledger.model.columns import casefold
from ledger.model.editions import now
from ledger.storage.urls import Url
from projections.engine.engine import Engine
from projections.results.display import Tabular, relation_of
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.selecting.point import open_engine
from projections.summary import Point, Total, latest_totals
from projections.warehouse import applying
from projections.warehouse.checksums import Checksums, Comparable, differing, examples
from projections.warehouse.ledger_rows import LedgerRows
from projections.warehouse.names import table_name
from projections.warehouse.next_batch import NextBatch
from projections.warehouse.opening import open_warehouse
from projections.warehouse.receipts import Amounts, BatchReceipt, Standing, standing
from projections.warehouse.tables import Overtaken, Tables
from projections.warehouse.warehouse import Batch

if TYPE_CHECKING:
    from projections.views import Views

Status = Literal["applied", "replayed", "older"]

_ATTEMPTS = 5
_AMOUNTS = pa.schema(
    {"measure": pa.string(), "total": MONEY, "parsed": pa.int64(), "blank": pa.int64(), "malformed": pa.int64()}
)
_BEYOND_REPAIR = (
    "It was rolled back. Rewriting the rows did not help, so a column's type may have been changed: "
    "drop the table, but not the three beside it, and deliver with `repair=`."
)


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

    def main_columns(self) -> Sequence[str]:
        return list(_AMOUNTS.names)

    def relation(self) -> duckdb.DuckDBPyRelation:
        """A row for each measure of the whole table."""
        rows = ({"measure": measure} | asdict(each) for measure, each in self.receipt.amounts.items())
        return relation_of(rows, _AMOUNTS)


def deliver(
    views: "Views",
    target: Url,
    *,
    table: str = "awards",
    accept_malformed: str | None = None,
    repair: bool = False,
    verify: bool = False,
) -> Delivered:
    """Make a warehouse table equal `latest_observed` at the views' point, unless it is already past that.

    `accept_malformed` takes the reason. With `repair`, rows that were changed in the warehouse are overwritten.
    With `verify`, the whole table is compared with the ledger, as it is on a replay and for a repair.
    """
    engine = views.engine
    engine.require_lasting("deliver")
    table = table_name(table)
    if accept_malformed is not None and not accept_malformed.strip():
        raise WrongUsage("`accept_malformed=` needs a reason, which the receipt keeps.")
    with closing(open_warehouse(target, engine)) as warehouse:
        for _ in range(_ATTEMPTS):
            with suppress(Overtaken):
                tables = Tables(warehouse, table, engine.ledger)
                status, receipt = _Attempt(engine, tables, accept_malformed, repair, verify).run()
                return Delivered(status, warehouse.label, table, receipt, tables.schema.measure_columns)
    raise Unavailable(f"Other loaders got ahead of this one {_ATTEMPTS} times, so it delivered nothing.")


@dataclass
class _Attempt:
    """One try at a delivery. It raises `Overtaken` if another loader writes first."""

    engine: Engine
    tables: Tables
    accept_malformed: str | None
    repair: bool
    verify: bool

    def run(self) -> tuple[Status, BatchReceipt]:
        tables, last = self.tables, self.tables.last
        stands = self._standing(last) if last else "newer"
        if last and stands == "older":
            return "older", last
        held = self._held_history(last) if last else None
        tables.prepare(tables.schema.grown(self.engine.scan))
        damaged = self._damaged_buckets(last) if self.repair else []
        if last and stands == "same" and not damaged:
            if not self.repair:  # which has just compared everything
                self._check_replay()
            return "replayed", last

        next_batch = NextBatch(self._ledger_rows, held, damaged)
        if self.accept_malformed is None:
            next_batch.require_no_new_malformed()
        batch_id = last.batch_id + 1 if last else 1
        with TemporaryDirectory(dir=self.engine.ledger.cache.scratch_path().parent) as folder:
            return "applied", self._apply(next_batch, batch_id, Path(folder, "batch"))

    # Deciding

    def _standing(self, last: BatchReceipt) -> Standing:
        ledger, history, held = self.engine.ledger, self.engine.history, last.point
        if last.ledger != ledger.id:
            problem = "was filled from another ledger"
        elif held.checkpoint > ledger.state().checkpoint:
            problem = f"holds checkpoint {held.checkpoint}, which this copy of the ledger has not reached"
        elif held.head != ledger.digest(held.checkpoint):
            problem = f"was filled from a fork of this ledger, with another entry at checkpoint {held.checkpoint}"
        else:
            return standing(history, ledger.history(At(checkpoint=history.checkpoint)), held)
        raise Refused(
            f"{self.tables.label} {problem} (head {held.head}). Nothing was delivered. "
            "Deliver from the ledger that has this head, or to a new table with `table=`. "
            'To start this one afresh, see "After a restore" in docs/operations.md.'
        )

    def _held_history(self, last: BatchReceipt) -> Scan:
        """The history that the table holds."""
        history = self.engine.ledger.history(At(checkpoint=last.point.checkpoint, edition=last.point.edition))
        held = self.engine.scan.of(history)
        if self.tables.columns_found and not self.repair:
            self._require_no_lost_column(held)
        return held

    def _require_no_lost_column(self, held: Scan) -> None:
        """A dropped column that had values would be added again as an empty one, and pass unnoticed."""
        schema = self.tables.schema
        filled = [
            name for name, source_name in schema.source_columns.items() if casefold(source_name) in held.source_names
        ]
        if lost := [name for name in (*schema.from_view, *filled) if name not in self.tables.columns_found]:
            raise Refused(f"{self.tables.label} differs from the ledger: it has lost {listed(lost)}. {applying.REPAIR}")

    def _damaged_buckets(self, last: BatchReceipt | None) -> list[str]:
        """Those in which the table is not as its last batch left it."""
        with self.engine.working("Comparing"):
            found = self._in_warehouse(self.tables.awards).checksums()
        if last is None:
            return sorted(found)
        with closing(open_engine(self.engine.ledger, At(last.point.edition, last.point.checkpoint))) as then:
            return differing(self._whole_ledger(LedgerRows(then, self.tables.schema)).checksums(), found)

    # Applying

    def _apply(self, next_batch: NextBatch, batch_id: int, folder: Path) -> BatchReceipt:
        engine, tables = self.engine, self.tables
        # Other loaders wait for the transaction, so all that can be done before it is.
        batch = next_batch.write(batch_id, folder)
        seen_again = next_batch.count_seen_again()
        ours, theirs = self._sides_to_compare(batch, batch_id)
        expected = ours.checksums()
        awards, amounts = self._totals()
        with engine.working("Staging"):
            staged = applying.stage(tables, batch)

        with engine.working("Merging"), tables.turn():
            cleared = applying.clear(tables, next_batch.damaged, batch_id) if self.repair else 0
            effect = applying.merge(tables, staged, seen_again)
            self._compare(ours, expected, theirs)
            if not applying.adds_up(tables, awards, amounts):
                self._compare_whole()  # to name the awards
                raise Refused(f"The totals of {tables.label} differ from the ledger's. {applying.REPAIR}")
            receipt = BatchReceipt(
                batch_id=batch_id,
                ledger=engine.ledger.id,
                point=Point.of(engine.history),
                source=engine.history.feed.source,
                applied_at=now(),
                version=version("award-ledger"),
                sent=batch.rows,
                effect=effect,
                awards=awards,
                amounts=amounts,
                accept_malformed=self.accept_malformed,
                repair=self.repair,
                cleared=cleared,
            )
            tables.record(receipt)
        return receipt

    def _totals(self) -> tuple[int, dict[str, Amounts]]:
        """The number of awards and the amounts that the table must end with."""
        with self.engine.working("Adding up balances"):
            totals = latest_totals(self.engine, self.engine.scan)
        awards = totals["obligated"].rows
        all_blank = Total(None, awards, 0, 0)  # a measure that the feed has since lost
        return awards, {measure: Amounts.of(totals.get(measure, all_blank)) for measure in self.tables.schema.measures}

    # Comparing

    def _check_replay(self) -> None:
        """A replay takes no turn, so another loader's batch may land under it, and look like damage."""
        try:
            self._compare_whole()
        except Refused:
            self.tables.require_not_overtaken()
            applying.require_unique_keys(self.tables)
            raise

    def _compare_whole(self) -> None:
        ours = self._whole_ledger(self._ledger_rows)
        self._compare(ours, ours.checksums(), self._in_warehouse(self.tables.awards))

    def _compare(self, ours: Comparable, expected: Checksums, theirs: Comparable) -> None:
        with self.engine.working("Comparing"):
            buckets = differing(expected, theirs.checksums())
        if buckets:
            remedy = _BEYOND_REPAIR if self.repair else applying.REPAIR
            raise Refused(f"{self.tables.label} differs from the ledger ({examples(ours, theirs, buckets)}). {remedy}")

    def _sides_to_compare(self, batch: Batch, batch_id: int) -> tuple[Comparable, Comparable]:
        """The ledger's and the warehouse's. Unless the whole table is asked for, only the rows that are sent."""
        if self.repair or self.verify:
            return self._whole_ledger(self._ledger_rows), self._in_warehouse(self.tables.awards)
        sent = f"(FROM {sql.parquet(batch.files)} WHERE NOT _retracted)"
        arrived = f"(SELECT * FROM {self.tables.awards} WHERE batch_id = {batch_id}) AS sent"
        return Comparable(self._ledger_rows.execute, sent, self._row_hash), self._in_warehouse(arrived)

    def _whole_ledger(self, rows: LedgerRows) -> Comparable:
        return Comparable(rows.execute, rows.all(), self._row_hash)

    def _in_warehouse(self, table: str) -> Comparable:
        return Comparable(self.tables.warehouse.execute, table, self._row_hash)

    @property
    def _ledger_rows(self) -> LedgerRows:
        return LedgerRows(self.engine, self.tables.schema)

    @property
    def _row_hash(self) -> str:
        return self.tables.warehouse.row_hash(self.tables.schema)

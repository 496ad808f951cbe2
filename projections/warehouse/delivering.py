"""A delivery from start to end: decide, stage, merge, compare, record."""

import os
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from ledger.errors import Refused, Unavailable, WrongUsage, listed
from ledger.log.point import At
from ledger.model.columns import casefold
from ledger.model.editions import now
from ledger.storage.urls import Url, local_path
from projections.engine.engine import Engine
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.selecting.point import open_engine
from projections.summary import Point, Total, latest_totals
from projections.warehouse import applying
from projections.warehouse.checksums import Checksums, Comparable, differing, examples
from projections.warehouse.duckdb_file import DuckDbFile
from projections.warehouse.next_batch import LedgerRows, NextBatch
from projections.warehouse.receipts import Amounts, BatchReceipt, Delivered, Status
from projections.warehouse.schema import table_name
from projections.warehouse.snowflake import Snowflake
from projections.warehouse.tables import Overtaken, Tables
from projections.warehouse.warehouse import Batch, Warehouse

if TYPE_CHECKING:
    from projections.views import Views

_ATTEMPTS = 5
_SNOWFLAKE = re.compile(r"snowflake://(?P<connection>[\w.-]+)(/(?P<database>[\w$]+)/(?P<schema>[\w$]+))?/?", re.I)
_BEYOND_REPAIR = (
    "It was rolled back. Rewriting the rows did not help, so a column's type may have been changed: "
    "drop the table, but not the three beside it, and deliver with `repair=`."
)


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
    with closing(_open_warehouse(target, engine)) as warehouse:
        for _ in range(_ATTEMPTS):
            with suppress(Overtaken):
                tables = Tables(warehouse, table, engine.ledger)
                status, receipt = _Attempt(engine, tables, accept_malformed, repair, verify).run()
                return Delivered(status, warehouse.label, table, receipt, tables.schema.measure_columns)
    raise Unavailable(f"Other loaders got ahead of this one {_ATTEMPTS} times, so it delivered nothing.")


def _open_warehouse(target: Url, engine: Engine) -> Warehouse:
    text = os.fspath(target)
    if match := _SNOWFLAKE.fullmatch(text):
        place = {part: match[part] for part in ("database", "schema") if match[part]}
        return Snowflake(text, match["connection"], place)
    if (path := local_path(text)) and not text.lower().startswith("snowflake:"):
        return DuckDbFile(path, engine.connection)
    # The text is not repeated, since it may hold a password.
    raise WrongUsage(
        "A target is the path of a local DuckDB file, or snowflake://CONNECTION[/DATABASE/SCHEMA]. CONNECTION is a "
        "name in the Snowflake connector's connections.toml, where the account and its credentials belong."
    )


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
        held = None
        if last:
            self._require_in_log(last)
            if self._is_step_back(last.point):
                return "older", last
            held = self._held_history(last)
        tables.prepare(tables.schema.grown(self.engine.scan))
        damaged = self._damaged_buckets(last) if self.repair else []
        if last and self._is_replay(last.point) and not damaged:
            if not self.repair:  # which has just compared everything
                self._check_replay()
            return "replayed", last

        next_batch = NextBatch(self._ledger_rows, held, damaged)
        if self.accept_malformed is None:
            next_batch.require_no_new_malformed()
        batch_id = last.batch_id + 1 if last else 1
        with self.engine.ledger.cache.scratch_folder() as folder:
            return "applied", self._apply(next_batch, batch_id, folder)

    # Deciding

    def _require_in_log(self, last: BatchReceipt) -> None:
        ledger, held = self.engine.ledger, last.point
        if last.ledger != ledger.id:
            problem = "was filled from another ledger"
        elif held.checkpoint > ledger.state().checkpoint:
            problem = f"holds checkpoint {held.checkpoint}, which this copy of the ledger has not reached"
        elif held.head != ledger.digest(held.checkpoint):
            problem = f"was filled from a fork of this ledger, with another entry at checkpoint {held.checkpoint}"
        else:
            return
        raise Refused(
            f"{self.tables.label} {problem} (head {held.head}). Nothing was delivered. "
            "Deliver from the ledger that has this head, or to a new table with `table=`. "
            'To start this one afresh, see "After a restore" in docs/operations.md.'
        )

    def _is_step_back(self, held: Point) -> bool:
        """Deliveries are ordered by history version, then by edition.

        Within a version a history only grows, so its newest edition says all. A later version may end earlier, as
        after a withdrawal. But a history that is cut before delivered editions which it still has is a step back.
        """
        history = self.engine.history
        edition, reached = history.edition or "", held.edition or ""
        uncut = self.engine.ledger.history(At(checkpoint=history.checkpoint))
        leaves_out_delivered = any(edition < release.edition <= reached for release in uncut.releases)
        return leaves_out_delivered or (history.history_version, edition) < (held.history_version, reached)

    def _is_replay(self, held: Point) -> bool:
        history = self.engine.history
        return (history.history_version, history.edition) == (held.history_version, held.edition)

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
        """The buckets in which the table is not as its last batch left it."""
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

"""A delivery from start to end: decide, stage, merge, compare, record."""

from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct

from ledger.errors import Refused, Unavailable, WrongUsage, listed
from ledger.model.columns import fold
from ledger.model.editions import now
from ledger.storage.urls import Url
from projections.base import BaseViews
from projections.engine import sql
from projections.projecting import Projecting
from projections.summary import Point, Total, latest_totals
from projections.warehouse import applying
from projections.warehouse.changes import Changes
from projections.warehouse.checksums import Checksums, Comparable, differing, examples
from projections.warehouse.layout import Layout
from projections.warehouse.names import table_name
from projections.warehouse.outgoing import Outgoing
from projections.warehouse.receipts import Amounts, Receipt, Standing, standing
from projections.warehouse.tables import Overtaken, Tables
from projections.warehouse.targets import open_warehouse

Status = Literal["applied", "replayed", "older"]

_ATTEMPTS = 5
_BEYOND_REPAIR = (
    "It was rolled back. Rewriting the rows did not help, so a column's type may have been changed: "
    "drop the table, but not the three beside it, and deliver with --repair."
)


class Delivered(Struct, frozen=True):
    status: Status
    target: str
    table: str
    receipt: Receipt  # of the table's last batch, which is this delivery's only if it was applied


def deliver(
    views: BaseViews,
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
    table = table_name(table)
    if accept_malformed is not None and not accept_malformed.strip():
        raise WrongUsage("--accept-malformed needs a reason, which the receipt keeps.")
    with closing(open_warehouse(target, views)) as warehouse:
        for _ in range(_ATTEMPTS):
            with suppress(Overtaken):
                tables = Tables(warehouse, table, views.history.feed.measures)
                status, receipt = _Attempt(views, tables, accept_malformed, repair, verify).run()
                return Delivered(status, warehouse.label, table, receipt)
    raise Unavailable(f"Other loaders got ahead of this one {_ATTEMPTS} times, so it delivered nothing.")


@dataclass
class _Attempt:
    views: BaseViews
    tables: Tables
    accept_malformed: str | None
    repair: bool
    verify: bool

    def run(self) -> tuple[Status, Receipt]:
        tables, last = self.tables, self.tables.last
        stands = self._standing(last) if last else "newer"
        if last and stands == "older":
            return "older", last
        held = self._held(last) if last else None
        layout = tables.layout.grown(self.views.scan)
        tables.prepare(layout)
        outgoing = Outgoing(self.views, layout)
        if last and stands == "same" and not self.repair:
            self._check_replay(outgoing)
            return "replayed", last
        damaged = self._damaged_buckets(last, layout) if self.repair else []
        if last and stands == "same" and not damaged:
            return "replayed", last
        changes = Changes(outgoing, held, damaged)
        if self.accept_malformed is None:
            changes.require_no_new_malformed()
        with TemporaryDirectory(dir=self.views.ledger.cache.scratch_path().parent) as folder:
            return "applied", self._apply(outgoing, changes, last.batch_id + 1 if last else 1, Path(folder, "batch"))

    def _held(self, last: Receipt) -> Projecting:
        """The history that the table holds. A column of it that is gone would come back empty, and pass unnoticed."""
        history = self.views.ledger.history(checkpoint=last.point.checkpoint, edition=last.point.edition)
        held, layout = self.views.projecting.beside(history), self.tables.layout
        filled = [safe for safe, name in layout.source_columns.items() if fold(name) in held.scan.source_names]
        lost = [name for name in (*layout.from_view, *filled) if name not in self.tables.columns_found]
        if lost and self.tables.columns_found and not self.repair:
            raise Refused(f"{self.tables.label} differs from the ledger: it has lost {listed(lost)}. {applying.REPAIR}")
        return held

    def _standing(self, last: Receipt) -> Standing:
        ledger, history, held = self.views.ledger, self.views.history, last.point
        if last.ledger != self.views.ledger.id:
            problem = "was filled from another ledger"
        elif held.checkpoint > ledger.state().checkpoint:
            problem = f"holds checkpoint {held.checkpoint}, which this copy of the ledger has not reached"
        elif held.head != ledger.history(checkpoint=held.checkpoint).head:
            problem = f"was filled from a fork of this ledger, with another entry at checkpoint {held.checkpoint}"
        else:
            return standing(history, ledger.history(checkpoint=history.checkpoint), held)
        raise Refused(
            f"{self.tables.label} {problem} (head {held.head}). Nothing was delivered. "
            "Deliver from the ledger that has this head, or to a new table with --table."
        )

    def _check_replay(self, outgoing: Outgoing) -> None:
        """A replay takes no turn, so another loader's batch may land under it, and look like damage."""
        try:
            self._compare_whole(outgoing)
        except Refused:
            self.tables.require_not_overtaken()
            applying.require_unique_keys(self.tables)
            raise

    def _damaged_buckets(self, last: Receipt | None, layout: Layout) -> list[str]:
        with self.views.working("Comparing"):
            found = self._in_target(self.tables.awards).checksums()
        if last is None:
            return sorted(found)
        with BaseViews(self.views.ledger, checkpoint=last.point.checkpoint, edition=last.point.edition) as views:
            held = Outgoing(views, layout)
            return differing(self._in_ledger(held, held.all_rows()).checksums(), found)

    def _apply(self, outgoing: Outgoing, changes: Changes, batch_id: int, folder: Path) -> Receipt:
        # All that can be done before the transaction is, since other loaders wait for it.
        views, tables = self.views, self.tables
        batch, seen_again = changes.write(batch_id, folder), changes.count_seen_again()
        if self.repair or self.verify:
            ours, theirs = self._in_ledger(outgoing, outgoing.all_rows()), self._in_target(tables.awards)
        else:
            ours = self._in_ledger(outgoing, f"(FROM {sql.parquet(batch.files)} WHERE NOT _retracted)")
            theirs = self._in_target(f"(SELECT * FROM {tables.awards} WHERE batch_id = {batch_id}) AS sent")
        expected = ours.checksums()
        with views.working("Adding up balances"):
            totals = latest_totals(views.projecting)
        awards = totals["obligated"].rows
        of_nothing = Total(None, awards, 0, 0)
        amounts = {measure: Amounts.of(totals.get(measure, of_nothing)) for measure in tables.layout.measures}
        with views.working("Staging"):
            staged = applying.stage(tables, batch)
        with views.working("Merging"), tables.turn():
            cleared = applying.clear(tables, changes.damaged, batch_id) if self.repair else 0
            effect = applying.merge(tables, staged, seen_again)
            self._compare(ours, expected, theirs)
            if not applying.adds_up(tables, awards, amounts):
                self._compare_whole(outgoing)  # to name the awards
                raise Refused(f"The totals of {tables.label} differ from the ledger's. {applying.REPAIR}")
            receipt = Receipt(
                batch_id=batch_id,
                ledger=views.ledger.id,
                point=Point.of(views.history),
                source=views.history.feed.source,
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

    def _compare_whole(self, outgoing: Outgoing) -> None:
        ours = self._in_ledger(outgoing, outgoing.all_rows())
        self._compare(ours, ours.checksums(), self._in_target(self.tables.awards))

    def _compare(self, ours: Comparable, expected: Checksums, theirs: Comparable) -> None:
        with self.views.working("Comparing"):
            buckets = differing(expected, theirs.checksums())
        if buckets:
            remedy = _BEYOND_REPAIR if self.repair else applying.REPAIR
            raise Refused(f"{self.tables.label} differs from the ledger ({examples(ours, theirs, buckets)}). {remedy}")

    def _in_ledger(self, outgoing: Outgoing, rows: str) -> Comparable:
        return Comparable(outgoing.execute, rows, self.tables.warehouse.row_hash(self.tables.layout))

    def _in_target(self, rows: str) -> Comparable:
        warehouse = self.tables.warehouse
        return Comparable(warehouse.execute, rows, warehouse.row_hash(self.tables.layout))

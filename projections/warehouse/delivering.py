"""A delivery from start to end: decide, stage, merge, compare, record."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct

from ledger.errors import Refused, Unavailable, WrongUsage
from ledger.model.editions import now
from ledger.storage.urls import Url
from projections.summary import Point, latest_totals
from projections.views import Views
from projections.warehouse import applying
from projections.warehouse.changes import Changes
from projections.warehouse.checksums import Checksums, Comparable, differing, examples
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
    views: Views, target: Url, *, table: str = "awards", accept_malformed: str | None = None, repair: bool = False
) -> Delivered:
    """Make a warehouse table equal `latest_observed` at the views' point, unless it is already past that.

    `accept_malformed` takes the reason. With `repair`, rows that were changed in the warehouse are overwritten.
    """
    table = table_name(table)
    if accept_malformed is not None and not accept_malformed.strip():
        raise WrongUsage("--accept-malformed needs a reason, which the receipt keeps.")
    with closing(open_warehouse(target, views)) as warehouse:
        for _ in range(_ATTEMPTS):
            with suppress(Overtaken):
                status, receipt = _Attempt(views, Tables(warehouse, table), accept_malformed, repair).run()
                return Delivered(status, warehouse.label, table, receipt)
    raise Unavailable(f"Other loaders got ahead of this one {_ATTEMPTS} times, so it delivered nothing.")


@dataclass
class _Attempt:
    views: Views
    tables: Tables
    accept_malformed: str | None
    repair: bool

    def run(self) -> tuple[Status, Receipt]:
        tables, last = self.tables, self.tables.last
        stands = self._standing(last) if last else "newer"
        if last and stands == "older":
            return "older", last
        layout = tables.layout.grown(self.views.scan)
        tables.prepare(layout)
        outgoing = Outgoing(self.views, layout, tables.warehouse.row_hash(layout))
        if last and stands == "same" and not self.repair:
            self._check_replay(outgoing)
            return "replayed", last
        with self._scratch() as folder:
            found = self._checksums_in_target() if self.repair else None
            changes = Changes(outgoing, last.point if last else None, found, folder)
            if last and stands == "same" and not changes.damaged:
                return "replayed", last
            if self.accept_malformed is None:
                changes.require_no_new_malformed()
            return "applied", self._apply(outgoing, changes, last.batch_id + 1 if last else 1)

    def _standing(self, last: Receipt) -> Standing:
        ledger, history, held = self.views.ledger, self.views.history, last.point
        if last.ledger != self._ledger_id():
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
            self._compare(outgoing, outgoing.comparable.checksums())
        except Refused:
            self.tables.require_not_overtaken()
            applying.require_unique_keys(self.tables)
            raise

    def _apply(self, outgoing: Outgoing, changes: Changes, batch_id: int) -> Receipt:
        # All that can be done before the transaction is, since other loaders wait for it.
        views, tables = self.views, self.tables
        batch, expected, totals = changes.write(batch_id), outgoing.comparable.checksums(), latest_totals(views)
        with views.working("Staging"):
            staged = applying.stage(tables, batch)
        with views.working("Merging"), tables.turn():
            cleared = applying.clear(tables, changes.damaged, batch_id) if self.repair else 0
            effect = applying.merge(tables, staged)
            self._compare(outgoing, expected)
            receipt = Receipt(
                batch_id=batch_id,
                ledger=self._ledger_id(),
                point=Point.of(views.history),
                source=views.history.feed.source,
                applied_at=now(),
                version=version("award-ledger"),
                sent=batch.rows,
                effect=effect,
                awards=sum(count for count, _ in expected.values()),
                amounts={measure: Amounts.of(total) for measure, total in totals.items()},
                accept_malformed=self.accept_malformed,
                repair=self.repair,
                cleared=cleared,
            )
            tables.record(receipt)
        return receipt

    def _compare(self, outgoing: Outgoing, expected: Checksums) -> None:
        if buckets := differing(expected, self._checksums_in_target()):
            named = examples(outgoing.comparable, self._target, buckets)
            remedy = _BEYOND_REPAIR if self.repair else applying.REPAIR
            raise Refused(f"{self.tables.label} differs from the ledger ({named}). {remedy}")

    @property
    def _target(self) -> Comparable:
        warehouse = self.tables.warehouse
        return Comparable(warehouse.execute, self.tables.awards, warehouse.row_hash(self.tables.layout))

    def _checksums_in_target(self) -> Checksums:
        with self.views.working("Comparing"):
            return self._target.checksums()

    def _ledger_id(self) -> str:
        return self.views.ledger.context.log.chain.digests[0]

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        with TemporaryDirectory(dir=self.views.ledger.context.cache.scratch_path().parent) as folder:
            yield Path(folder)

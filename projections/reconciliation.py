"""Setting each award's signed actions against its balance. Neither is ever changed to fit the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Literal, get_args

import duckdb
import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from ledger.errors import WrongUsage, counted
from ledger.sync.windows import last_sync
from projections.filters import Amount, parse_amount
from projections.projectors.transactions import newest_retrievals
from projections.results.display import Tabular, columns_of, relation_of
from projections.scanning import sql
from projections.scanning.steps import Steps

if TYPE_CHECKING:
    from projections.views import Views

# In the order in which they are listed.
Status = Literal["differs", "unparsed", "no-actions", "not-retrieved", "no-balance", "reconciled"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Terms:
    """When an award counts as reconciled."""

    cutoff: date | None = None  # the last action date that counts; by default, the day of each balance's edition
    tolerance: Decimal = Decimal("0.00")

    @classmethod
    def parse(cls, cutoff: str | None = None, tolerance: Amount = "0.00") -> "Terms":
        try:
            day = None if cutoff is None else date.fromisoformat(cutoff)
        except ValueError:
            raise WrongUsage(f"`cutoff=` takes a date such as 2026-09-01, not {cutoff!r}.") from None
        return cls(day, Decimal(f"{parse_amount(tolerance, 'tolerance'):.2f}"))


class Compared(Struct, frozen=True, kw_only=True):
    """One award's balance beside its actions."""

    award_id: str
    status: Status
    balance: Decimal | None
    edition: str | None  # of the balance
    cutoff: date | None
    actions: int  # up to the cutoff
    actions_total: Decimal | None
    balance_minus_actions: Decimal | None
    first_action_date: date | None
    later_actions: int
    retrieved_at: datetime | None
    retrieved_from: str | None


class Reconciliation(Tabular, Struct, frozen=True, kw_only=True):
    checkpoint: int
    edition: str | None
    cutoff: date | None
    tolerance: Decimal
    awards: int
    transactions: int
    reconciled: int
    statuses: dict[Status, int]
    unreconciled: list[Compared]  # the largest differences first

    main_columns = "award_id", "status", "balance", "actions_total", "balance_minus_actions"

    def caption(self) -> str:
        return f"{self.reconciled:,} of {counted(self.awards, 'award')} reconcile. Those that do not:"

    def relation(self) -> duckdb.DuckDBPyRelation:
        return relation_of(map(asdict, self.unreconciled), columns_of(Compared))


class Moved(Struct, frozen=True):
    award_ids: list[str]  # the largest moves first
    total: int
    editions: list[str]  # in which they moved


def reconcile(
    views: "Views", award_ids: Sequence[str] = (), *, terms: Terms | None = None, limit: int | None = None
) -> Reconciliation:
    """These awards, or all that have been retrieved. `limit` is the most unreconciled ones to list."""
    engine = views.engine
    terms = terms or Terms()
    with engine.working("Reconciling"), engine.temporary_tables():
        compared = engine.create_table(comparison(views, award_ids, terms=terms).sql_query())
        counts = dict(engine.sql(f"SELECT status, count(*) FROM {compared} GROUP BY status").fetchall())
        transactions = engine.value(f"SELECT sum(actions + later_actions) FROM {compared}")
        unreconciled = engine.rows(f"""
            FROM {compared} WHERE status <> 'reconciled'
            ORDER BY list_position({list(STATUSES)}, status), abs(balance_minus_actions) DESC, award_id
            LIMIT {"NULL" if limit is None else int(limit)}
        """)
    statuses = {status: counts.get(status, 0) for status in STATUSES}
    return Reconciliation(
        checkpoint=engine.history.checkpoint,
        edition=engine.history.edition,
        cutoff=terms.cutoff,
        tolerance=terms.tolerance,
        awards=sum(statuses.values()),
        transactions=int(transactions or 0),
        reconciled=statuses["reconciled"],
        statuses=statuses,
        unreconciled=msgspec.convert(unreconciled, list[Compared]),
    )


def comparison(views: "Views", award_ids: Sequence[str] = (), *, terms: Terms | None = None) -> duckdb.DuckDBPyRelation:
    """A row for every award, reconciled or not, with the fields of `Compared`."""
    engine = views.engine
    terms = terms or Terms()
    with engine.working("Reading the balances"):
        latest = engine.resolve(engine.scan.view("latest_observed"))
    if award_ids:
        wanted = f"SELECT DISTINCT unnest({sql.texts(award_ids)}) AS award_id"
        is_listed = "true"
    else:
        wanted = "SELECT DISTINCT award_id FROM retrieved"
        is_listed = "edition IS NOT NULL OR actions > 0"  # or else an id that was once mistyped would stay for good
    cutoff = sql.literal(str(terms.cutoff) if terms.cutoff else None)
    return engine.sql(f"""
        WITH retrieved AS MATERIALIZED (
            SELECT award_id, transaction_id IS NOT NULL AS is_action, action_date, amount, retrieved_at, retrieved_from,
                   amount IS NULL AND amount_text IS NOT NULL AS is_unparsed
            FROM ({newest_retrievals(engine.scan)})
        ),
        wanted AS ({wanted}),
        balances AS (
            SELECT award_id, obligated AS balance, edition, edition_date
            FROM {latest} SEMI JOIN wanted USING (award_id)
        ),
        dated AS (
            SELECT *, coalesce({cutoff}::DATE, edition_date) AS cutoff
            FROM wanted LEFT JOIN balances USING (award_id) LEFT JOIN retrieved USING (award_id)
        ),
        summed AS (
            SELECT award_id, balance, edition, cutoff, count(*) FILTER (counts) AS actions,
                   sum(amount) FILTER (counts) AS actions_total, min(action_date) AS first_action_date,
                   count(*) FILTER (is_action AND NOT counts) AS later_actions, max(retrieved_at) AS retrieved_at,
                   count(*) FILTER (counts AND is_unparsed) AS unparsed, max(retrieved_from) AS retrieved_from
            FROM (SELECT *, is_action AND (cutoff IS NULL OR action_date <= cutoff) AS counts FROM dated)
            GROUP BY award_id, balance, edition, cutoff
        )
        SELECT award_id,
               CASE WHEN retrieved_at IS NULL THEN 'not-retrieved'
                    WHEN balance IS NULL THEN 'no-balance'
                    WHEN unparsed > 0 OR (actions > 0 AND actions_total IS NULL) THEN 'unparsed'
                    WHEN actions = 0 THEN 'no-actions'
                    WHEN abs(balance - actions_total) <= '{terms.tolerance:f}'::{sql.MONEY} THEN 'reconciled'
                    ELSE 'differs' END AS status,
               balance, edition, cutoff, actions, actions_total,
               CASE WHEN unparsed = 0 THEN balance - actions_total END AS balance_minus_actions,
               first_action_date, later_actions, retrieved_at, retrieved_from
        FROM summed WHERE {is_listed}
    """)


def moved_awards(views: "Views", *, most: int) -> Moved:
    """The awards whose obligation moved in the last edition, or in any other that the same `sync` loaded."""
    engine = views.engine
    editions = [release.edition for release in last_sync(engine.history.releases)]
    with engine.working("Finding the awards that moved"):
        steps = Steps(engine.scan, engine.scan.releases[-len(editions) :])
        rows = engine.sql(f"""
            SELECT award_id, count(*) OVER () FROM {steps.rows()}
            WHERE label IN ('unchanged', 'updated') AND obligated IS DISTINCT FROM obligated_before
            GROUP BY award_id
            ORDER BY abs(sum(coalesce(obligated, 0) - coalesce(obligated_before, 0))) DESC, award_id LIMIT {most:d}
        """).fetchall()
    return Moved([award_id for award_id, _ in rows], rows[0][1] if rows else 0, editions)

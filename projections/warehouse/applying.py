"""The warehouse's side of a delivery: staging a batch, checking it, and merging it."""

from collections.abc import Mapping, Sequence

from ledger.errors import Refused, listed
from ledger.model.limits import EXAMPLES
from projections.engine.sql import MONEY
from projections.warehouse.checksums import in_buckets
from projections.warehouse.receipts import Amounts, Effect
from projections.warehouse.tables import Tables
from projections.warehouse.warehouse import SAME_KEY, Batch, Warehouse

REPAIR = "Nothing was delivered. To put the ledger's rows back, run the same command with --repair."


def stage(tables: Tables, batch: Batch) -> str | None:
    """The name of the checked rows in the warehouse. None if there is nothing to send."""
    if not batch.rows:
        return None
    warehouse = tables.warehouse
    staged = warehouse.stage(batch, tables.layout.staged)
    if twice := _repeated_keys(warehouse, staged):
        raise Refused(f"Nothing was delivered: the rows staged for {tables.label} repeat keys, such as {twice}.")
    ((rows,),) = warehouse.execute(f"SELECT COUNT(*) FROM {staged}")
    if rows != batch.rows:
        raise Refused(f"Nothing was delivered: {batch.rows:,} rows were sent to {warehouse.label}, but {rows:,} came.")
    return staged


def clear(tables: Tables, damaged: Sequence[str], batch_id: int) -> int:
    """A repair's first step: empties the damaged buckets, whose rows are among the staged. Returns how many went."""
    execute, awards = tables.warehouse.execute, tables.awards
    execute(f"UPDATE {awards} SET batch_id = {batch_id - 1} WHERE batch_id >= {batch_id}")
    return int(execute(f"DELETE FROM {awards} WHERE {in_buckets(damaged)}")[0][0]) if damaged else 0


def merge(tables: Tables, staged: str | None, seen_again: int) -> Effect:
    """Overwrites only rows of earlier batches."""
    warehouse, awards = tables.warehouse, tables.awards
    require_unique_keys(tables)
    if not staged:
        return Effect()
    ((inserted, updated, retracted, conflict),) = warehouse.execute(f"""
        SELECT COUNT(CASE WHEN t.award_id IS NULL AND NOT s._retracted THEN 1 END),
               COUNT(CASE WHEN NOT s._retracted THEN t.award_id END),
               COUNT(CASE WHEN s._retracted THEN t.award_id END),
               MIN(CASE WHEN t.batch_id >= s.batch_id THEN t.award_id END)
        FROM {staged} AS s LEFT JOIN {awards} AS t ON {SAME_KEY}
    """)
    if conflict:
        raise Refused(f"In {tables.label}, {conflict} claims to be of a batch that was never applied. {REPAIR}")
    warehouse.merge(awards, staged, tables.layout.columns)
    return Effect(inserted, updated, retracted, updated - seen_again, seen_again)


def adds_up(tables: Tables, awards: int, amounts: Mapping[str, Amounts]) -> bool:
    """Whether the table has this many rows, and exactly these totals."""
    # The cast is for fakesnow, which would add up floats without it.
    figures = ", ".join(f"SUM(CAST({measure} AS {MONEY})), COUNT({measure})" for measure in amounts)
    (found,) = tables.warehouse.execute(f"SELECT COUNT(*), {figures} FROM {tables.awards}")
    return [*found] == [awards, *(figure for each in amounts.values() for figure in (each.total, each.parsed))]


def require_unique_keys(tables: Tables) -> None:
    if twice := _repeated_keys(tables.warehouse, tables.awards):
        raise Refused(f"{tables.label} has more than one row for some keys, such as {twice}. {REPAIR}")


def _repeated_keys(warehouse: Warehouse, table: str) -> str | None:
    rows = warehouse.execute(
        f"SELECT award_id FROM {table} GROUP BY source, award_id HAVING COUNT(*) > 1 ORDER BY 1 LIMIT {EXAMPLES}"
    )
    return listed(award_id for (award_id,) in rows) if rows else None

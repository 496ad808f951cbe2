"""The warehouse's side of a delivery: staging a batch, checking it, and merging it."""

from collections.abc import Mapping, Sequence

from ledger.errors import Refused, listed
from projections.scanning.sql import MONEY
from projections.warehouse.checksums import in_buckets
from projections.warehouse.receipts import Amounts, Effect
from projections.warehouse.tables import Tables
from projections.warehouse.warehouse import Batch

REPAIR = "Nothing was delivered. To put the ledger's rows back, deliver again with `repair=`."


def stage(tables: Tables, batch: Batch) -> str | None:
    """The name of the checked rows in the warehouse. None if there is nothing to send."""
    if not batch.rows:
        return None
    warehouse = tables.warehouse
    staged = warehouse.stage(batch, tables.schema.staged)
    if twice := warehouse.repeated_keys(staged):
        raise Refused(
            f"Nothing was delivered: the rows staged for {tables.label} repeat keys, such as {listed(twice)}."
        )
    [(rows,)] = warehouse.execute(f"SELECT COUNT(*) FROM {staged}")
    if rows != batch.rows:
        raise Refused(f"Nothing was delivered: {batch.rows:,} rows were sent to {warehouse.label}, but {rows:,} came.")
    return staged


def clear(tables: Tables, damaged: Sequence[str], batch_id: int) -> int:
    """A repair's first step: empties the damaged buckets, whose rows are among the staged. Returns how many went."""
    execute, awards = tables.warehouse.execute, tables.awards
    # A row that claims this batch or a later one would stop the merge.
    execute(f"UPDATE {awards} SET batch_id = {batch_id - 1} WHERE batch_id >= {batch_id}")
    if not damaged:
        return 0
    return int(execute(f"DELETE FROM {awards} WHERE {in_buckets(damaged)}")[0][0])


def merge(tables: Tables, staged: str | None, seen_again: int) -> Effect:
    """Overwrites only rows of earlier batches."""
    warehouse, awards = tables.warehouse, tables.awards
    require_unique_keys(tables)
    if not staged:
        return Effect()
    [(inserted, updated, retracted, conflict)] = warehouse.execute(f"""
        SELECT COUNT(CASE WHEN held_award_id IS NULL AND NOT _retracted THEN 1 END),
               COUNT(CASE WHEN NOT _retracted THEN held_award_id END),
               COUNT(CASE WHEN _retracted THEN held_award_id END),
               MIN(CASE WHEN held_batch_id >= batch_id THEN held_award_id END)
        FROM {warehouse.match(awards, staged)}
    """)
    if conflict:
        raise Refused(f"In {tables.label}, {conflict} claims to be of a batch that was never applied. {REPAIR}")
    warehouse.merge(awards, staged, tables.schema.columns)
    return Effect(inserted, updated, retracted, changed=updated - seen_again, seen_again=seen_again)


def adds_up(tables: Tables, awards: int, amounts: Mapping[str, Amounts]) -> bool:
    """Whether the table has this many rows, and exactly these totals."""
    expected: dict[str, object] = {"COUNT(*)": awards}
    for measure, each in amounts.items():
        column = tables.warehouse.name(tables.schema.measure_columns[measure])
        # The cast is for fakesnow, which would add up floats without it.
        expected[f"SUM(CAST({column} AS {MONEY}))"] = each.total
        expected[f"COUNT({column})"] = each.parsed
    [found] = tables.warehouse.execute(f"SELECT {', '.join(expected)} FROM {tables.awards}")
    return list(found) == list(expected.values())


def require_unique_keys(tables: Tables) -> None:
    if twice := tables.warehouse.repeated_keys(tables.awards):
        raise Refused(f"{tables.label} has more than one row for some keys, such as {listed(twice)}. {REPAIR}")

"""One row per action in each award's newest retrieval.

It keeps no rows: parts go by the releases, which transactions do not change.
"""

from ledger.log.history import History
from ledger.model.transactions import COLUMNS
from ledger.storage.objects import Objects
from projections.engine import sql
from projections.engine.scan import Scan
from projections.projector import Projector

_NOTHING = f"(SELECT 0 AS file_index, {', '.join(f'NULL::VARCHAR AS {name}' for name in COLUMNS)} LIMIT 0)"


def newest_retrievals(history: History, objects: Objects) -> str:
    """The rows that stand, whatever their dates. An award with no actions has one, whose `transaction_id` is NULL."""
    # Retrievals that found the same rows share a segment, which then counts for the newest of them.
    owners = {segment: rank for rank, each in enumerate(history.retrievals) for segment in each.event.segments}
    retrievals = [history.retrievals[rank] for rank in owners.values()]
    segments = sql.parquet(objects.local_all(list(owners))) if owners else _NOTHING

    def by_file(values: list[str], kind: str) -> str:
        """SQL for the value that belongs to a row's segment, from one for each segment."""
        return f"({sql.literal('[' + ', '.join(values) + ']')}::{kind}[])[_file]"

    rank = by_file([str(rank) for rank in owners.values()], "INTEGER")
    rows = f"(SELECT *, {rank} AS _rank FROM (SELECT *, file_index::BIGINT + 1 AS _file FROM {segments}))"
    times = [f"{each.event.retrieved_at:%Y-%m-%dT%H:%M:%S}" for each in retrievals]
    return f"""
        SELECT award_id, transaction_id, action_date::DATE AS action_date, modification, action_type_code, action_type,
               description, {sql.amount("stored.amount")} AS amount, stored.amount AS amount_text,
               {by_file(times, "TIMESTAMP")} AS retrieved_at,
               {by_file([each.event.source for each in retrievals], "VARCHAR")} AS retrieved_from,
               {by_file([str(each.checkpoint) for each in retrievals], "BIGINT")} AS checkpoint
        FROM {rows} AS stored
        SEMI JOIN (SELECT award_id, max(_rank) AS _rank FROM {rows} GROUP BY award_id) AS newest USING (award_id, _rank)
    """


def standing_transactions(scan: Scan) -> str:
    """The actions in `newest_retrievals`, up to the day of the edition that is read."""
    last = scan.history.last_action_date
    stop = f" AND action_date <= {sql.literal(last)}::DATE" if last else ""
    return f"FROM ({newest_retrievals(scan.history, scan.objects)}) WHERE transaction_id IS NOT NULL{stop}"


TRANSACTIONS = Projector("transactions", 1, present=lambda steps, _: standing_transactions(steps.scan))

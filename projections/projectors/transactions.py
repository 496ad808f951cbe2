"""One row per action in each award's newest retrieval.

It keeps no rows: parts go by the releases, which transactions do not change.
"""

from ledger.model.transactions import COLUMNS
from projections.projector import Projector
from projections.scanning import sql
from projections.scanning.scan import Scan

_NOTHING = f"(SELECT 0 AS file_index, {', '.join(f'NULL::VARCHAR AS {name}' for name in COLUMNS)} LIMIT 0)"

# USAspending's action types. The two kinds of award share letters, but not their meanings.
_IS_TERMINATION = """
    CASE WHEN starts_with(award_id, 'ASST_') THEN action_type_code IN ('C1', 'C2', 'C3', 'C4')
         ELSE action_type_code IN ('E', 'F', 'X') END
"""


def newest_retrievals(scan: Scan) -> str:
    """Each award's newest rows, whatever their dates. An award with no actions has one, with no `transaction_id`."""
    history = scan.history
    # Retrievals that found the same rows share a segment, which then counts for the newest of them.
    owners = {segment: rank for rank, each in enumerate(history.retrievals) for segment in each.event.segments}
    retrievals = [history.retrievals[rank] for rank in owners.values()]
    segments = scan.files(owners) if owners else _NOTHING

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


def _transactions(scan: Scan) -> str:
    """The actions in `newest_retrievals`, up to the day of the edition that is read."""
    last = scan.history.last_action_date
    stop = f" AND action_date <= {sql.literal(last)}::DATE" if last else ""
    return f"FROM ({newest_retrievals(scan)}) WHERE transaction_id IS NOT NULL{stop}"


def terminations(scan: Scan) -> str | None:
    """SQL for the `award_id` and `action_date` of each stored termination. None if no transactions are stored."""
    if not scan.history.retrievals:
        return None
    return f"(SELECT DISTINCT award_id, action_date FROM ({_transactions(scan)}) WHERE {_IS_TERMINATION})"


TRANSACTIONS = Projector("transactions", 1, present=lambda steps, _: _transactions(steps.scan))

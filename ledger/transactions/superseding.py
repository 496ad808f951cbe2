"""What storing a retrieval would do to the current actions."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ledger.core import LedgerCore
from ledger.log.history import History
from ledger.model.events import Window
from ledger.model.segments import read_segment
from ledger.model.transactions import SCHEMA, Staging

_KEY = ["award_id", "transaction_id"]
_COLUMNS = [*_KEY, "action_date"]
_TIME = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Effect:
    outdated: int  # awards that have a newer retrieval
    dropped: pa.Table  # current actions that this retrieval lacks
    days: Window  # from its first action to its last

    @property
    def out_of_range(self) -> pa.Table:
        """The dropped actions outside `days`, which a filter by date explains better than a deletion does."""
        day = pc.field("action_date")
        return self.dropped.filter((day < self.days.start) | (day > self.days.end))


def current_actions(core: LedgerCore, award_ids: pa.Array) -> pa.Table:
    """The key, date and `retrieved_at` of each award's rows in the newest retrieval that has it."""
    found = [_dated(SCHEMA.empty_table().select(_COLUMNS), None)]
    for each in reversed(History.of(core.log.state, core.log.chain.digests[-1]).retrievals):
        if not len(award_ids):
            break
        segments = (read_segment(core.objects.local(segment), _COLUMNS) for segment in each.event.segments)
        rows = pa.concat_tables(_of_awards(segment, award_ids) for segment in segments)
        found.append(_dated(rows, each.event.retrieved_at))
        award_ids = award_ids.filter(pc.invert(pc.is_in(award_ids, value_set=pc.unique(rows["award_id"]))))
    return pa.concat_tables(found)


def effect_of(staging: Staging, moment: datetime, current: pa.Table) -> Effect:
    theirs = _of_awards(current, staging.award_ids)
    is_newer = pc.greater(theirs["retrieved_at"], pa.scalar(moment, _TIME))
    ours = pa.concat_tables(read_segment(path, _COLUMNS) for path in staging.paths.values())
    superseded = theirs.filter(pc.invert(is_newer)).drop_null()
    days = pc.min_max(ours["action_date"]).as_py()
    return Effect(
        outdated=len(pc.unique(theirs.filter(is_newer)["award_id"])),
        dropped=superseded.join(ours.select(_KEY), _KEY, join_type="left anti"),
        days=Window(start=days["min"], end=days["max"]),
    )


def _of_awards(rows: pa.Table, award_ids: pa.Array) -> pa.Table:
    return rows.filter(pc.is_in(rows["award_id"], value_set=award_ids))


def _dated(rows: pa.Table, moment: datetime | None) -> pa.Table:
    return rows.append_column("retrieved_at", pa.repeat(pa.scalar(moment, _TIME), len(rows)))

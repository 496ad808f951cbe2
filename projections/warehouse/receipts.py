"""What a delivery records, and how it stands to the one before."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from ledger.log.history import History
from projections.summary import Point, Total

Standing = Literal["newer", "same", "older"]


class Amounts(Struct, frozen=True):
    """One measure over the whole table. Blank and malformed amounts are both NULL there."""

    total: Decimal | None
    parsed: int
    blank: int
    malformed: int

    @classmethod
    def of(cls, total: Total) -> "Amounts":
        return cls(total.total, total.parsed, total.rows - total.nonblank, total.nonblank - total.parsed)


class Effect(Struct, frozen=True):
    """What a batch did to the table's rows."""

    inserted: int = 0
    updated: int = 0  # written again: `changed` plus `seen_again`
    retracted: int = 0
    changed: int = 0
    seen_again: int = 0  # in another edition, with the same content


class BatchReceipt(Struct, frozen=True, kw_only=True):
    """The record of one batch. It has no URL and no setting of the connection, so it cannot hold a credential."""

    format: Literal[1] = 1
    batch_id: int
    ledger: str  # the SHA-256 of the log's first entry
    point: Point
    source: str
    applied_at: datetime
    version: str  # of award-ledger
    sent: int
    effect: Effect
    awards: int
    amounts: dict[str, Amounts]
    accept_malformed: str | None
    repair: bool
    cleared: int  # rows that the repair removed, before it inserted what belongs in their place


def standing(history: History, uncut: History, held: Point) -> Standing:
    """Deliveries are ordered by history version, then by edition.

    Within a version a history only grows, so its newest edition says all. A later version may end earlier, as after
    a withdrawal. But a history that is cut before delivered editions which still stand is a step back.
    """
    edition, reached = history.edition or "", held.edition or ""
    ours, theirs = (history.history_version, edition), (held.history_version, reached)
    leaves_out_delivered = any(edition < release.edition <= reached for release in uncut.releases)
    if ours < theirs or leaves_out_delivered:
        return "older"
    return "same" if ours == theirs else "newer"

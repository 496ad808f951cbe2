"""One row of `changes`, as the report shows it."""

import re
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct, field

from ledger.model.feeds.feed import Feed
from projections.engine.engine import Engine
from projections.report import wording
from projections.results.display import money
from projections.scanning import sql
from projections.timeline import FieldChange

_WEB_ADDRESS = re.compile(r"https?://[^\s/]\S*", re.IGNORECASE | re.ASCII)
_BATCH_ROWS = 10_000


class EffectPart(NamedTuple):
    """See effects.py."""

    kind: str
    outcome: str
    amount: Decimal | None


class Change(Struct, gc=False):
    fields: list[FieldChange]
    further_measures: dict[str, Decimal | None]  # the effect on each one's total
    # The rest are columns of `changes`, and those that effects.py adds.
    effect: Decimal | None = field(name="_effect")
    move: Decimal | None = field(name="_move")
    move_kind: str | None = field(name="_move_kind")
    move_outcome: str | None = field(name="_move_outcome")
    rest_kind: str | None = field(name="_rest_kind")
    rest_outcome: str | None = field(name="_rest_outcome")
    award_id: str
    edition: str
    previous_edition: str | None
    piid: str | None
    supplier_id: str | None
    supplier_name: str | None
    supplier_parent_name: str | None
    supplier_parent_uei: str | None
    agency: str | None
    url: str | None
    signals: list[str]
    obligated_before: Decimal | None
    obligated: Decimal | None
    terminated_on: date | None

    @property
    def parts(self) -> list[EffectPart]:
        rest = None if self.effect is None else sql.EXACT.subtract(self.effect, self.move or 0)
        both = (self.rest_kind, self.rest_outcome, rest), (self.move_kind, self.move_outcome, self.move)
        return [EffectPart(kind, outcome, amount) for kind, outcome, amount in both if kind and outcome]

    @property
    def name(self) -> str:
        return self.piid or self.award_id

    @property
    def supplier(self) -> str | None:
        return self.supplier_name or self.supplier_id

    @property
    def link(self) -> str | None:
        """Only to the web. Any other scheme could run code, or open something on the reader's own machine."""
        address = (self.url or "").strip()
        return address if address and _WEB_ADDRESS.fullmatch(address) else None

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.terminated_on:
            notes.append(f"A transaction terminated it on {wording.day(self.terminated_on.isoformat())}.")
        if self.previous_edition and ("left" in self.signals or "returned" in self.signals):
            notes.append(f"Last on the list on {wording.day(self.previous_edition)}.")
        for name, amount in self.further_measures.items():
            if amount:
                notes.append(f"{wording.measure(name)}: {money(amount, signed=True)}")
        return tuple(notes)


_COLUMNS = Change.__struct_encode_fields__[2:]


def shown_columns(feed: Feed) -> str:
    """All that `read_changes` reads of a row. Any other amount would have to be parsed for nothing."""
    return ", ".join([*_COLUMNS, *(f"{name}_change" for name in feed.further_measures)])


def read_changes(engine: Engine, rows: str, order: str) -> list[Change]:
    """Some rows of `changes`, without their fields."""
    feed = engine.history.feed
    measures = feed.further_measures
    cursor = engine.execute(f"SELECT {shown_columns(feed)} FROM {rows} ORDER BY {order}")
    changes = []
    while batch := cursor.fetchmany(_BATCH_ROWS):
        for row in batch:
            further = dict(zip(measures, row[len(_COLUMNS) :], strict=True)) if measures else {}
            changes.append(Change([], further, *row[: len(_COLUMNS)]))
    return changes

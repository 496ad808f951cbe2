"""One row of `changes`, as the report shows it."""

import re
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from ledger.model.feeds.feed import Feed
from projections.base import BaseViews
from projections.engine import sql
from projections.money import money
from projections.report import wording

_WEB_ADDRESS = re.compile(r"https?://[^\s/]\S*", re.IGNORECASE | re.ASCII)
_BATCH = 10_000
_DESCRIBING = """
    award_id, edition, piid, supplier_id, supplier_name, agency, url, signals,
    obligated_before, obligated, obligated_change
"""


class Field(NamedTuple):
    name: str
    group: str
    before: str | None
    after: str | None


class Change(Struct, gc=False):
    award_id: str
    edition: str
    piid: str | None
    supplier_id: str | None
    supplier_name: str | None
    agency: str | None
    link: str | None
    signals: tuple[str, ...]
    before: Decimal | None  # the obligated balance as last observed
    balance: Decimal | None
    net: Decimal | None  # the effect on the total
    notes: tuple[str, ...]
    fields: list[Field]

    @property
    def name(self) -> str:
        return self.piid or self.award_id

    @property
    def supplier(self) -> str | None:
        return self.supplier_name or self.supplier_id


def shown_columns(feed: Feed) -> str:
    """All that `read_changes` reads of a row. Each further amount would have to be parsed."""
    further = "".join(f", {name}_change" for name in feed.further_measures)
    return f"{_DESCRIBING}, previous_edition, terminated_on{further}"


def read_changes(views: BaseViews, rows: str, order: str) -> list[Change]:
    """Some rows of `changes`, without their fields."""
    feed = views.history.feed
    further = ", ".join(f"{name}_change" for name in feed.further_measures)
    cursor = views.connection.execute(f"""
        SELECT {_DESCRIBING}, previous_edition, terminated_on::VARCHAR, [{further}]::{sql.MONEY}[]
        FROM {rows} ORDER BY {order}
    """)
    changes = []
    while batch := cursor.fetchmany(_BATCH):
        for award_id, edition, piid, supplier_id, name, agency, url, signals, before, balance, net, *rest in batch:
            described = award_id, edition, piid, supplier_id, name, agency, _link(url), (*signals,)
            changes.append(Change(*described, before, balance, net, _notes(feed, signals, *rest), []))
    return changes


def _link(url: str | None) -> str | None:
    """Any other scheme could run code, or open something on the reader's own machine."""
    return url.strip() if url and _WEB_ADDRESS.fullmatch(url.strip()) else None


def _notes(
    feed: Feed, signals: list[str], previous: str | None, terminated_on: str | None, further: list[Decimal | None]
) -> tuple[str, ...]:
    notes = []
    if terminated_on:
        notes.append(f"A transaction terminated it on {wording.day(terminated_on)}.")
    if previous and {"left", "returned"} & {*signals}:
        notes.append(f"Last on the list on {wording.day(previous)}.")
    for name, amount in zip(feed.further_measures, further, strict=True):
        if amount:
            notes.append(f"{wording.measure(name)}: {money(amount, signed=True)}")
    return (*notes,)

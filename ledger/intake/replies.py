"""The rows in the replies of USAspending's transactions endpoint."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated

import msgspec
import pyarrow as pa
from msgspec import Meta, Raw, Struct

from ledger.errors import Unavailable
from ledger.model.transactions import SCHEMA


class Replies(Struct):
    """What the API said of one award, byte for byte. The raw file is a JSON array of these."""

    award_id: str
    pages: list[Raw]


class _Action(Struct):
    id: Annotated[str, Meta(min_length=1)]
    action_date: date
    modification_number: str | None
    action_type: str | None
    action_type_description: str | None
    description: str | None
    federal_action_obligation: Decimal | None  # from the number's own digits, never by way of a float


class _Paging(Struct, rename="camel"):
    has_next: bool


class Page(Struct):
    page_metadata: _Paging
    results: list[_Action]


def actions_in(batch: Iterable[Replies]) -> pa.Table:
    return pa.concat_tables(map(_actions, batch))


def _actions(replies: Replies) -> pa.Table:
    rows = [
        {
            "award_id": replies.award_id,
            "transaction_id": action.id,
            "action_date": action.action_date.isoformat(),
            # A download cannot tell an empty text from none, and the two sources must agree.
            "modification": action.modification_number or None,
            "action_type_code": action.action_type or None,
            "action_type": action.action_type_description or None,
            "description": action.description or None,
            "amount": _digits(action.federal_action_obligation),
        }
        for page in replies.pages
        for action in decode_page(replies.award_id, page).results
    ]
    return pa.Table.from_pylist(rows or [{"award_id": replies.award_id}], SCHEMA)


def _digits(amount: Decimal | None) -> str | None:
    """JSON spells a large float `1e+16`. One that is far past any amount stays so, and counts as unparsed."""
    if amount is None:
        return None
    return f"{amount:f}" if abs(amount.adjusted()) < 40 else str(amount)


def decode_page(award_id: str, page: Raw) -> Page:
    try:
        return msgspec.json.decode(page, type=Page)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unavailable(f"The transactions of {award_id} are not as the API documents them: {error}.") from None

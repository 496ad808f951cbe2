"""USAspending's POST /api/v2/transactions/, and the rows in its replies."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated
from urllib.parse import quote

import msgspec
import pyarrow as pa
from msgspec import Meta, Raw, Struct

from ledger.errors import Unavailable
from ledger.transactions.staging import SCHEMA
from ledger.web.client import Declined, Web

PAGE_ROWS = 5_000  # the most that it gives; its default is 10
PAGES = 20  # of one award
_READS = 3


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


class _Page(Struct):
    page_metadata: _Paging
    results: list[_Action]


class Endpoint:
    def __init__(self, web: Web, base_url: str) -> None:
        self._web = web
        self._api = f"{base_url.rstrip('/')}/api/v2"
        self.url = f"{self._api}/transactions/"

    def read(self, award_id: str) -> Replies:
        """Pages share no snapshot, so an id that comes twice means that the award changed meanwhile."""
        for _ in range(_READS):
            if replies := self._read_once(award_id):
                return replies
        raise Unavailable(f"The pages of {award_id} repeated a transaction in each of {_READS} reads.")

    def knows(self, award_id: str) -> bool:
        """An unknown award looks like one with no actions, except here."""
        try:
            self._web.json(f"{self._api}/awards/{quote(award_id, safe='')}/", Raw)
        except Declined as declined:
            if declined.status == 404:
                return False
            raise
        return True

    def _read_once(self, award_id: str) -> Replies | None:
        pages: list[Raw] = []
        seen: set[str] = set()
        for number in range(1, PAGES + 1):
            # Any other order has ties, which repeat or lose rows where one page ends.
            request = {"award_id": award_id, "page": number, "limit": PAGE_ROWS, "sort": "id", "order": "asc"}
            pages.append(self._web.json(self.url, Raw, post=request).body)
            page, known = _decode(award_id, pages[-1]), len(seen)
            seen.update(action.id for action in page.results)
            if len(seen) < known + len(page.results):
                return None
            if not page.page_metadata.has_next:
                return Replies(award_id, pages)
        raise Unavailable(f"{award_id} has more than {PAGES} pages of transactions, the limit. Load it with --file.")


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
        for action in _decode(replies.award_id, page).results
    ]
    return pa.Table.from_pylist(rows or [{"award_id": replies.award_id}], SCHEMA)


def _digits(amount: Decimal | None) -> str | None:
    """JSON spells a large float `1e+16`. One that is far past any amount stays so, and counts as unparsed."""
    if amount is None:
        return None
    return f"{amount:f}" if abs(amount.adjusted()) < 40 else str(amount)


def _decode(award_id: str, page: Raw) -> _Page:
    try:
        return msgspec.json.decode(page, type=_Page)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Unavailable(f"The transactions of {award_id} are not as the API documents them: {error}.") from None

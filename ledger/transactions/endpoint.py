"""USAspending's POST /api/v2/transactions/."""

from urllib.parse import quote

from msgspec import Raw

from ledger.errors import Unavailable
from ledger.intake.replies import Replies, decode_page
from ledger.web.client import Declined, Web

PAGE_ROWS = 5_000  # the most that it gives; its default is 10
PAGES = 20  # of one award
_READS = 3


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
            page, known = decode_page(award_id, pages[-1]), len(seen)
            seen.update(action.id for action in page.results)
            if len(seen) < known + len(page.results):
                return None
            if not page.page_metadata.has_next:
                return Replies(award_id, pages)
        raise Unavailable(f"{award_id} has more than {PAGES} pages of transactions, the limit. Load a download.")

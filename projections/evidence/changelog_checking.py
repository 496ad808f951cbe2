"""Checking a target's changelog: its files must be those that the claims lead through, each with its seal."""

from pathlib import PurePosixPath

from ledger.errors import Damaged
from ledger.observer import Observer
from ledger.storage.store import Store
from ledger.verification.verify import Damage, noting
from projections.publishing import changelog_layout as layout
from projections.publishing.changelog_layout import ChangelogReceipt, Claim, is_sealed


class ChangelogCheck:
    def __init__(self, store: Store, observer: Observer) -> None:
        self._store = store
        self._observer = observer
        self.receipt: ChangelogReceipt | None = None
        self.records: dict[str, Claim | ChangelogReceipt] = {}  # by key; each states a head
        self.sizes: list[int] = []
        self.problems: list[Damage] = []
        self.unreferenced: list[str] = []

    def run(self) -> None:
        # In the reverse order of writing, so that a publisher at work causes no alarm.
        with noting(self.problems):
            if receipt := layout.last_receipt(self._store):
                self.receipt = receipt
                self.records[layout.receipt_key(receipt.checkpoint)] = receipt
        listed = {item.key for item in self._store.list(layout.FILES)}
        with noting(self.problems):
            claims = self._claims()
            self._check_files(claims)
            self._check_others(sorted(listed - {layout.file_key(each.checkpoint) for each in claims}))

    @property
    def _last_file(self) -> int:
        """The checkpoint of the last file that the receipt covers."""
        return self.receipt.last_file if self.receipt else 0

    def _claims(self) -> list[Claim]:
        """Each leads to the next. They must reach the receipt's last file, and may go on past it."""
        claims: list[Claim] = []
        previous = 0
        while True:
            key = layout.claim_key(previous)
            data = self._store.read(key)
            if data is None and previous >= self._last_file:
                return claims
            claim = layout.decode(key, data, Claim)
            claims.append(claim)
            self.records[key] = claim
            previous = claim.checkpoint

    def _check_files(self, claims: list[Claim]) -> None:
        for done, claim in enumerate(claims, start=1):
            key = layout.file_key(claim.checkpoint)
            # Only the very last claim may still be waiting for its file.
            is_finished = done < len(claims) or claim.checkpoint <= self._last_file
            with noting(self.problems):
                data = self._store.read(key)
                if data is not None:
                    self.sizes.append(len(data))
                    if not is_sealed(data, claim.head):
                        raise Damaged(key, f"does not match its seal. {layout.REPAIR}")
                elif is_finished:
                    advice = f"Delete the folder {layout.RECEIPTS}, and publish the changelog again"
                    raise Damaged(key, f"is missing. {advice}")
            self._observer.progress("Verifying the changelog", done, len(claims))

    def _check_others(self, keys: list[str]) -> None:
        for key in keys:
            if is_found_by_readers(key):
                self.problems.append(Damage(key, "is no file of the changelog, but lies where readers will find it"))
            else:
                self.unreferenced.append(key)


def is_found_by_readers(path: str) -> bool:
    """Engines that read a folder skip its hidden files, but `*.parquet` finds them in DuckDB and Polars."""
    return path.endswith(".parquet") or not PurePosixPath(path).name.startswith(".")

"""Checking a target's changelog: its files must be those that the claims lead through, each with its seal."""

from pathlib import PurePosixPath

from ledger.errors import Damaged
from ledger.observer import Observer
from ledger.storage.store import Store
from ledger.verification.damage import Damage, noting
from projections.publishing import changelog_layout as layout
from projections.publishing.changelog_layout import Claim, Progress
from projections.publishing.seals import is_sealed


class ChangelogCheck:
    def __init__(self, store: Store, observer: Observer) -> None:
        self._store = store
        self._observer = observer
        self.receipt: Progress | None = None
        self.heads: dict[str, Claim | Progress] = {}  # by the key that states each
        self.sizes: list[int] = []
        self.problems: list[Damage] = []
        self.unreferenced: list[str] = []

    def run(self) -> None:
        # In the reverse order of writing, so that a publisher at work causes no alarm.
        with noting(self.problems):
            if receipt := layout.last_receipt(self._store):
                self.receipt = self.heads[layout.receipt_key(receipt.checkpoint)] = receipt
        listed = [item.key for item in self._store.list(layout.FILES)]
        with noting(self.problems):
            claims = self._claims()
            self._check_files(claims)
            self._check_others(sorted({*listed} - {layout.file_key(each.checkpoint) for each in claims}))

    def _claims(self) -> list[Claim]:
        claims: list[Claim] = []
        previous, last = 0, self.receipt.last_file if self.receipt else 0
        while (data := self._store.read(key := layout.claim_key(previous))) is not None or previous < last:
            claims.append(layout.decode(key, data, Claim))
            self.heads[key], previous = claims[-1], claims[-1].checkpoint
        return claims

    def _check_files(self, claims: list[Claim]) -> None:
        for done, claim in enumerate(claims, start=1):
            key = layout.file_key(claim.checkpoint)
            is_finished = done < len(claims) or (self.receipt and claim.checkpoint <= self.receipt.last_file)
            with noting(self.problems):
                if (data := self._store.read(key)) is not None:
                    self.sizes.append(len(data))
                    if not is_sealed(data, claim.head):
                        raise Damaged(key, f"does not match its seal. {layout.REPAIR}")
                elif is_finished:
                    raise Damaged(
                        key, f"is missing. Delete the folder {layout.RECEIPTS}, and publish the changelog again"
                    )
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

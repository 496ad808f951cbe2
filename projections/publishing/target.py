"""A place that is published to, and what it holds."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import NamedTuple

import msgspec

from ledger.api import Ledger
from ledger.errors import Damaged, Refused, Unavailable
from ledger.storage.apart import TARGET_FOLDERS, require_apart, require_off_ledgers
from ledger.storage.opening import open_store
from ledger.storage.store import Listed, Store, sha256
from ledger.storage.urls import Url
from projections.publishing import layout
from projections.publishing.layout import Pointer
from projections.publishing.receipt import Evidence, Output, Receipt, readable_json


class DamagedReceipt(Refused):
    """A publisher does not go past one by itself, since only the receipt says which views were dropped."""

    def __init__(self, damage: Damaged) -> None:
        super().__init__(
            f"{damage.key} {damage.problem}. Restore it from a copy. Or delete it, publish again with `drop=` for each "
            "view that was dropped, and then delete any older pointer that `verify` names. Readers keep their rows."
        )


class PointerKey(NamedTuple):
    checkpoint: int
    number: int
    key: str
    modified: datetime


@dataclass(frozen=True)
class Contents:
    """One publication's folder, as it was listed. `files` is by path within it."""

    folder: str
    files: dict[str, Listed]

    @property
    def receipts(self) -> list[int]:
        return sorted(int(match["number"]) for path in self.files if (match := layout.RECEIPT.fullmatch(path)))

    @property
    def receipt_key(self) -> str | None:
        """The receipt that counts. Without one, the folder is an unfinished attempt."""
        return self.files[layout.receipt_name(self.receipts[-1])].key if self.receipts else None


class Target:
    def __init__(self, store: Store) -> None:
        self.store = store

    @classmethod
    def of(cls, ledger: Ledger, to: Url | Store | None) -> "Target":
        """By default, `published` in the ledger."""
        store = open_store(f"{ledger.url.rstrip('/')}/published" if to is None else to, ledger.storage_options)
        require_apart(store, ledger.storage_options)
        for folder in TARGET_FOLDERS:  # each may be a link
            if path := store.path(folder):
                require_off_ledgers(path)
        return cls(store)

    def pointers(self) -> list[PointerKey]:
        """Lowest first."""
        return [
            PointerKey(int(match["checkpoint"]), int(match["number"]), item.key, item.modified)
            for item in self.store.list(layout.POINTERS)
            if (match := layout.POINTER.fullmatch(item.key))
        ]

    def pointer(self, key: str) -> Pointer | None:
        """None if it has been pruned since it was listed."""
        data = self.store.read(key)
        try:
            return None if data is None else msgspec.json.decode(data, type=Pointer)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Damaged(key, f"is not a valid pointer ({error})") from None

    def contents(self, folder: str) -> Contents:
        return Contents(folder, {item.key.removeprefix(f"{folder}/"): item for item in self.store.list(folder)})

    def evidence(self, key: str) -> Evidence | None:
        """Of a receipt. None if it has been pruned since it was listed."""
        data = self.store.read(key)
        return None if data is None else self.evidence_in(key, data)

    def evidence_in(self, key: str, data: bytes) -> Evidence:
        try:
            return Receipt.decode(f"{self.store.url}/{key}", data).evidence
        except Damaged as damage:
            raise DamagedReceipt(damage) from None

    def lost(self, folder: str, outputs: list[Output]) -> list[str]:
        """The keys of a publication's files that are missing or have another size."""
        homes = {layout.home_of(folder, output) for output in outputs}
        sizes = {item.key: item.bytes for home in homes for item in self.store.list(home)}
        return [key for output in outputs if sizes.get(key := layout.key_of(folder, output)) != output.bytes]

    def publications(self) -> list[tuple[int, Contents]]:
        """Each with its checkpoint, lowest first."""
        found: dict[tuple[int, str], dict[str, Listed]] = defaultdict(dict)
        for item in self.store.list(layout.PUBLICATIONS):
            name, _, path = item.key.removeprefix(f"{layout.PUBLICATIONS}/").partition("/")
            if match := layout.FOLDER.fullmatch(name):
                found[int(match["checkpoint"]), f"{layout.PUBLICATIONS}/{name}"][path] = item
        return [(checkpoint, Contents(folder, files)) for (checkpoint, folder), files in found.items()]

    def claim(self, ledger_id: str) -> None:
        """Checkpoints of two ledgers do not compare, so a target serves one."""
        ours = readable_json({"ledger": ledger_id})
        owner = self.store.read(layout.OWNER)
        if owner is None:
            owner = self.settle(layout.OWNER, ours)
            if owner == ours and self.store.create(layout.OWNER, ours, sha256(ours)):
                self.store.delete(layout.OWNER)
                raise Refused(f"{self.store.url} ignores If-None-Match, so one publisher could overwrite another.")
        if owner != ours:
            raise Refused(f"{self.store.url} belongs to another ledger, by its {layout.OWNER}. Give another `to=`.")

    def settle(self, key: str, data: bytes) -> bytes:
        """Create an object unless it exists, and return what is there. That may be ours even after a refusal."""
        found = data if self.store.create(key, data, sha256(data)) else self.store.read(key)
        if found is None:
            raise Unavailable(f"{key} in {self.store.url} was said to exist, but cannot be read.")
        return found

    def remove(self, keys: Iterable[str]) -> None:
        """In the order given. On disk, the folders that this empties go too."""
        folders = set()
        for key in keys:
            self.store.delete(key)
            folders |= {str(parent) for parent in PurePosixPath(key).parents if len(parent.parts) > 1}
        for folder in sorted(folders, reverse=True):
            if path := self.store.path(folder):
                with suppress(OSError):
                    path.rmdir()

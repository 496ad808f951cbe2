"""A place that is published to, and what it holds."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import NamedTuple

import msgspec

from ledger.core import LedgerCore
from ledger.errors import Damaged, Refused, Unavailable
from ledger.storage.apart import TARGET_FOLDERS, TARGET_OWNER, require_apart, require_off_ledgers
from ledger.storage.opening import open_store
from ledger.storage.store import Listed, Store, sha256
from ledger.storage.urls import Url
from projections.publishing import layout
from projections.publishing.choosing import require_in_log
from projections.publishing.layout import Pointer
from projections.publishing.receipt import Evidence, Output, Receipt, readable_json


class DamagedReceipt(Refused):
    """This stops a publisher, since only the receipt says which views were dropped."""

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
        """Their numbers, lowest first."""
        matches = map(layout.RECEIPT.fullmatch, self.files)
        return sorted(int(match["number"]) for match in matches if match)

    @property
    def checkpoint(self) -> int:
        return int(PurePosixPath(self.folder).name.partition("_")[0])

    @property
    def receipt_key(self) -> str | None:
        """The receipt that counts. Without one, the folder is of an unfinished attempt."""
        return self.files[layout.receipt_name(self.receipts[-1])].key if self.receipts else None


class Target:
    def __init__(self, store: Store) -> None:
        self.store = store

    @classmethod
    def of(cls, ledger: LedgerCore, to: Url | Store | None) -> "Target":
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

    def pointers_of(self, ledger: LedgerCore) -> list[PointerKey]:
        """`pointers`, refused unless the highest comes from this ledger's log."""
        pointers = self.pointers()
        if pointers and (highest := self.pointer(pointers[-1].key)):
            require_in_log(ledger, highest.checkpoint, highest.head, self.store.url)
        return pointers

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
        """What a receipt states. None if it has been pruned since it was listed."""
        data = self.store.read(key)
        return None if data is None else self.evidence_in(key, data)

    def evidence_in(self, key: str, data: bytes) -> Evidence:
        try:
            return Receipt.decode(f"{self.store.url}/{key}", data).evidence
        except Damaged as damage:
            raise DamagedReceipt(damage) from None

    def missing(self, folder: str, outputs: list[Output]) -> list[str]:
        """The keys of a publication's files that are missing or have another size."""
        folders = {layout.folder_of(folder, output) for output in outputs}
        sizes = {item.key: item.bytes for each in folders for item in self.store.list(each)}
        expected = {layout.key_of(folder, output): output.bytes for output in outputs}
        return [key for key, size in expected.items() if sizes.get(key) != size]

    def publications(self) -> list[Contents]:
        """Lowest first."""
        found: dict[str, dict[str, Listed]] = defaultdict(dict)
        for item in self.store.list(layout.PUBLICATIONS):
            name, _, path = item.key.removeprefix(f"{layout.PUBLICATIONS}/").partition("/")
            if layout.FOLDER.fullmatch(name):
                found[f"{layout.PUBLICATIONS}/{name}"][path] = item
        return [Contents(folder, files) for folder, files in found.items()]

    def claim(self, ledger_id: str) -> None:
        """Checkpoints of two ledgers do not compare, so a target serves one."""
        ours = readable_json({"ledger": ledger_id})
        owner = self.store.read(TARGET_OWNER)
        if owner is None:
            owner = self.put_if_absent(TARGET_OWNER, ours)
            # Creating it a second time must fail, or no later conditional write can be trusted.
            if owner == ours and self.store.create(TARGET_OWNER, ours, sha256(ours)):
                self.store.delete(TARGET_OWNER)
                raise Refused(f"{self.store.url} ignores If-None-Match, so one publisher could overwrite another.")
        if owner != ours:
            raise Refused(f"{self.store.url} belongs to another ledger, by its {TARGET_OWNER}. Give another `to=`.")

    def put_if_absent(self, key: str, data: bytes) -> bytes:
        """Return the stored bytes, whoever wrote them. A write whose reply was lost may find its own."""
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

"""The changelog in a target.

changelog/CHECKPOINT.parquet              sealed with the head of that checkpoint
changelog-receipts/CHECKPOINT.json        everything up to that checkpoint is there
changelog-receipts/CHECKPOINT-next.json   a claim: which file follows the one of that checkpoint; 0 for the first

A file's name is its checkpoint, so two forks of a log could each add another name. They cannot both make the claim.
"""

import re
from typing import TypeVar

import msgspec
from msgspec import Struct

from ledger.errors import Damaged
from ledger.model.events import Digest
from ledger.storage.store import Store
from projections.publishing.receipt import readable_json
from projections.publishing.seals import BLANK, is_sealed, sealed

FILES = "changelog"
RECEIPTS = "changelog-receipts"
FILE = re.compile(rf"{FILES}/\d{{20}}\.parquet")
RECEIPT = re.compile(rf"{RECEIPTS}/\d{{20}}\.json")
REPAIR = f"Delete it and the folder {RECEIPTS}, and publish the changelog again"

_RECENT = 32  # checkpoints, among which the last receipt is looked for first


class Claim(Struct, frozen=True, kw_only=True):
    """Which file comes next."""

    checkpoint: int
    head: Digest


class ChangelogReceipt(Struct, frozen=True, kw_only=True):
    """Everything up to a checkpoint is there. The counts are of all the files so far."""

    checkpoint: int
    head: Digest
    last_file: int = 0  # its checkpoint
    files: int = 0
    rows: int = 0
    bytes: int = 0


Record = TypeVar("Record", Claim, ChangelogReceipt)


def file_key(checkpoint: int) -> str:
    return f"{FILES}/{checkpoint:020d}.parquet"


def receipt_key(checkpoint: int) -> str:
    return f"{RECEIPTS}/{checkpoint:020d}.json"


def claim_key(previous: int) -> str:
    return f"{RECEIPTS}/{previous:020d}-next.json"


def encode(key: str, record: Claim | ChangelogReceipt) -> bytes:
    return sealed(readable_json(msgspec.structs.asdict(record) | {"seal": BLANK}), key)


def decode(key: str, data: bytes | None, kind: type[Record]) -> Record:
    if data is None or not is_sealed(data, key):
        raise Damaged(key, f"is missing or does not match its seal. {REPAIR}")
    return msgspec.json.decode(data, type=kind)


def has_files(store: Store) -> bool:
    return any(FILE.fullmatch(item.key) for item in store.list(FILES))


def last_receipt(store: Store, near: int = 0) -> ChangelogReceipt | None:
    """`near` is a checkpoint that it is probably close to. The end of the folder is then listed first."""
    keys = _receipt_keys(store, after=receipt_key(near - _RECENT)) if near > _RECENT else []
    keys = keys or _receipt_keys(store, after="")
    return decode(keys[-1], store.read(keys[-1]), ChangelogReceipt) if keys else None


def _receipt_keys(store: Store, after: str) -> list[str]:
    return [item.key for item in store.list(RECEIPTS, after) if RECEIPT.fullmatch(item.key)]

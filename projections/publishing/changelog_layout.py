"""The changelog in a target.

changelog/CHECKPOINT.parquet              sealed with the head of that checkpoint
changelog-receipts/CHECKPOINT.json        everything up to that checkpoint is there
changelog-receipts/CHECKPOINT-next.json   a claim: which file follows the one of that checkpoint; 0 for the first

A file's name is its checkpoint, so two forks of a log could each add another name. They cannot both make the claim.

Each file carries its own digest, its seal, so that one write both adds it and vouches for it. It is written with
`BLANK` in it, whose zeros are then replaced. A seal also covers a subject, the file's key or a head, so that a sound
file in the wrong place fails too.
"""

import re
from mmap import mmap
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from ledger.errors import Damaged
from ledger.model.events import Digest
from ledger.storage.store import Store, sha256
from projections.publishing.receipt import readable_json

FILES = "changelog"
RECEIPTS = "changelog-receipts"
FILE = re.compile(rf"{FILES}/\d{{20}}\.parquet")
RECEIPT = re.compile(rf"{RECEIPTS}/\d{{20}}\.json")
REPAIR = f"Delete it and the folder {RECEIPTS}, and publish the changelog again"
_LABEL = b"award-ledger-seal:"
_DIGITS = 64
BLANK = _LABEL.decode() + "0" * _DIGITS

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
    data = readable_json(msgspec.structs.asdict(record) | {"seal": BLANK})
    start, digits = _seal_in(data, key)
    return data[:start] + digits + data[start + _DIGITS :]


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


def seal_file(path: Path, subject: str) -> None:
    """In place, so that a large file needs no copy in memory."""
    with path.open("r+b") as file, mmap(file.fileno(), 0) as data:
        start, digits = _seal_in(data, subject)
        data[start : start + _DIGITS] = digits


def is_sealed(data: bytes, subject: str) -> bool:
    start, digits = _seal_in(data, subject)
    return data.startswith(digits, start)


def _seal_in(data: bytes | mmap, subject: str) -> tuple[int, bytes]:
    """Where the digits of the last seal start, and what they must be: a digest of the subject and all other bytes."""
    start = data.rfind(_LABEL) + len(_LABEL)
    before, after = memoryview(data)[:start], memoryview(data)[start + _DIGITS :]
    return start, sha256(f"{subject} {sha256(before)} {sha256(after)}".encode()).encode()

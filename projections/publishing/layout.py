"""The names in a publication target. Only a key that these patterns match is ever deleted.

ledger.json                                           whose target this is
pointers/CHECKPOINT-NUMBER.json                       the highest wins
publications/CHECKPOINT_EDITION/receipt-NUMBER.json   each holds all that the one before it does
publications/CHECKPOINT_EDITION/segments-ATTEMPT.json
publications/CHECKPOINT_EDITION/VIEW-ATTEMPT/part-00000.parquet

Two runs may split the same rows differently, so they never share a folder. The receipt says whose files count.
"""

import re

from msgspec import Struct

from ledger.model.events import Digest
from ledger.storage.store import sha256
from projections.evidence.receipt import Output, Receipt

OWNER = "ledger.json"
POINTERS = "pointers"
PUBLICATIONS = "publications"

FOLDER = re.compile(r"(?P<checkpoint>\d{20})_(\d{4}-\d\d-\d\d(T\d{6})?|empty)")
POINTER = re.compile(rf"{POINTERS}/(?P<checkpoint>\d{{20}})-(?P<number>\d{{3}})\.json")
RECEIPT = re.compile(r"receipt-(?P<number>\d{3})\.json")
_LEFT_BY_A_KILL = r"\.[0-9a-f]{16}\.tmp"
OUTPUT = re.compile(
    rf"segments-[0-9a-f]{{16}}\.json|(?P<view>[a-z][a-z0-9_]*)-[0-9a-f]{{16}}/(part-\d+\.parquet|{_LEFT_BY_A_KILL})"
)


class Pointer(Struct, frozen=True, kw_only=True):
    """All that a reader needs. Paths are relative to the target."""

    checkpoint: int
    head: Digest
    history_version: int
    edition: str | None
    receipt: str
    receipt_sha256: Digest
    segments: str
    views: dict[str, str]  # each one's folder

    @classmethod
    def to(cls, key: str, data: bytes) -> "Pointer":
        evidence, folder = Receipt.decode(key, data).evidence, key.rpartition("/")[0]
        return cls(
            checkpoint=evidence.checkpoint,
            head=evidence.head,
            history_version=evidence.history_version,
            edition=evidence.edition,
            receipt=key,
            receipt_sha256=sha256(data),
            segments=next(f"{folder}/{each.path}" for each in evidence.outputs if not each.view),
            views={each.view: f"{folder}/{folder_of(each)}" for each in evidence.outputs if each.view},
        )


def publication_folder(checkpoint: int, edition: str | None) -> str:
    """No `:`, which Hadoop and Windows refuse, and no `=`, which engines take for a partition."""
    return f"{PUBLICATIONS}/{checkpoint:020d}_{(edition or 'empty').replace(':', '')}"


def pointer_key(checkpoint: int, number: int) -> str:
    return f"{POINTERS}/{checkpoint:020d}-{number:03d}.json"


def receipt_name(number: int) -> str:
    return f"receipt-{number:03d}.json"


def folder_of(output: Output) -> str:
    return output.path.rpartition("/")[0]

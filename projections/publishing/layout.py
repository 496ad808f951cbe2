"""The names in a publication target. Only a key that these patterns match is ever deleted.

ledger.json                                           whose target this is
pointers/CHECKPOINT-NUMBER.json                       the highest wins
publications/CHECKPOINT_EDITION/receipt-NUMBER.json   each names all the files that the one before it does
publications/CHECKPOINT_EDITION/segments-ATTEMPT.json
publications/CHECKPOINT_EDITION/VIEW-vVERSION-ATTEMPT/part-00000.parquet

Two attempts may split the same rows differently, so they never share a folder. The receipt says whose files count.
VERSION is the projector's. A folder without one was written before versions were recorded, and is the oldest.
A view whose rows have not changed stays in the earlier publication's folder, and later receipts name it there.
"""

import math
import re

from msgspec import Struct

from ledger.model.events import Digest
from ledger.storage.store import sha256
from projections.publishing.receipt import Evidence, Output, Receipt

POINTERS = "pointers"
PUBLICATIONS = "publications"
KEEP = "keep"  # an empty file in the folder of a publication that is never pruned

FOLDER = re.compile(r"\d{20}_(\d{4}-\d\d-\d\d(T\d{6})?|empty)")
POINTER = re.compile(rf"{POINTERS}/(?P<checkpoint>\d{{20}})-(?P<number>\d{{3}})\.json")
RECEIPT = re.compile(r"receipt-(?P<number>\d{3})\.json")
_LEFT_BY_A_KILL = r"\.[0-9a-f]{16}\.tmp"
_VIEW_FOLDER = re.compile(r"(?P<view>[a-z][a-z0-9_]*)(-v(?P<version>-?\d+))?-[0-9a-f]{16}")
OUTPUT = re.compile(rf"segments-[0-9a-f]{{16}}\.json|{_VIEW_FOLDER.pattern}/(part-\d+\.parquet|{_LEFT_BY_A_KILL})")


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
        evidence, folder = Receipt.decode(key, data).evidence, parent(key)
        return cls(
            checkpoint=evidence.checkpoint,
            head=evidence.head,
            history_version=evidence.history_version,
            edition=evidence.edition,
            receipt=key,
            receipt_sha256=sha256(data),
            segments=next(f"{folder}/{each.path}" for each in evidence.outputs if not each.view),
            views={view: parent(key_of(folder, files[0])) for view, files in served(evidence).items()},
        )


def publication_folder(checkpoint: int, edition: str | None) -> str:
    """No `:`, which Hadoop and Windows refuse, and no `=`, which engines take for a partition."""
    return f"{PUBLICATIONS}/{checkpoint:020d}_{(edition or 'empty').replace(':', '')}"


def pointer_key(checkpoint: int, number: int) -> str:
    return f"{POINTERS}/{checkpoint:020d}-{number:03d}.json"


def receipt_name(number: int) -> str:
    return f"receipt-{number:03d}.json"


def segment_list_path(attempt: str) -> str:
    return f"segments-{attempt}.json"


def view_file_path(view: str, version: int, attempt: str, number: int) -> str:
    return f"{view}-v{version}-{attempt}/part-{number:05d}.parquet"


def version_in(path: str) -> float:
    """The version of the projector that wrote a file or folder of a publication."""
    match = _VIEW_FOLDER.match(path)
    return int(match["version"]) if match and match["version"] else -math.inf


def versions(outputs: list[Output]) -> dict[str | None, float]:
    """The newest version of each view, which is the last. None stands for the segment list."""
    return {output.view: version_in(output.path) for output in outputs}


def served(evidence: Evidence) -> dict[str, list[Output]]:
    """The files that readers are led to, for each view."""
    newest = {output.view: parent(output.path) for output in evidence.outputs if output.view}
    return {
        view: [output for output in evidence.outputs if parent(output.path) == folder]
        for view, folder in newest.items()
        if view not in evidence.dropped_views
    }


def folder_of(folder: str, output: Output) -> str:
    """The folder of the publication that holds a file, given that of the one whose receipt names it."""
    return f"{PUBLICATIONS}/{output.publication}" if output.publication else folder


def key_of(folder: str, output: Output) -> str:
    return f"{folder_of(folder, output)}/{output.path}".lstrip("/")


def parent(key: str) -> str:
    return key.rpartition("/")[0]

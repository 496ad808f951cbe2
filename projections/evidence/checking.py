"""Checking a pack, a publication or a whole target against its receipts."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, Literal

from msgspec import Struct

from ledger.api import Ledger
from ledger.errors import Damaged, Refused
from ledger.log.entry import entry_key
from ledger.observer import Observer
from ledger.storage.opening import open_store
from ledger.storage.store import Listed, Store, file_sha256, sha256
from ledger.storage.urls import Url
from ledger.verification.problems import Problem, noting
from projections.publishing import layout
from projections.publishing.layout import Pointer
from projections.publishing.receipt import PACK_RECEIPT, Evidence, Output, Receipt
from projections.publishing.target import Contents, Target

Place = Literal["pack", "publication", "target"]

_REMOTE_BYTES = 512 * 2**20  # a store's object is read whole


class ReceiptCheck(Struct, frozen=True, kw_only=True):
    ok: bool
    kind: Place
    receipts: list[str]
    checkpoint: int | None  # in a target, the one that readers follow
    head: str | None
    files: int
    bytes: int
    problems: list[Problem]
    unreferenced: list[str]  # no receipt names them, and no glob of a view's folder finds them


def kind_of(store: Store) -> Place | None:
    """What has receipts here. None for a ledger, or for nothing."""
    if store.read(entry_key(0)) is not None:
        return None
    if store.read(layout.OWNER) is not None:
        return "target"
    if store.read(PACK_RECEIPT) is not None:
        return "pack"
    if layout.FOLDER.fullmatch(PurePosixPath(store.url).name) or store.read(layout.receipt_name(1)) is not None:
        return "publication"
    return None


def verify_receipts(
    place: Url | Store,
    *,
    head: str | None = None,
    ledger: Ledger | None = None,
    observer: Observer | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> ReceiptCheck:
    """Check every file. Some receipt must carry `head`, and each receipt's head must be in the log of `ledger`."""
    store = open_store(place, storage_options)
    kind = kind_of(store)
    if kind is None:
        raise Refused(f"{store.url} has no receipt, so it is no finished pack or publication.")
    return _Checker(store, ledger, observer or Observer()).run(kind, head)


class _Checker:
    def __init__(self, store: Store, ledger: Ledger | None, observer: Observer) -> None:
        self._store = store
        self._ledger = ledger
        self._observer = observer
        self._checked: dict[str, Evidence] = {}
        self._followed: Evidence | None = None  # through the highest pointer
        self._problems: list[Problem] = []
        self._unreferenced: list[str] = []

    def run(self, kind: Place, head: str | None) -> ReceiptCheck:
        target = Target(self._store)
        if kind == "target":
            self._check_target(target)
        else:
            contents = target.contents("")
            self._check(contents, PACK_RECEIPT if kind == "pack" else contents.receipt_key or layout.receipt_name(1))
        checked = [*self._checked.values()]
        if head and head.lower() not in {each.head for each in checked}:
            self._problems.append(Problem(self._store.url, f"has no receipt with the head {head}"))
        outputs = [output for each in checked for output in each.outputs]
        last = self._followed or (checked[-1] if checked else None)
        return ReceiptCheck(
            ok=not self._problems,
            kind=kind,
            receipts=[*self._checked],
            checkpoint=last.checkpoint if last else None,
            head=last.head if last else None,
            files=len(outputs),
            bytes=sum(output.bytes for output in outputs),
            problems=self._problems,
            unreferenced=self._unreferenced,
        )

    def _check_target(self, target: Target) -> None:
        if self._store.read(PACK_RECEIPT) is not None:  # a pack was exported to the same folder
            everything = target.contents("").files
            packs = {key: item for key, item in everything.items() if "/" not in key and key != layout.OWNER}
            self._check(Contents("", packs), PACK_RECEIPT)
        self._check_pointers(target)
        for _, contents in target.publications():
            if contents.receipt_key:
                self._check(contents, contents.receipt_key)
            else:
                self._unreferenced += [item.key for item in contents.files.values()]
        has_publication = any(key != PACK_RECEIPT for key in self._checked)
        if not has_publication and not self._problems:
            self._problems.append(Problem(f"{layout.PUBLICATIONS}/", "holds no finished publication"))

    def _check_pointers(self, target: Target) -> None:
        self._problems += [
            Problem(item.key, "is not a pointer, but lies where readers look for the highest")
            for item in self._store.list(layout.POINTERS)
            if item.key.endswith(".json") and not layout.POINTER.fullmatch(item.key)
        ]
        highest_by_checkpoint = {each.checkpoint: each for each in target.pointers()}
        for each in highest_by_checkpoint.values():
            with noting(self._problems):
                if (pointer := target.pointer(each.key)) is None:
                    continue
                folder = layout.publication_folder(each.checkpoint, pointer.edition)
                key = f"{folder}/{layout.receipt_name(each.number)}"
                if (data := self._store.read(key)) is None:
                    raise Damaged(key, f"is missing, though {each.key} leads to it")
                if pointer != Pointer.to(key, data):
                    raise Damaged(each.key, f"does not match {key}")
                self._followed = Receipt.decode(key, data).evidence

    def _check(self, contents: Contents, key: str) -> None:
        with noting(self._problems):
            evidence = self._checked[key] = Receipt.decode(key, self._store.read(key)).evidence
            for done, output in enumerate(evidence.outputs, start=1):
                with noting(self._problems):
                    self._check_output(f"{contents.folder}/{output.path}".lstrip("/"), output, contents.files)
                self._observer.progress("Verifying files", done, len(evidence.outputs))
            self._check_others(contents, evidence)
            if self._ledger and not self._ledger.has_entry(evidence.checkpoint, evidence.head):
                raise Damaged(key, f"has a head that is not entry {evidence.checkpoint} of {self._ledger.url}")

    def _check_output(self, key: str, output: Output, files: dict[str, Listed]) -> None:
        if output.path not in files:
            raise Damaged(key, "is missing")
        if (size := files[output.path].bytes) != output.bytes:
            raise Damaged(key, f"has {size:,} bytes where the receipt says {output.bytes:,}")
        path = self._store.path(key)
        if not path and size > _REMOTE_BYTES:
            raise Refused(f"{key} is over {_REMOTE_BYTES:,} bytes. Copy {self._store.url} to disk, and verify that.")
        digest = file_sha256(path) if path else sha256(self._store.read(key) or b"")
        if digest != output.sha256:
            raise Damaged(key, "does not match its SHA-256")

    def _check_others(self, contents: Contents, evidence: Evidence) -> None:
        named = {PACK_RECEIPT, *(output.path for output in evidence.outputs)}
        globbed = {layout.folder_of(output) for output in evidence.outputs if output.view}
        for path, item in contents.files.items():
            if path in named or layout.RECEIPT.fullmatch(path):
                continue
            # Engines that read a folder skip its hidden files, but `*.parquet` finds them in DuckDB and Polars.
            is_read = path.endswith(".parquet") or not PurePosixPath(path).name.startswith(".")
            if is_read and path.partition("/")[0] in globbed:
                self._problems.append(Problem(item.key, "is not in the receipt, but lies where readers will find it"))
            else:
                self._unreferenced.append(item.key)

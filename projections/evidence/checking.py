"""Checking a pack, a publication or a whole target against its receipts."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, Literal

from msgspec import Struct

from ledger.api import Ledger
from ledger.core import LedgerCore
from ledger.errors import Damaged, Refused
from ledger.log.entry import entry_key
from ledger.observer import Observer
from ledger.storage.apart import TARGET_OWNER
from ledger.storage.opening import open_store
from ledger.storage.store import Listed, Store, file_sha256, sha256
from ledger.storage.urls import Url
from ledger.verification.verify import Damage, noting
from projections.evidence.changelog_checking import ChangelogCheck, is_found_by_readers
from projections.publishing import changelog_layout, layout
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
    problems: list[Damage]
    unreferenced: list[str]  # no receipt names them, and no glob of a view's folder finds them

    def __bool__(self) -> bool:
        return self.ok


def kind_of(store: Store) -> Place | None:
    """What has receipts here. None for a ledger, or for nothing."""
    if store.read(entry_key(0)) is not None:
        return None
    if store.read(TARGET_OWNER) is not None:
        return "target"
    if store.read(PACK_RECEIPT) is not None:
        return "pack"
    if layout.FOLDER.fullmatch(PurePosixPath(store.url).name) or store.read(layout.receipt_name(1)) is not None:
        return "publication"
    return None


def has_receipts(place: Url, *, storage_options: Mapping[str, Any] | None = None) -> bool:
    """Whether this is a pack, a publication or a target of `publish`, which `verify_receipts` checks."""
    return kind_of(open_store(place, storage_options)) is not None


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
    checker = _Checker(store, ledger.core.pinned() if ledger else None, observer or Observer(), storage_options)
    return checker.run(kind, head)


class _Checker:
    def __init__(
        self, store: Store, ledger: LedgerCore | None, observer: Observer, storage_options: Mapping[str, Any] | None
    ) -> None:
        self._store = store
        self._ledger = ledger
        self._observer = observer
        self._storage_options = storage_options
        self._changelog = ChangelogCheck(store, observer)
        self._receipts: dict[str, Evidence] = {}  # by key
        self._followed: Evidence | None = None  # through the highest pointer
        self._files: dict[str, int] = {}  # the size of each that was checked, by key
        self._problems: list[Damage] = []
        self._unreferenced: list[str] = []

    def run(self, kind: Place, head: str | None) -> ReceiptCheck:
        target = Target(self._store)
        if kind == "target":
            self._check_target(target)
        elif kind == "pack":
            self._check_receipt(target.contents(""), PACK_RECEIPT)
        else:
            contents = target.contents("")
            self._check_receipt(contents, contents.receipt_key or layout.receipt_name(1))
        heads = {each.head for each in self._receipts.values()}
        heads.update(each.head for each in self._changelog.records.values())
        if head and head.lower() not in heads:
            self._problems.append(Damage(self._store.url, f"has no receipt with the head {head}"))
        return self._result(kind)

    def _result(self, kind: Place) -> ReceiptCheck:
        changelog = self._changelog
        newest = next(reversed(self._receipts.values()), None)
        last = self._followed or newest or changelog.receipt
        sizes = [*self._files.values(), *changelog.sizes]
        accounted_for = {*self._files, *(each.key for each in self._problems)}
        return ReceiptCheck(
            ok=not self._problems,
            kind=kind,
            receipts=[*self._receipts, *filter(changelog_layout.RECEIPT.fullmatch, changelog.records)],
            checkpoint=last.checkpoint if last else None,
            head=last.head if last else None,
            files=len(sizes),
            bytes=sum(sizes),
            problems=list(dict.fromkeys(self._problems)),  # several receipts may name one folder
            unreferenced=[key for key in self._unreferenced if key not in accounted_for],
        )

    def _check_target(self, target: Target) -> None:
        if self._store.read(PACK_RECEIPT) is not None:  # a pack was exported to the same folder
            everything = target.contents("").files
            of_pack = {key: item for key, item in everything.items() if "/" not in key and key != TARGET_OWNER}
            self._check_receipt(Contents("", of_pack), PACK_RECEIPT)
        self._check_pointers(target)
        for contents in target.publications():
            if contents.receipt_key:
                self._check_receipt(contents, contents.receipt_key)
            else:
                self._unreferenced += [item.key for item in contents.files.values()]
        self._check_changelog()
        has_publication = self._changelog.records or any(key != PACK_RECEIPT for key in self._receipts)
        if not has_publication and not self._problems:
            self._problems.append(Damage(f"{layout.PUBLICATIONS}/", "holds no finished publication"))

    def _check_changelog(self) -> None:
        self._changelog.run()
        self._problems += self._changelog.problems
        self._unreferenced += self._changelog.unreferenced
        with noting(self._problems):
            for key, stated in self._changelog.records.items():
                self._require_in_log(key, stated.checkpoint, stated.head)

    def _check_pointers(self, target: Target) -> None:
        self._problems += [
            Damage(item.key, "is not a pointer, but lies where readers look for the highest")
            for item in self._store.list(layout.POINTERS)
            if item.key.endswith(".json") and not layout.POINTER.fullmatch(item.key)
        ]
        highest_by_checkpoint = {each.checkpoint: each for each in target.pointers()}
        for each in highest_by_checkpoint.values():
            with noting(self._problems):
                pointer = target.pointer(each.key)
                if pointer is None:  # it has just been pruned
                    continue
                folder = layout.publication_folder(each.checkpoint, pointer.edition)
                key = f"{folder}/{layout.receipt_name(each.number)}"
                data = self._store.read(key)
                if data is None:
                    raise Damaged(key, f"is missing, though {each.key} leads to it")
                if pointer != Pointer.to(key, data):
                    raise Damaged(each.key, f"does not match {key}")
                self._followed = Receipt.decode(key, data).evidence

    def _check_receipt(self, contents: Contents, key: str) -> None:
        with noting(self._problems):
            evidence = Receipt.decode(key, self._store.read(key)).evidence
            self._receipts[key] = evidence
            self._check_files(self._store, contents, [each for each in evidence.outputs if not each.publication])
            self._unreferenced += [
                item.key
                for path, item in contents.files.items()
                if not (path in (PACK_RECEIPT, layout.KEEP) or layout.RECEIPT.fullmatch(path))
            ]
            self._check_earlier_files(contents, evidence)
            self._require_in_log(key, evidence.checkpoint, evidence.head)

    def _check_earlier_files(self, contents: Contents, evidence: Evidence) -> None:
        """The files of unchanged views, which lie in the folders of earlier publications."""
        for name in sorted({each.publication for each in evidence.outputs if each.publication}):
            store = self._store if contents.folder else self._surrounding_target()
            outputs = [each for each in evidence.outputs if each.publication == name]
            self._check_files(store, Target(store).contents(f"{layout.PUBLICATIONS}/{name}"), outputs)

    def _surrounding_target(self) -> Store:
        """Two folders up, where only one publication is being checked."""
        if folder := self._store.path(""):
            return open_store(folder.resolve().parent.parent)
        return open_store(self._store.url.rsplit("/", 2)[0], self._storage_options)

    def _require_in_log(self, key: str, checkpoint: int, head: str) -> None:
        if self._ledger and not self._ledger.has_entry(checkpoint, head):
            raise Damaged(key, f"has a head that is not entry {checkpoint} of {self._ledger.url}")

    def _check_files(self, store: Store, contents: Contents, outputs: list[Output]) -> None:
        for done, output in enumerate(outputs, start=1):
            key = f"{contents.folder}/{output.path}".lstrip("/")
            if key not in self._files:
                self._files[key] = output.bytes
                with noting(self._problems):
                    _check_file(store, key, output, contents.files.get(output.path))
            self._observer.progress("Verifying files", done, len(outputs))
        view_folders = {layout.parent(output.path) for output in outputs if output.view}
        for path, item in contents.files.items():
            if path.partition("/")[0] in view_folders and is_found_by_readers(path) and item.key not in self._files:
                self._problems.append(Damage(item.key, "is not in the receipt, but lies where readers will find it"))


def _check_file(store: Store, key: str, output: Output, listed: Listed | None) -> None:
    if listed is None:
        raise Damaged(key, "is missing")
    if listed.bytes != output.bytes:
        raise Damaged(key, f"has {listed.bytes:,} bytes where the receipt says {output.bytes:,}")
    path = store.path(key)
    if not path and listed.bytes > _REMOTE_BYTES:
        raise Refused(f"{key} is over {_REMOTE_BYTES:,} bytes. Copy {store.url} to disk, and verify that.")
    digest = file_sha256(path) if path else sha256(store.read(key) or b"")
    if digest != output.sha256:
        raise Damaged(key, "does not match its SHA-256")

"""Publishing views as Parquet: the files, then the receipt, then the pointer."""

import secrets
from collections.abc import Collection, Iterable
from datetime import timedelta
from pathlib import Path
from typing import Literal

import pyarrow.parquet as pq
from msgspec import Struct
from msgspec.structs import replace

from ledger.errors import Refused, WrongUsage, listed
from ledger.model.events import Stored
from ledger.parallel import in_parallel
from ledger.storage.objects import Objects
from ledger.storage.store import Store, file_sha256
from ledger.storage.urls import Url
from projections.base import BaseViews
from projections.projectors.awards import LATEST_OBSERVED
from projections.projectors.changelog.rows import CHANGELOG
from projections.publishing import changelog_layout, layout
from projections.publishing.changelog import ChangelogPublisher
from projections.publishing.changelog_layout import Progress
from projections.publishing.checks import (
    chosen_views,
    public_rows,
    require_in_log,
    require_known,
    require_publishable,
    still_dropped,
)
from projections.publishing.fingerprints import fingerprint
from projections.publishing.latest_parts import latest_parts
from projections.publishing.layout import Pointer
from projections.publishing.parts import FILE_BYTES, parquet_parts
from projections.publishing.pruning import MIN_AGE, prune, sweep
from projections.publishing.receipt import Evidence, Output, Receipt, provenance, readable_json
from projections.publishing.segment_list import segment_list
from projections.publishing.target import Contents, PointerKey, Target

_PARALLEL = 2  # each holds a whole file in memory


class PublishedView(Struct, frozen=True):
    folder: str
    rows: int
    files: int
    bytes: int


class Publication(Struct, frozen=True, kw_only=True):
    """Paths are relative to `target`."""

    status: Literal["published", "unchanged"]
    target: str
    checkpoint: int
    head: str
    history_version: int
    edition: str | None
    receipt: str | None = None  # none for the changelog alone, as are the pointer and the segments
    pointer: str | None = None  # none also for a history that is cut at an earlier edition
    is_highest: bool = False
    segments: str | None = None
    views: dict[str, PublishedView] = {}
    changelog_files: list[str] = []  # that were added
    pruned: list[str] = []


def publish(
    views: BaseViews,
    *,
    to: Url | Store | None = None,
    names: Iterable[str] = (),
    drop: Collection[str] = (),
    keep: int | None = None,
    min_age: timedelta = MIN_AGE,
    file_bytes: int = FILE_BYTES,
) -> Publication:
    """Publish the named views, by default the safe ones, and all that the target serves except those in `drop`.

    A view that this point already has is written again only if its projector's version has risen. The changelog stands
    apart from the pointers, and is published only when it is named.
    """
    if keep is not None and keep < 1:
        raise WrongUsage("Keep at least one publication.")
    if CHANGELOG.name in drop:
        raise WrongUsage("No pointer leads to the changelog, so it cannot be dropped. Just stop publishing it.")
    names = [*names]
    chosen = chosen_views(views, names, drop)
    target = Target.of(views.ledger, to)
    target.claim(views.ledger.id)
    logged = changelog_layout.last_receipt(target.store, near=views.history.checkpoint)
    if logged:
        require_in_log(views.ledger, logged.checkpoint, logged.head, f"{target.store.url}/{changelog_layout.FILES}")
    whole = [name for name in chosen if name != CHANGELOG.name]
    if whole or drop:
        publication = _Attempt(views, target, file_bytes).run(whole, drop, names)
    else:
        _pointers_of_this_log(views, target)
        publication = _nothing(views, target)
    if CHANGELOG.name in chosen:
        publication = _with_changelog(publication, views, target, logged)
    views.store_parts()
    if keep is None:
        return publication
    folder = layout.publication_folder(publication.checkpoint, publication.edition)
    return replace(publication, pruned=prune(target, keep, min_age, spare=folder))


def _pointers_of_this_log(views: BaseViews, target: Target) -> list[PointerKey]:
    pointers = target.pointers()
    if pointers and (highest := target.pointer(pointers[-1].key)):
        require_in_log(views.ledger, highest.checkpoint, highest.head, target.store.url)
    return pointers


def _nothing(views: BaseViews, target: Target) -> Publication:
    history = views.history
    return Publication(
        status="unchanged",
        target=target.store.url,
        checkpoint=history.checkpoint,
        head=history.head,
        history_version=history.history_version,
        edition=history.edition,
    )


def _with_changelog(publication: Publication, views: BaseViews, target: Target, logged: Progress | None) -> Publication:
    publisher = ChangelogPublisher(views, target)
    progress = publisher.run(logged)
    view = PublishedView(changelog_layout.FILES, progress.rows, progress.files, progress.bytes)
    return replace(
        publication,
        status="published" if publisher.added else publication.status,
        views=publication.views | {CHANGELOG.name: view},
        changelog_files=publisher.added,
    )


class _Attempt:
    def __init__(self, views: BaseViews, target: Target, file_bytes: int) -> None:
        self._views = views
        self._history = views.history
        self._target = target
        self._file_bytes = file_bytes
        self._folder = layout.publication_folder(self._history.checkpoint, self._history.edition)
        self._token = secrets.token_hex(8)
        self._written: dict[str | None, list[Output]] = {}  # by view; None is the segment list
        self._observer = views.ledger.observer
        self._objects = Objects(target.store, views.ledger.cache, self._observer)

    def run(self, names: Collection[str], drop: Collection[str], by_name: Collection[str]) -> Publication:
        """Take one step at a time, each decided on what the target then holds, since a rival may have got there first.

        Creating the next receipt is the commit, and the pointer follows it. `names` not `by_name` are defaults.
        """
        changed = False
        followed = self._followed(self._target.pointers())
        lasting: Collection[str] = still_dropped(followed[1].dropped_views if followed else (), by_name)
        names = [name for name in names if name not in lasting]
        while True:
            # Pointers first: one that is listed here has its receipt in the next listing.
            pointers = _pointers_of_this_log(self._views, self._target)
            contents = self._target.contents(self._folder)
            receipt_key = contents.receipt_key or ""
            data = self._target.store.read(receipt_key) if receipt_key else None
            held = self._evidence_in(receipt_key, data) if data else provenance(self._views)
            missing, dropped = self._plan(held, self._served(pointers), names, drop, lasting)
            if missing or dropped != held.dropped_views:
                outputs = [*held.outputs, *(output for name in missing for output in self._write(name, pointers))]
                evidence = replace(provenance(self._views, outputs), dropped_views=dropped)
                if self._commit(evidence, pointers, contents):
                    changed = True
                    names = drop = lasting = ()  # a rival who asks for the opposite after this has the last word
                continue
            assert data  # without a receipt, the segment list would be missing
            pointer = Pointer.to(receipt_key, data)
            key = None if self._history.is_cut else layout.pointer_key(pointer.checkpoint, contents.receipts[-1])
            if key and key not in {each.key for each in pointers}:
                self._target.settle(key, readable_json(pointer))
                changed = True
                continue
            sweep(self._target, contents, held)
            return self._result(held, pointer, key, pointers, changed)

    def _result(
        self, held: Evidence, pointer: Pointer, key: str | None, pointers: list[PointerKey], changed: bool
    ) -> Publication:
        files = layout.served(held)
        return replace(
            _nothing(self._views, self._target),
            status="published" if changed else "unchanged",
            receipt=pointer.receipt,
            pointer=key,
            is_highest=key is not None and key == pointers[-1].key,
            segments=pointer.segments,
            views={name: _described(folder, files[name]) for name, folder in pointer.views.items()},
        )

    def _served(self, pointers: list[PointerKey]) -> list[str]:
        """The views that readers would lose if this publication lacked them."""
        checkpoint = self._history.checkpoint
        if self._history.is_cut or not pointers or pointers[-1].checkpoint > checkpoint:
            return []  # readers will not follow it
        # An earlier checkpoint's too, as a rival may have added a view there since this one's pointer was made.
        before = [each for each in pointers if each.checkpoint < checkpoint]
        keys = dict.fromkeys(each.key for each in [*before[-1:], pointers[-1]])
        return [view for key in keys if (pointer := self._target.pointer(key)) for view in pointer.views]

    def _followed(self, pointers: list[PointerKey]) -> tuple[str, Evidence] | None:
        """The folder and the receipt that readers are led to."""
        pointer = self._target.pointer(pointers[-1].key) if pointers else None
        evidence = self._target.evidence(pointer.receipt) if pointer else None
        return (pointer.receipt.rpartition("/")[0], evidence) if pointer and evidence else None

    def _plan(
        self, held: Evidence, served: list[str], names: Collection[str], drop: Collection[str], lasting: Collection[str]
    ) -> tuple[list[str | None], list[str]]:
        """What must still be written, and which views the pointer is to leave out."""
        known, versions = self._views.names, layout.versions(held.outputs)
        kept = [*served, *layout.served(held)]
        require_known(drop, dict.fromkeys([*known, *kept, *held.dropped_views, *lasting]))
        dropped = sorted({*held.dropped_views, *lasting, *drop} - {*names})

        missing: list[str | None] = [] if None in versions else [None]
        for name in dict.fromkeys([*names, *kept]):
            if name in dropped or (name in versions and name not in known):
                continue
            if name not in known:
                raise Refused(
                    f"{self._target.store.url} serves {name}, which is no view here. Install its projector, "
                    f"or take it from its readers with `drop={name}`."
                )
            if name not in versions or versions[name] < self._views.version(name):
                missing.append(name)
        require_publishable(self._views, [name for name in missing if name])
        return missing, dropped

    def _commit(self, evidence: Evidence, pointers: list[PointerKey], contents: Contents) -> bool:
        # Past any pointer too, which outlives a publication that was deleted by hand.
        taken = [*contents.receipts, *(each.number for each in pointers if self._is_ours(each))]
        key = f"{self._folder}/{layout.receipt_name(max(taken, default=0) + 1)}"
        offered = readable_json(Receipt.of("publication", evidence))
        return self._target.settle(key, offered) == offered

    def _is_ours(self, pointer: PointerKey) -> bool:
        return pointer.checkpoint == self._history.checkpoint and not self._history.is_cut

    def _evidence_in(self, key: str, data: bytes) -> Evidence:
        where = f"{self._target.store.url}/{self._folder}"
        evidence = self._target.evidence_in(key, data)
        require_in_log(self._views.ledger, evidence.checkpoint, evidence.head, where)
        # Listed afresh, as a listing that raced the receipt's writer may have passed its files by.
        if lost := self._target.lost(self._folder, evidence.outputs):
            raise Refused(
                f"In {where}, these are missing or have another size than its receipt says: {listed(lost)}. "
                "Delete that folder, and publish again."
            )
        return evidence

    def _write(self, name: str | None, pointers: list[PointerKey]) -> list[Output]:
        if name not in self._written:
            self._written[name] = self._files_of(name, pointers) if name else [self._write_segment_list()]
        return self._written[name]

    def _files_of(self, name: str, pointers: list[PointerKey]) -> list[Output]:
        """Those that readers have now, if the rows are the same. Only these are safe from a rival who prunes."""
        ours = fingerprint(self._views, name)
        is_next = pointers and pointers[-1].checkpoint < self._history.checkpoint and not self._history.is_cut
        if is_next and (followed := self._followed(pointers)):
            folder, evidence = followed
            files = layout.served(evidence).get(name)
            if files and files[0].fingerprint == ours and not self._target.lost(folder, files):
                return [replace(file, publication=file.publication or folder.rpartition("/")[2]) for file in files]
        return [replace(file, fingerprint=ours) for file in self._write_view(name)]

    def _write_segment_list(self) -> Output:
        listing = segment_list(self._views.scan)
        with self._views.ledger.cache.scratch() as file:
            file.write_bytes(readable_json(listing))
            return self._put(file, f"segments-{self._token}.json", len(listing.segments))

    def _write_view(self, name: str) -> list[Output]:
        def put(numbered: tuple[int, Path]) -> Output:
            number, file = numbered
            path = layout.part_path(name, self._views.version(name), self._token, number)
            return self._put(file, path, pq.read_metadata(file).num_rows, name)

        select = public_rows(self._views, name)
        if name == LATEST_OBSERVED.name:
            parts = latest_parts(self._views, self._file_bytes)
        else:
            parts = parquet_parts(self._views, f"Writing {name}", select, self._file_bytes)
        with parts as files:
            return in_parallel(put, [*enumerate(files)], _PARALLEL, self._observer, f"Storing {name}")

    def _put(self, file: Path, path: str, rows: int, view: str | None = None) -> Output:
        output = Output(path=path, view=view, rows=rows, bytes=file.stat().st_size, sha256=file_sha256(file))
        self._objects.put(Stored(key=f"{self._folder}/{path}", bytes=output.bytes, sha256=output.sha256), file)
        file.unlink()
        return output


def _described(folder: str, parts: list[Output]) -> PublishedView:
    return PublishedView(folder, sum(part.rows for part in parts), len(parts), sum(part.bytes for part in parts))

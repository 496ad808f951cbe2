"""Publishing views as Parquet: the files, then the receipt, then the pointer."""

import secrets
from collections.abc import Iterable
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
from projections.engine import sql
from projections.evidence.receipt import Evidence, Output, Receipt, ledger_id, provenance, readable_json
from projections.projectors.latest_observed import LATEST_OBSERVED
from projections.publishing import layout
from projections.publishing.choice import chosen_views
from projections.publishing.latest_parts import latest_parts
from projections.publishing.layout import Pointer
from projections.publishing.lineage import require_in_log
from projections.publishing.parts import FILE_BYTES, parquet_parts
from projections.publishing.pruning import MIN_AGE, prune, sweep
from projections.publishing.segment_list import segment_list
from projections.publishing.target import Contents, PointerKey, Target
from projections.views import Views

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
    receipt: str
    pointer: str | None  # none for a history that is cut at an earlier edition
    is_highest: bool
    segments: str
    views: dict[str, PublishedView]
    pruned: list[str]


def publish(
    views: Views,
    *,
    to: Url | Store | None = None,
    names: Iterable[str] = (),
    keep: int | None = None,
    min_age: timedelta = MIN_AGE,
    file_bytes: int = FILE_BYTES,
) -> Publication:
    """Publish the named views, by default the safe ones. Those that this point already has stay as they are."""
    if keep is not None and keep < 1:
        raise WrongUsage("Keep at least one publication.")
    chosen, target = chosen_views(views, names), Target.of(views.ledger, to)
    target.claim(ledger_id(views))
    publication = _Attempt(views, target, file_bytes).run(chosen)
    if keep is None:
        return publication
    return replace(publication, pruned=prune(target, keep, min_age, spare=publication.receipt.rpartition("/")[0]))


class _Attempt:
    def __init__(self, views: Views, target: Target, file_bytes: int) -> None:
        self._views = views
        self._history = views.history
        self._target = target
        self._file_bytes = file_bytes
        self._folder = layout.publication_folder(self._history.checkpoint, self._history.edition)
        self._token = secrets.token_hex(8)
        self._written: dict[str | None, list[Output]] = {}  # by view; None is the segment list
        self._observer = views.ledger.context.observer
        self._objects = Objects(target.store, views.ledger.context.cache, self._observer)

    def run(self, names: list[str]) -> Publication:
        """Creating the next receipt is the commit. After a lost race, what the winner lacks is offered again."""
        changed = False
        while True:
            # Pointers first: one that is listed here has its receipt in the next listing.
            pointers = self._pointers()
            contents = self._target.contents(self._folder)
            data = contents.receipt_key and self._target.store.read(contents.receipt_key)
            earlier = self._outputs_in(contents, data) if data else []
            missing = [name for name in [None, *names] if name not in {output.view for output in earlier}]
            if data and not missing:
                return self._finish(pointers, contents, data, changed)
            outputs = [*earlier, *(output for name in missing for output in self._write(name))]
            offered = readable_json(Receipt.of("publication", provenance(self._views, outputs)))
            # Past any pointer too, which outlives a publication that was deleted by hand.
            taken = [*contents.receipts, *(each.number for each in pointers if self._is_ours(each))]
            key = f"{self._folder}/{layout.receipt_name(max(taken, default=0) + 1)}"
            changed |= self._target.settle(key, offered) == offered

    def _pointers(self) -> list[PointerKey]:
        pointers = self._target.pointers()
        if pointers:
            highest = self._target.pointer(pointers[-1].key)
            require_in_log(self._views.ledger, highest.checkpoint, highest.head, self._target.store.url)
        return pointers

    def _is_ours(self, pointer: PointerKey) -> bool:
        return pointer.checkpoint == self._history.checkpoint and not self._history.is_cut

    def _outputs_in(self, contents: Contents, data: bytes) -> list[Output]:
        where = f"{self._target.store.url}/{self._folder}"
        evidence = Receipt.decode(f"{self._target.store.url}/{contents.receipt_key}", data).evidence
        require_in_log(self._views.ledger, evidence.checkpoint, evidence.head, where)
        # Listed afresh, as a listing that raced the receipt's writer may have passed its files by.
        sizes = {path: item.bytes for path, item in self._target.contents(self._folder).files.items()}
        if lost := [output.path for output in evidence.outputs if sizes.get(output.path) != output.bytes]:
            raise Refused(
                f"In {where}, these are missing or have another size than its receipt says: {listed(lost)}. "
                "Delete that folder, and publish again."
            )
        return evidence.outputs

    def _write(self, name: str | None) -> list[Output]:
        if name not in self._written:
            self._written[name] = self._write_view(name) if name else [self._write_segment_list()]
        return self._written[name]

    def _write_segment_list(self) -> Output:
        listing = segment_list(self._history)
        with self._views.ledger.context.cache.scratch() as file:
            file.write_bytes(readable_json(listing))
            return self._put(file, f"segments-{self._token}.json", len(listing.segments))

    def _write_view(self, name: str) -> list[Output]:
        def put(numbered: tuple[int, Path]) -> Output:
            number, file = numbered
            path = f"{name}-{self._token}/part-{number:05d}.parquet"
            return self._put(file, path, pq.read_metadata(file).num_rows, name)

        self._views.relation(name)
        with (
            latest_parts(self._views, self._file_bytes)
            if name == LATEST_OBSERVED.name
            else parquet_parts(self._views, f"Writing {name}", f"FROM {sql.name(name)}", self._file_bytes)
        ) as files:
            return in_parallel(put, [*enumerate(files)], _PARALLEL, self._observer, f"Storing {name}")

    def _put(self, file: Path, path: str, rows: int, view: str | None = None) -> Output:
        output = Output(path=path, view=view, rows=rows, bytes=file.stat().st_size, sha256=file_sha256(file))
        self._objects.put(Stored(key=f"{self._folder}/{path}", bytes=output.bytes, sha256=output.sha256), file)
        file.unlink()
        return output

    def _finish(self, pointers: list[PointerKey], contents: Contents, data: bytes, changed: bool) -> Publication:
        """Also after a crash that came between the receipt and the pointer."""
        assert contents.receipt_key
        history, pointer = self._history, Pointer.to(contents.receipt_key, data)
        evidence = Receipt.decode(contents.receipt_key, data).evidence
        key = None if history.is_cut else layout.pointer_key(history.checkpoint, contents.receipts[-1])
        is_highest = key is not None and all(each.key <= key for each in pointers)
        if key and key not in {each.key for each in pointers}:
            if is_highest and pointers:
                self._warn_of_dropped_views(self._target.pointer(pointers[-1].key), pointer)
            self._target.settle(key, readable_json(pointer))
            changed = True
        sweep(self._target, contents, evidence)
        return Publication(
            status="published" if changed else "unchanged",
            target=self._target.store.url,
            checkpoint=history.checkpoint,
            head=history.head,
            history_version=history.history_version,
            edition=history.edition,
            receipt=pointer.receipt,
            pointer=key,
            is_highest=is_highest,
            segments=pointer.segments,
            views={name: _described(name, folder, evidence) for name, folder in pointer.views.items()},
            pruned=[],
        )

    def _warn_of_dropped_views(self, before: Pointer, after: Pointer) -> None:
        if dropped := [name for name in before.views if name not in after.views]:
            self._observer.warning(
                f"Checkpoint {before.checkpoint} was published with {listed(dropped)}, which this one lacks. "
                f"To add: --view {' --view '.join(dropped)}"
            )


def _described(name: str, folder: str, evidence: Evidence) -> PublishedView:
    parts = [output for output in evidence.outputs if output.view == name]
    return PublishedView(folder, sum(part.rows for part in parts), len(parts), sum(part.bytes for part in parts))

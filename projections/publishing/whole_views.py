"""Publishing whole views: the files, then the receipt, then the pointer.

Creating the next receipt is the commit. A rival may get there first, so each step is decided on what the target then
holds.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from ledger.errors import Refused, listed
from projections.engine.engine import Engine
from projections.publishing import layout
from projections.publishing.choosing import require_in_log, require_known, require_publishable, still_dropped
from projections.publishing.fingerprints import fingerprint
from projections.publishing.layout import Pointer
from projections.publishing.pruning import remove_failed_attempts
from projections.publishing.publication import Publication, PublishedView
from projections.publishing.receipt import Evidence, Output, Receipt, provenance, readable_json
from projections.publishing.target import Contents, PointerKey, Target
from projections.publishing.writing import OutputWriter


class _Request(NamedTuple):
    add: Collection[str] = ()
    drop: Collection[str] = ()
    dropped_before: Collection[str] = ()  # by an earlier publication, and not asked for again


class _Followed(NamedTuple):
    """The publication that the highest pointer leads readers to."""

    folder: str
    evidence: Evidence


class ViewsPublisher:
    def __init__(self, engine: Engine, target: Target, file_bytes: int) -> None:
        self._engine = engine
        self._history = engine.history
        self._target = target
        self._folder = layout.publication_folder(self._history.checkpoint, self._history.edition)
        self._writer = OutputWriter(engine, target.store, self._folder, file_bytes)
        self._files: dict[str, list[Output]] = {}  # by view, so that a lost race writes none again

    def run(self, names: Collection[str], drop: Collection[str], asked_for: Collection[str]) -> Publication:
        """Those of `names` that were not `asked_for` are defaults, which do not bring back a dropped view."""
        followed = self._followed(self._target.pointers())
        dropped_before = still_dropped(followed.evidence.dropped_views, asked_for) if followed else []
        request = _Request([name for name in names if name not in dropped_before], drop, dropped_before)
        has_written = False
        while True:
            # Pointers first: one that is listed here has its receipt in the next listing.
            pointers = self._target.pointers_of(self._engine.ledger)
            contents = self._target.contents(self._folder)
            existing, pointer = self._last_receipt(contents)
            missing, dropped = self._plan(existing, self._served(pointers), request)
            if pointer is None or missing or dropped != existing.dropped_views:
                outputs = list(existing.outputs or [self._segment_list])
                for name in missing:
                    outputs += self._files_of(name, pointers)
                if self._commit(replace(provenance(self._engine, outputs), dropped_views=dropped), pointers, contents):
                    has_written = True
                    request = _Request()  # done, so that a rival's later request for the opposite is not undone
                continue

            key = None if self._history.is_cut else layout.pointer_key(pointer.checkpoint, contents.receipts[-1])
            if key and key not in {each.key for each in pointers}:
                self._target.put_if_absent(key, readable_json(pointer))
                has_written = True
                continue

            remove_failed_attempts(self._target, contents, existing)
            files = layout.served(existing)
            return replace(
                Publication.unchanged(self._history, self._target.store.url),
                status="published" if has_written else "unchanged",
                receipt=pointer.receipt,
                pointer=key,
                is_highest=key is not None and key == pointers[-1].key,
                segments=pointer.segments,
                views={name: _described(folder, files[name]) for name, folder in pointer.views.items()},
            )

    # What the target holds

    def _last_receipt(self, contents: Contents) -> tuple[Evidence, Pointer | None]:
        """What this publication has so far, and the pointer that would lead to it. None until it has a receipt."""
        key = contents.receipt_key
        data = self._target.store.read(key) if key else None
        if key is None or data is None:
            return provenance(self._engine), None
        where = f"{self._target.store.url}/{self._folder}"
        evidence = self._target.evidence_in(key, data)
        require_in_log(self._engine.ledger, evidence.checkpoint, evidence.head, where)
        # Listed afresh, as a listing that raced the receipt's writer may have passed its files by.
        if lost := self._target.missing(self._folder, evidence.outputs):
            raise Refused(
                f"In {where}, these are missing or have another size than its receipt says: {listed(lost)}. "
                "Delete that folder, and publish again."
            )
        return evidence, Pointer.to(key, data)

    def _served(self, pointers: list[PointerKey]) -> list[str]:
        """The views that readers would lose if this publication lacked them."""
        checkpoint = self._history.checkpoint
        if self._history.is_cut or not pointers or pointers[-1].checkpoint > checkpoint:
            return []  # readers will not follow it
        # An earlier checkpoint's too, as a rival may have added a view there since this one's pointer was made.
        earlier = [each for each in pointers if each.checkpoint < checkpoint]
        served: list[str] = []
        for each in dict.fromkeys([*earlier[-1:], pointers[-1]]):
            if pointer := self._target.pointer(each.key):
                served.extend(pointer.views)
        return served

    def _followed(self, pointers: list[PointerKey]) -> _Followed | None:
        pointer = self._target.pointer(pointers[-1].key) if pointers else None
        if pointer is None:
            return None
        evidence = self._target.evidence(pointer.receipt)
        return _Followed(layout.parent(pointer.receipt), evidence) if evidence else None

    # Adding to it

    def _plan(self, existing: Evidence, served: list[str], request: _Request) -> tuple[list[str], list[str]]:
        """The views that must still be written, and those that the pointer is to leave out."""
        known, versions = self._engine.projectors, layout.versions(existing.outputs)
        kept = [*served, *layout.served(existing)]
        already_dropped = [*existing.dropped_views, *request.dropped_before]
        require_known(request.drop, dict.fromkeys([*known, *kept, *already_dropped]))
        dropped = sorted({*already_dropped, *request.drop} - set(request.add))

        missing = []
        for name in dict.fromkeys([*request.add, *kept]):
            if name in dropped:
                continue
            if name in known:
                if name not in versions or versions[name] < self._engine.projectors[name].version:
                    missing.append(name)
            elif name not in versions:
                raise Refused(
                    f"{self._target.store.url} serves {name}, which is no view here. Install its projector, "
                    f"or take it from its readers with `drop={name}`."
                )
        require_publishable(self._engine, missing)
        return missing, dropped

    @cached_property
    def _segment_list(self) -> Output:
        return self._writer.write_segment_list()

    def _files_of(self, name: str, pointers: list[PointerKey]) -> list[Output]:
        if name not in self._files:
            ours = fingerprint(self._engine, name)
            files = self._unchanged_files(name, ours, pointers) or self._writer.write_view(name)
            self._files[name] = [replace(file, fingerprint=ours) for file in files]
        return self._files[name]

    def _unchanged_files(self, name: str, ours: str, pointers: list[PointerKey]) -> list[Output]:
        """The files that readers have now, if they have our fingerprint. A rival may be pruning older ones."""
        is_next = pointers and pointers[-1].checkpoint < self._history.checkpoint and not self._history.is_cut
        followed = self._followed(pointers) if is_next else None
        if followed is None:
            return []
        files = layout.served(followed.evidence).get(name)
        if not files or files[0].fingerprint != ours or self._target.missing(followed.folder, files):
            return []
        earlier = followed.folder.removeprefix(f"{layout.PUBLICATIONS}/")
        return [replace(file, publication=file.publication or earlier) for file in files]

    def _commit(self, evidence: Evidence, pointers: list[PointerKey], contents: Contents) -> bool:
        """False if a rival's receipt took the number."""
        taken = list(contents.receipts)
        if not self._history.is_cut:  # a pointer outlives a publication that was deleted by hand
            taken += [each.number for each in pointers if each.checkpoint == self._history.checkpoint]
        key = f"{self._folder}/{layout.receipt_name(max(taken, default=0) + 1)}"
        offered = readable_json(Receipt.of("publication", evidence))
        return self._target.put_if_absent(key, offered) == offered


def _described(folder: str, files: list[Output]) -> PublishedView:
    return PublishedView(folder, sum(file.rows for file in files), len(files), sum(file.bytes for file in files))

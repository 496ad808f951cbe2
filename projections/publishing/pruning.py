"""Deleting what no reader needs any more."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ledger.storage.store import Listed
from projections.publishing import layout
from projections.publishing.receipt import Evidence
from projections.publishing.target import Contents, DamagedReceipt, PointerKey, Target

MIN_AGE = timedelta(hours=24)


def remove_failed_attempts(target: Target, contents: Contents, evidence: Evidence) -> None:
    """Remove the files of attempts that crashed or lost a race, once a receipt has other files for their view."""
    named = {output.path for output in evidence.outputs}
    versions = layout.versions(evidence.outputs)

    def is_superseded(path: str) -> bool:
        match = layout.OUTPUT.fullmatch(path)
        return match is not None and match["view"] in versions and layout.version_in(path) <= versions[match["view"]]

    others = [item for path, item in contents.files.items() if path not in named and is_superseded(path)]
    if others:  # they may have been spared for later publications, when this folder was pruned
        later = _named_by(target, [each for each in target.publications() if each.folder > contents.folder])
        others = [item for item in others if item.key not in later]
    # A rival may still be writing its temporary file, and would fail without it.
    abandoned = datetime.now(UTC) - MIN_AGE
    target.remove(item.key for item in others if not item.key.endswith(".tmp") or item.modified < abandoned)


def prune(target: Target, keep: int, min_age: timedelta, spare: str) -> list[str]:
    """Remove the publications below the `keep` highest checkpoints that have a pointer. Returns their folders.

    One that was made for an edition is superseded by no other, so it stays.
    A file stays while a publication or a pointer that stays names it.
    """
    pointers, publications = target.pointers(), target.publications()
    oldest_kept = min(sorted({each.checkpoint for each in pointers})[-keep:], default=0)
    old = [each for each in publications if each.checkpoint < oldest_kept and each.folder != spare]
    due = {
        each.folder: each
        for each in old
        if _idle_time(each, pointers) >= min_age and not _is_for_an_edition(target, each, pointers)
    }
    if not due:
        return []
    needed = _named_by(target, [each for each in publications if each.folder not in due])
    needed |= _served_by(target, [each for each in pointers if each.checkpoint >= oldest_kept], publications)
    freed: set[str] = set()  # files that a pruned receipt named
    pruned = []
    # The latest first, since it may name the files of an earlier one.
    for contents in reversed(due.values()):
        outputs = [item.key for item in _outputs(contents) if item.key not in needed]
        # With no receipt, its publisher may still be at work, except on files that a receipt has named.
        if not contents.receipts and _idle_time(contents, pointers) < MIN_AGE:
            outputs = [key for key in outputs if key in freed]
        with suppress(DamagedReceipt):  # what it named then waits like an unfinished publication
            freed |= _named_by(target, [contents])
        if outputs or contents.receipts:
            own_pointers = [each.key for each in pointers if _leads_into(target, each, contents)]
            # In the reverse order of writing, so that a crash leaves nothing that names a missing file.
            target.remove([*own_pointers, *(item.key for item in _receipts(contents)), *outputs])
            pruned.append(contents.folder)
    return sorted(pruned)


def _idle_time(contents: Contents, pointers: list[PointerKey]) -> timedelta:
    """The time since a publication was last written or followed. A reader may begin until the next pointer appears."""
    superseded = min(each.modified for each in pointers if each.checkpoint > contents.checkpoint)
    written = (item.modified for item in _outputs(contents) + _receipts(contents))
    return datetime.now(UTC) - max([superseded, *written])


def _is_for_an_edition(target: Target, contents: Contents, pointers: list[PointerKey]) -> bool:
    """Whether it was made for an edition. A missing pointer does not show that, since a crash may have lost it."""
    if layout.KEEP in contents.files:
        return True
    if contents.receipt_key is None or any(_leads_into(target, each, contents) for each in pointers):
        return False
    evidence = target.evidence(contents.receipt_key)
    return evidence is not None and evidence.is_cut


def _outputs(contents: Contents) -> list[Listed]:
    return [item for path, item in contents.files.items() if layout.OUTPUT.fullmatch(path)]


def _receipts(contents: Contents) -> list[Listed]:
    """The last first."""
    return [contents.files[layout.receipt_name(number)] for number in reversed(contents.receipts)]


def _named_by(target: Target, publications: list[Contents]) -> set[str]:
    """The files that these publications' receipts name."""
    named: set[str] = set()
    for contents in publications:
        if contents.receipt_key and (evidence := target.evidence(contents.receipt_key)):
            named.update(layout.key_of(contents.folder, output) for output in evidence.outputs)
    return named


def _served_by(target: Target, pointers: list[PointerKey], publications: list[Contents]) -> set[str]:
    """The files that these pointers lead to. Readers follow a pointer even if its receipt has been lost."""
    folders: set[str] = set()
    for each in pointers:
        if pointer := target.pointer(each.key):
            folders.update(pointer.views.values())
    keys = (item.key for contents in publications for item in contents.files.values())
    return {key for key in keys if layout.parent(key) in folders}


def _leads_into(target: Target, pointer: PointerKey, contents: Contents) -> bool:
    """Whether a pointer is this publication's, and not that of another edition of the same checkpoint."""
    if pointer.checkpoint != contents.checkpoint:
        return False
    # Searched as text, so that a damaged one goes too.
    return f'"{contents.folder}/'.encode() in (target.store.read(pointer.key) or b"")

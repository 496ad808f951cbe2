"""Deleting what no reader needs any more."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ledger.storage.store import Listed
from projections.publishing import layout
from projections.publishing.receipt import Evidence
from projections.publishing.target import Contents, DamagedReceipt, PointerKey, Target

MIN_AGE = timedelta(hours=24)


def sweep(target: Target, contents: Contents, evidence: Evidence) -> None:
    """Remove the attempts that a receipt has settled. No receipt can name them any more, so no reader can."""
    named = {output.path for output in evidence.outputs}
    versions = layout.versions(evidence.outputs)

    def is_settled(path: str) -> bool:
        match = layout.OUTPUT.fullmatch(path)
        return match is not None and match["view"] in versions and layout.version_in(path) <= versions[match["view"]]

    others = [item for path, item in contents.files.items() if path not in named and is_settled(path)]
    if others:  # they may have been spared for later publications, when this folder was pruned
        later = _named_by(target, [each for _, each in target.publications() if each.folder > contents.folder])
        others = [item for item in others if item.key not in later]
    # A rival may still be writing its temporary file, and would fail without it.
    abandoned = datetime.now(UTC) - MIN_AGE
    target.remove(item.key for item in others if not item.key.endswith(".tmp") or item.modified < abandoned)


def prune(target: Target, keep: int, min_age: timedelta, spare: str) -> list[str]:
    """Remove the publications below the `keep` highest checkpoints that have a pointer. Returns their folders.

    A file stays while a publication or a pointer that stays names it.
    """
    pointers, publications = target.pointers(), target.publications()
    oldest_kept = min(sorted({each.checkpoint for each in pointers})[-keep:], default=0)
    old = [(at, contents) for at, contents in publications if at < oldest_kept and contents.folder != spare]
    due = {contents.folder for at, contents in old if _idle(contents, at, pointers) >= min_age}
    if not due:
        return []
    needed = _named_by(target, [contents for _, contents in publications if contents.folder not in due])
    needed |= _served_by(target, [each for each in pointers if each.checkpoint >= oldest_kept], publications)
    freed: set[str] = set()
    pruned = []
    # The latest first, since it may name the files of an earlier one.
    for checkpoint, contents in reversed([each for each in old if each[1].folder in due]):
        outputs = [item.key for item in _outputs(contents) if item.key not in needed]
        # With no receipt, its publisher may still be at work, except on files that a receipt has named.
        if not contents.receipts and _idle(contents, checkpoint, pointers) < MIN_AGE:
            outputs = [key for key in outputs if key in freed]
        with suppress(DamagedReceipt):  # what it named then waits like an unfinished publication
            freed |= _named_by(target, [contents])
        if outputs or contents.receipts:
            at_checkpoint = [each.key for each in pointers if each.checkpoint == checkpoint]
            own = [key for key in at_checkpoint if _leads_into(target, key, contents.folder)]
            # In the reverse order of writing, so that a crash leaves nothing that names a missing file.
            target.remove([*own, *(item.key for item in _receipts(contents)), *outputs])
            pruned.append(contents.folder)
    return sorted(pruned)


def _idle(contents: Contents, checkpoint: int, pointers: list[PointerKey]) -> timedelta:
    """A reader may have begun just before the next pointer appeared, however old the files were by then."""
    superseded = min(each.modified for each in pointers if each.checkpoint > checkpoint)
    written = (item.modified for item in _outputs(contents) + _receipts(contents))
    return datetime.now(UTC) - max([superseded, *written])


def _outputs(contents: Contents) -> list[Listed]:
    return [item for path, item in contents.files.items() if layout.OUTPUT.fullmatch(path)]


def _receipts(contents: Contents) -> list[Listed]:
    """The last first."""
    return [contents.files[layout.receipt_name(number)] for number in reversed(contents.receipts)]


def _named_by(target: Target, publications: list[Contents]) -> set[str]:
    named: set[str] = set()
    for contents in publications:
        if contents.receipt_key and (evidence := target.evidence(contents.receipt_key)):
            named.update(layout.key_of(contents.folder, output) for output in evidence.outputs)
    return named


def _served_by(target: Target, pointers: list[PointerKey], publications: list[tuple[int, Contents]]) -> set[str]:
    """Readers follow a pointer even if its receipt has been lost."""
    folders = {folder for each in pointers if (found := target.pointer(each.key)) for folder in found.views.values()}
    keys = (item.key for _, contents in publications for item in contents.files.values())
    return {key for key in keys if key.rpartition("/")[0] in folders}


def _leads_into(target: Target, key: str, folder: str) -> bool:
    """Whether a pointer leads into a folder, and not to another edition of the same checkpoint."""
    return f'"{folder}/'.encode() in (target.store.read(key) or b"")  # as text, so that a damaged one goes too

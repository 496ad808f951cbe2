"""Deleting what no reader needs any more."""

from datetime import UTC, datetime, timedelta

from projections.publishing import layout
from projections.publishing.receipt import Evidence
from projections.publishing.target import Contents, Target

MIN_AGE = timedelta(hours=24)


def sweep(target: Target, contents: Contents, evidence: Evidence) -> None:
    """Remove the attempts that a receipt has settled. No later receipt can name them, so no reader can."""
    named = {output.path for output in evidence.outputs}
    versions = layout.versions(evidence.outputs)

    def is_settled(path: str) -> bool:
        match = layout.OUTPUT.fullmatch(path)
        return match is not None and match["view"] in versions and layout.version_in(path) <= versions[match["view"]]

    others = [item for path, item in contents.files.items() if path not in named and is_settled(path)]
    # A rival may still be writing its temporary file, and would fail without it.
    abandoned = datetime.now(UTC) - MIN_AGE
    target.remove(item.key for item in others if not item.key.endswith(".tmp") or item.modified < abandoned)


def prune(target: Target, keep: int, min_age: timedelta, spare: str) -> list[str]:
    """Remove the publications below the `keep` highest checkpoints that have a pointer. Returns their folders."""
    pointers = target.pointers()
    oldest_kept = min(sorted({each.checkpoint for each in pointers})[-keep:], default=0)
    pruned = []
    for checkpoint, contents in target.publications():
        if checkpoint >= oldest_kept or contents.folder == spare:
            continue
        outputs = [item for path, item in contents.files.items() if layout.OUTPUT.fullmatch(path)]
        receipts = [contents.files[layout.receipt_name(number)] for number in reversed(contents.receipts)]
        # A reader may have begun just before the next pointer appeared, however old the files were by then.
        superseded = min(each.modified for each in pointers if each.checkpoint > checkpoint)
        idle = datetime.now(UTC) - max([superseded, *(item.modified for item in outputs + receipts)])
        # With no receipt, its publisher may still be at work.
        wait = min_age if receipts else max(min_age, MIN_AGE)
        if not (outputs or receipts) or idle < wait:
            continue
        at_checkpoint = [each.key for each in pointers if each.checkpoint == checkpoint]
        own = [key for key in at_checkpoint if _leads_into(target, key, contents.folder)]
        # In the reverse order of writing, so that a crash leaves nothing that names a missing file.
        target.remove([*own, *(item.key for item in receipts + outputs)])
        pruned.append(contents.folder)
    return pruned


def _leads_into(target: Target, key: str, folder: str) -> bool:
    """Whether a pointer leads into a folder, and not to another edition of the same checkpoint."""
    return f'"{folder}/'.encode() in (target.store.read(key) or b"")  # as text, so that a damaged one goes too

"""Making an entry's segments again from its raw files, to see that they say the same.

`entry` is always the key of the log entry, which is blamed for what does not agree.
"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from ledger.errors import Damaged, LedgerError, Refused, Unavailable
from ledger.intake.candidate import Candidate, Rows
from ledger.intake.download import Download
from ledger.intake.finding.delivery import stored_delivery, stored_files
from ledger.intake.replies import Replies, actions_in
from ledger.model import limits
from ledger.model.events import Release, Retrieved, Segment
from ledger.model.feeds.feed import Feed
from ledger.model.segments import read_segment
from ledger.model.transactions import Staging
from ledger.observer import Observer
from ledger.storage.objects import Objects
from ledger.storage.scratch import scratch_folder


def rederive_release(release: Release, entry: str, feed: Feed, objects: Objects) -> None:
    """`feed` is the one in force after the entry that first named the release."""
    with closing(Candidate(stored_delivery(release, objects), Observer(), as_stored=True)) as candidate:
        try:
            staged = candidate.staged(feed, release.recipe)
        except Damaged:
            raise
        except Refused as refusal:
            raise Damaged(entry, f"names raw files that do not make a release ({refusal})") from None
        if not isinstance(staged.result, Rows):
            raise Damaged(entry, f"names raw files that fail a check ({staged.result.message})")
        again = staged.result.release
        if _outline(again) != _outline(release):
            raise Damaged(entry, "does not describe the release that its raw files make")
        fresh = [staged.paths[segment] for segment in again.segments]
        _require_same(release.segments, fresh, objects, f"the rows of the raw files of {release.edition}")


def rederive_transactions(event: Retrieved, entry: str, objects: Objects) -> None:
    with scratch_folder() as folder:
        try:
            again = _staged_transactions(event, objects, folder)
        except (Damaged, Unavailable):
            raise
        except (LedgerError, msgspec.DecodeError) as error:
            raise Damaged(entry, f"names raw files that give no transactions ({error})") from None
        stated = event.awards, event.transactions, event.unparsed_amounts, len(event.segments)
        if (len(again.award_ids), again.transactions, again.unparsed_amounts, len(again.segments)) != stated:
            raise Damaged(entry, "does not describe the transactions that its raw files give")
        fresh = [again.paths[segment] for segment in again.segments]
        _require_same(event.segments, fresh, objects, f"the transactions of the raw files of {entry}")


def _staged_transactions(event: Retrieved, objects: Objects, folder: Path) -> Staging:
    files = stored_files(event.files, objects)
    if event.source == "file":
        return Download(files, folder, Observer()).stage(as_stored=True)
    staging = Staging(folder)
    for file in files:
        staging.add(actions_in(msgspec.json.decode(file.read(limits.FILE_BYTES), type=list[Replies])))
    return staging


def _require_same(segments: Sequence[Segment], fresh: Sequence[Path], objects: Objects, what: str) -> None:
    """Parquet bytes vary by library, so this compares rows."""
    for segment, path in zip(segments, fresh, strict=True):
        if not read_segment(objects.local(segment)).equals(read_segment(path)):
            raise Damaged(segment.key, f"does not hold {what}")


def _outline(release: Release) -> object:
    return release.id, release.header, release.renamed, release.rows, [segment.rows for segment in release.segments]

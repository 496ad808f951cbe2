"""Making a retrieval's segments again from its raw files, to see that they say the same."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from ledger.errors import Damaged, LedgerError
from ledger.intake.download import Download
from ledger.intake.finding.locations import LocalLocation
from ledger.intake.reading.replies import Replies, actions_in
from ledger.model.events import Retrieved
from ledger.model.segments import read_segment
from ledger.model.transactions import Staging
from ledger.observer import Observer
from ledger.storage.objects import Objects
from ledger.storage.scratch import scratch_folder
from ledger.verification.rederiving import unpack


def rederive_transactions(event: Retrieved, entry: str, objects: Objects) -> None:
    with scratch_folder() as folder, scratch_folder() as work:
        paths = [unpack(file, entry, objects, folder) for file in event.files if file.raw]
        try:
            again = _staged(event, paths, work)
        except (LedgerError, msgspec.DecodeError) as error:
            raise Damaged(entry, f"names raw files that give no transactions ({error})") from None
        stated = event.awards, event.transactions, event.unparsed_amounts, len(event.segments)
        if (len(again.award_ids), again.transactions, again.unparsed_amounts, len(again.segments)) != stated:
            raise Damaged(entry, "does not describe the transactions that its raw files give")
        for stored, fresh in zip(event.segments, again.segments, strict=True):
            if not read_segment(objects.local(stored)).equals(read_segment(again.paths[fresh])):
                raise Damaged(stored.key, f"does not hold the transactions of the raw files of {entry}")


def _staged(event: Retrieved, paths: Sequence[Path], folder: Path) -> Staging:
    if event.source == "file":
        return Download([*map(LocalLocation, paths)], folder, Observer()).stage(is_stored=True)
    staging = Staging(folder)
    for path in paths:
        staging.add(actions_in(msgspec.json.decode(path.read_bytes(), type=list[Replies])))
    return staging

"""A revision as the log tells it, and the way back from one."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from ledger.observer import Outcome


class Revision(Struct, frozen=True, kw_only=True):
    checkpoint: int
    history_version: int  # that it began
    time: datetime
    actor: str
    action: str
    editions: tuple[str, ...]  # that have other files since, or none
    settings: tuple[str, ...]  # of the feed, that it changed
    reason: str


class Undo(Struct, frozen=True, kw_only=True):
    """`restore` undoes a revision alone by its `checkpoint`, or with all later ones by `history_version`."""

    checkpoint: int
    history_version: int  # the one before it


def undo_of(revisions: Sequence[Revision], outcomes: Sequence[Outcome], reason: str) -> Undo | None:
    """A command that is run again after a crash commits nothing. Its revision has its reason and its editions."""
    checkpoints = {outcome.checkpoint for outcome in outcomes if outcome.status == "committed"}
    editions = {outcome.edition for outcome in outcomes}
    for each in reversed(revisions):
        is_earlier_attempt = not checkpoints and each.editions and editions.issuperset(each.editions)
        if each.checkpoint in checkpoints or (is_earlier_attempt and each.reason == reason):
            return Undo(checkpoint=each.checkpoint, history_version=each.history_version - 1)
    return None

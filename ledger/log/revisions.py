"""The entries that began a history version, and the way back from those of one command."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from ledger.log.entry import Entry
from ledger.log.state import State
from ledger.model.events import Accepted, Event, FeedCorrected, GapClosed, Restored, Withdrawn
from ledger.observer import Outcome


class Revision(Struct, frozen=True, kw_only=True):
    """One revision, as the log tells it."""

    checkpoint: int
    history_version: int  # that it began
    time: datetime
    actor: str
    action: str
    editions: tuple[str, ...]
    reason: str


class Undo(Struct, frozen=True, kw_only=True):
    """Restoring `history_version` undoes a whole command."""

    history_version: int
    revisions: list[Revision]  # the command's own, those of its earlier attempts too
    others: list[Revision]  # made since it began, and so undone with it


def revisions_of(state: State, entries: Sequence[Entry]) -> list[Revision]:
    """One for each history version after the first. It is the entry that follows the end of the version before."""
    versions = range(2, state.history_version + 1)
    return [_revision(entries[state.version_ends[version - 1] + 1], version) for version in versions]


def releases_set_by(event: Event) -> dict[str, str | None]:
    """The id of the release that each edition has after a revision, or None."""
    match event:
        case Accepted(release=release):
            return {release.edition: release.id}
        case Withdrawn():
            return {event.edition: None}
        case Restored():
            return event.editions
    return {}


def undo_of(state: State, entries: Sequence[Entry], outcomes: Sequence[Outcome], reason: str) -> Undo | None:
    """The way back from the command that had these outcomes, or None if it revised nothing.

    A folder's commits cannot share a history version, as readers rely on a history only growing within one.
    """
    checkpoints = {outcome.checkpoint for outcome in outcomes if outcome.status == "committed"}
    for outcome in outcomes:
        was_in_place = outcome.status == "unchanged" or isinstance(entries[outcome.checkpoint].event, GapClosed)
        if was_in_place and outcome.edition in state.releases:
            # If it was backfilled for the same reason, an earlier attempt of this command brought it.
            entry, event = state.loads[state.releases[outcome.edition].id]
            if event.action == "backfill" and event.reason == reason:
                checkpoints.add(entry.number)
    revisions = revisions_of(state, entries)
    own = [each for each in revisions if each.checkpoint in checkpoints]
    if not own:
        return None
    others = [each for each in revisions if each.checkpoint > own[0].checkpoint and each.checkpoint not in checkpoints]
    return Undo(history_version=own[0].history_version - 1, revisions=own, others=others)


def _revision(entry: Entry, history_version: int) -> Revision:
    event = entry.event
    assert isinstance(event, Accepted | Withdrawn | Restored | FeedCorrected)
    return Revision(
        checkpoint=entry.number,
        history_version=history_version,
        time=entry.time,
        actor=entry.actor,
        action=event.action if isinstance(event, Accepted) else _ACTIONS[type(event)],
        editions=tuple(releases_set_by(event)),
        reason=event.reason or "",
    )


_ACTIONS: dict[type, str] = {Withdrawn: "withdraw", Restored: "restore", FeedCorrected: "correct-feed"}

"""The entries that began a history version, and the way back from those of one command."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from ledger.log.entry import Entry
from ledger.log.state import State
from ledger.model.events import Accepted, Event, FeedCorrected, GapClosed, Restored, Withdrawn
from ledger.observer import Outcome


class Revising(Struct, frozen=True, kw_only=True):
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
    revisions: list[Revising]  # the command's own, those of its earlier runs too
    others: list[Revising]  # made since it began, and so undone with it


def revisions_of(state: State, entries: Sequence[Entry]) -> list[Revising]:
    return [_told(entries[state.version_ends[before] + 1], before + 1) for before in range(1, state.history_version)]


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
    """A release that a command found in place is its own if it was backfilled for the same reason: by an earlier run.

    A folder's commits cannot share a history version, as readers rely on a history only growing within one.
    """
    checkpoints = {outcome.checkpoint for outcome in outcomes if outcome.status == "committed"}
    found = (
        outcome.edition
        for outcome in outcomes
        if outcome.status == "unchanged" or isinstance(entries[outcome.checkpoint].event, GapClosed)
    )
    for release in (state.releases[edition] for edition in found if edition in state.releases):
        entry, event = state.loads[release.id]
        if event.action == "backfill" and event.reason == reason:
            checkpoints.add(entry.number)
    revisions = revisions_of(state, entries)
    own = [each for each in revisions if each.checkpoint in checkpoints]
    if not own:
        return None
    others = [each for each in revisions if each.checkpoint > own[0].checkpoint and each.checkpoint not in checkpoints]
    return Undo(history_version=own[0].history_version - 1, revisions=own, others=others)


def _told(entry: Entry, history_version: int) -> Revising:
    event = entry.event
    assert isinstance(event, Accepted | Withdrawn | Restored | FeedCorrected)
    return Revising(
        checkpoint=entry.number,
        history_version=history_version,
        time=entry.time,
        actor=entry.actor,
        action=event.action if isinstance(event, Accepted) else _ACTIONS[type(event)],
        editions=tuple(releases_set_by(event)),
        reason=event.reason or "",
    )


_ACTIONS: dict[type, str] = {Withdrawn: "withdraw", Restored: "restore", FeedCorrected: "correct-feed"}

"""The log as a story: who did what, when and why."""

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict

from ledger.api import Ledger
from ledger.log.older_events import StoredEvent
from ledger.log.point import AsOf
from ledger.log.state import State
from ledger.model.editions import cutoff
from ledger.model.events import Accepted, Created, Dismissed, Event, GapClosed, Quarantined, Retrieved, Revised
from ledger.writing.notes import decisions, headline, retrieval_headline, retrieval_notes, revision_headline
from projections.results.display import Rows, columns_of


class StoryEntry(Struct, kw_only=True):
    """An entry of the log, in words."""

    checkpoint: int
    digest: str
    history_version: int
    time: datetime
    actor: str
    action: str
    edition: str | None
    message: str
    reason: str | None
    notes: list[str]
    resolved_by: int | None = None  # the checkpoint that ended a quarantine
    event: StoredEvent


def story(
    ledger: Ledger,
    *,
    edition: str | None = None,
    checkpoint: int | None = None,
    history_version: int | None = None,
    as_of: AsOf | None = None,
) -> list[StoryEntry]:
    """Every entry up to a checkpoint, less those about editions after `edition`."""
    last = ledger.state(checkpoint=checkpoint, history_version=history_version, as_of=as_of)
    state = State.fold([ledger.core.entry(0)])
    entries = []
    for entry in map(ledger.core.entry, range(last.checkpoint + 1)):
        event = state.event_of(entry)
        action, about, message = _described(state, event)
        state.apply(entry)
        entries.append(
            StoryEntry(
                checkpoint=entry.number,
                digest=ledger.core.digest(entry.number),
                history_version=state.history_version,
                time=entry.time,
                actor=entry.actor,
                action=action,
                edition=about,
                message=message,
                reason=getattr(entry.event, "reason", None),
                notes=_notes(event),
                event=entry.event,
            )
        )
    for quarantine in last.quarantines:
        held = entries[quarantine.checkpoint]
        if quarantine.resolved_by:
            ending = entries[quarantine.resolved_by.number]
            held.resolved_by = ending.checkpoint
            held.notes.append(f"Resolved by {ending.action} at checkpoint {ending.checkpoint}.")
        else:
            held.notes.append("Still in quarantine.")
    if not edition:
        return entries
    return [entry for entry in entries if not entry.edition or entry.edition <= cutoff(edition)]


def story_rows(entries: Sequence[StoryEntry]) -> Rows:
    columns = {name: kind for name, kind in columns_of(StoryEntry).items() if name not in ("event", "digest")}
    columns["digest"] = pa.string()  # last, since it is long and seldom read
    shown = "checkpoint", "time", "action", "edition", "reason"
    return Rows("The log, oldest first", map(asdict, entries), columns, shown)


def _notes(event: Event) -> list[str]:
    match event:
        case Accepted():
            return list(decisions(event))
        case Revised(accepted=[only]):
            return list(decisions(only))
        case Revised():
            return [" ".join([headline(each), *decisions(each)]) for each in event.accepted]
        case Retrieved():
            return list(retrieval_notes(event))
    return []


def _described(before: State, event: Event) -> tuple[str, str | None, str]:
    """An entry's action, edition and message."""
    match event:
        case Created():
            return "init", None, f"Created the ledger for the {event.feed.name} feed."
        case Accepted():
            return event.action, event.release.edition, headline(event)
        case Quarantined():
            return "quarantine", event.edition, f"Quarantined {event.edition}. {event.fault.message}"
        case Revised():
            return event.action, *revision_headline(before, event)
        case Dismissed():
            return "withdraw", *revision_headline(before, event)
        case GapClosed():
            return "close-gap", event.edition, f"Closed the gap before {event.before}."
        case Retrieved():
            return "transactions", None, retrieval_headline(event)

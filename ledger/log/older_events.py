"""Formats 1 and 2 had an event for each kind of revision. Here they are read as the one that there is now."""

from typing import TYPE_CHECKING

from ledger.errors import Damaged
from ledger.model.events import Accepted, Digest, Event, Gap, Record, Revised
from ledger.model.feeds.feed import Feed

if TYPE_CHECKING:
    from ledger.log.state import State


class FeedCorrected(Record, frozen=True, kw_only=True, tag="feed_corrected"):
    reason: str
    feed: Feed


class Withdrawn(Record, frozen=True, kw_only=True, tag="withdrawn"):
    reason: str
    edition: str
    gap: Gap | None = None  # where the edition was only in quarantine


class Restored(Record, frozen=True, kw_only=True, tag="restored"):
    reason: str
    version: int
    editions: dict[str, Digest | None]  # by the ids of their releases
    gaps: tuple[Gap, ...]
    reopened: tuple[str, ...] = ()
    feed: Feed | None = None


StoredEvent = Event | FeedCorrected | Withdrawn | Restored


def upcast(event: StoredEvent, before: "State", key: str) -> Event:
    """`key` is that of the event's entry."""
    match event:
        case Accepted(action="backfill" | "replace" as action, release=release):
            return Revised(
                action=action,
                reason=event.reason or "",
                editions={release.edition: release},
                decisions={release.edition: event.decisions},
            )
        case Withdrawn():
            gaps = (*before.gaps.values(), event.gap) if event.gap else None
            return Revised(action="withdraw", reason=event.reason, editions={event.edition: None}, gaps=gaps)
        case FeedCorrected():
            return Revised(action="correct-feed", reason=event.reason, feed=event.feed)
        case Restored():
            if set(filter(None, event.editions.values())) - before.loads.keys():
                raise Damaged(key, "restores a release that was never accepted")
            return Revised(
                action="restore",
                reason=event.reason,
                editions={
                    edition: before.loads[release_id].release if release_id else None
                    for edition, release_id in event.editions.items()
                },
                feed=event.feed,
                gaps=event.gaps,
                reopened=event.reopened,
                version=event.version,
            )
    return event

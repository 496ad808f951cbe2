"""The inner object behind `Ledger`: the storage and the log of an open ledger, which writers and readers share."""

from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Any, Literal, Self

from ledger.errors import Refused
from ledger.log.entry import Entry
from ledger.log.history import History
from ledger.log.log import Chain, Log
from ledger.log.point import NEWEST, At, checkpoint_at
from ledger.log.revisions import Revision
from ledger.log.state import State
from ledger.model.events import Event, LabelCounts, Record, Stored, objects_of
from ledger.observer import Observer, Outcome
from ledger.storage.cache import Cache
from ledger.storage.objects import Objects
from ledger.storage.opening import open_store
from ledger.storage.store import Store
from ledger.storage.urls import Url


class LedgerCore:
    def __init__(
        self,
        url: Url | Store,
        *,
        storage_options: Mapping[str, Any] | None = None,
        cache: Url | None = None,
        observer: Observer | None = None,
        actor: str | None = None,
    ) -> None:
        self.storage_options = storage_options
        self.actor = actor
        self.store = open_store(url, storage_options)
        self.cache = Cache(Path(cache) if cache else None)
        self.observer = observer or Observer()
        self.objects = Objects(self.store, self.cache, self.observer)
        self.log = Log(self.store, actor)

    @property
    def url(self) -> str:
        return self.store.url

    @property
    def id(self) -> str:
        """The digest of the first entry, which a ledger shares only with its copies."""
        return self.digest(0)

    def pinned(self) -> Self:
        """This ledger for one reader, which must not mix its entries with those of a backup that takes its place."""
        if self.log.is_pinned:
            return self
        self.state()
        pinned = copy(self)
        pinned.log = self.log.pinned()
        return pinned

    # Reading

    def state(self, at: At = NEWEST) -> State:
        """What the ledger knew at a point in its log. The point's edition plays no part."""
        log, checkpoint = self.log, at.checkpoint
        if not (log.is_pinned and checkpoint is not None and checkpoint < len(log.chain)):
            log.refresh()
        last = log.state
        if at.history_version is not None:
            return self.end_of_version(at.history_version)
        if at.as_of is not None:
            checkpoint = checkpoint_at(log.chain.entries, at.as_of, self.observer)
        if checkpoint is None:
            checkpoint = last.checkpoint
        if not 0 <= checkpoint <= last.checkpoint:
            raise Refused(f"There is no checkpoint {checkpoint}: they run from 0 to {last.checkpoint}.")
        return self.state_after(checkpoint)

    def end_of_version(self, history_version: int) -> State:
        """The state at the last checkpoint of a history version, among the entries that have been read."""
        last = self.log.state
        if history_version not in last.version_ends:
            raise Refused(f"There is no history version {history_version}: they run from 1 to {last.history_version}.")
        return self.state_after(last.version_ends[history_version])

    def state_after(self, checkpoint: int) -> State:
        """A state of the caller's own, from the entries that have been read."""
        return State.fold(self.log.chain.entries[: checkpoint + 1])

    def history(self, at: At = NEWEST) -> History:
        state = self.state(at)
        return History.of(state, self.digest(state.checkpoint)).through(at.edition)

    def newest(self) -> History:
        """The history as of the last entry that has been read. A pinned ledger needs no request for it."""
        return self.history(At(checkpoint=len(self.log.chain) - 1))

    def revisions(self, at: At = NEWEST) -> list[Revision]:
        """One for each history version after the first."""
        return [revision for revision, _ in self.state(at).revisions]

    def entry(self, checkpoint: int) -> Entry:
        return self._chain_through(checkpoint).entries[checkpoint]

    def digest(self, checkpoint: int) -> str:
        """The SHA-256 of an entry: the ledger's head at that checkpoint."""
        return self._chain_through(checkpoint).digests[checkpoint]

    def has_entry(self, checkpoint: int, digest: str) -> bool:
        """Whether a head that was recorded elsewhere came from this very log."""
        is_known = checkpoint < len(self.log.chain) or checkpoint <= self.state().checkpoint
        return is_known and checkpoint >= 0 and self.digest(checkpoint) == digest

    def _chain_through(self, checkpoint: int) -> Chain:
        """Entries never change, so only one that is not known yet takes a request."""
        if not 0 <= checkpoint < len(self.log.chain):
            self.state(At(checkpoint=checkpoint))
        return self.log.chain

    # Writing

    def commit(self, event: Event, paths: Mapping[Stored, Path] | None = None) -> bool:
        """Write the objects that an event names, then the event. False means that another writer committed first."""
        self.put(event, paths or {})
        return self.log.commit(event) is not None

    def put(self, record: Record, paths: Mapping[Stored, Path]) -> None:
        """Write the staged objects that an event or a release names. Its others are in the store already."""
        for stored in objects_of(record):
            if stored in paths:
                self.objects.put(stored, paths[stored])

    def report(
        self,
        status: Literal["committed", "unchanged"],
        message: str,
        edition: str | None = None,
        labels: LabelCounts | None = None,
        notes: Iterable[str] = (),
    ) -> Outcome:
        """An outcome at the log's present checkpoint, which the observer is told of."""
        state = self.log.state
        outcome = Outcome(
            status=status,
            message=message,
            checkpoint=state.checkpoint,
            history_version=state.history_version,
            edition=edition,
            labels=labels,
            notes=tuple(notes),
        )
        self.observer.outcome(outcome)
        return outcome

"""The parts of an open ledger, as its commands share them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from ledger.log.log import Log
from ledger.model.events import Event, LabelCounts, Stored, objects_of
from ledger.observer import Observer, Outcome
from ledger.storage.cache import Cache
from ledger.storage.objects import Objects
from ledger.storage.store import Store


class Context:
    def __init__(self, store: Store, cache: Cache, observer: Observer, actor: str | None) -> None:
        self.store = store
        self.cache = cache
        self.observer = observer
        self.actor = actor
        self.objects = Objects(store, cache, observer)
        self.log = Log(store, actor)

    def commit(self, event: Event, paths: Mapping[Stored, Path] | None = None) -> bool:
        """Write the objects that an event names, then the event. False means that another writer committed first."""
        paths = paths or {}
        for stored in objects_of(event):
            self.objects.put(stored, paths[stored])
        return self.log.commit(event) is not None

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

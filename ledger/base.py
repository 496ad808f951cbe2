"""An open ledger: its log at any checkpoint, and the one way to load releases into it."""

from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self

from ledger.arguments import checked
from ledger.context import Context
from ledger.errors import Refused, WrongUsage
from ledger.intake.finding.delivery import Delivery
from ledger.log.clock import AsOf, checkpoint_at
from ledger.log.entry import Entry
from ledger.log.history import History
from ledger.log.log import Chain
from ledger.log.revisions import Revision, revisions_of
from ledger.log.state import State
from ledger.model.editions import Edition, edition_text
from ledger.observer import Observer, Outcome
from ledger.rules.request import Request
from ledger.storage.cache import Cache
from ledger.storage.opening import open_store
from ledger.storage.store import Store
from ledger.storage.urls import Url
from ledger.writing.loading import Loader
from ledger.writing.writer import writing


class BaseLedger:
    """What `sync` and `transactions` work on. `Ledger` adds the verbs, theirs among them."""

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
        self.store = open_store(url, storage_options)
        self.cache = Cache(Path(cache) if cache else None)
        self.observer = observer or Observer()
        self.context = Context(self.store, self.cache, self.observer, actor)  # for this package's writers alone
        self.objects = self.context.objects

    @property
    def url(self) -> str:
        return self.store.url

    @property
    def id(self) -> str:
        """The digest of the first entry, which a ledger shares only with its copies."""
        return self._chain_through(0).digests[0]

    def pinned(self) -> Self:
        """This ledger for one reader, which must not mix its entries with those of a backup that takes its place."""
        if self.context.log.is_pinned:
            return self
        self.state()
        pinned = copy(self)
        pinned.context = copy(self.context)
        pinned.context.log = self.context.log.pinned()
        return pinned

    def entry(self, checkpoint: int) -> Entry:
        return self._chain_through(checkpoint).entries[checkpoint]

    def digest(self, checkpoint: int) -> str:
        """The SHA-256 of an entry: the ledger's head at that checkpoint."""
        return self._chain_through(checkpoint).digests[checkpoint]

    def has_entry(self, checkpoint: int, digest: str) -> bool:
        """Whether a head that was recorded elsewhere came from this very log."""
        is_known = checkpoint < len(self.context.log.chain) or checkpoint <= self.state().checkpoint
        return is_known and checkpoint >= 0 and self.digest(checkpoint) == digest

    def entries(self) -> list[Entry]:
        known = self.state().checkpoint
        return self.context.log.chain.entries[: known + 1]

    @checked
    def state(
        self, *, checkpoint: int | None = None, history_version: int | None = None, as_of: AsOf | None = None
    ) -> State:
        """What the ledger knew at a checkpoint, at the last one of a history version, or at a time."""
        if sum(each is not None for each in (checkpoint, history_version, as_of)) > 1:
            raise WrongUsage("Give only one of `checkpoint=`, `history_version=` and `as_of=`.")
        log = self.context.log
        if not (log.is_pinned and checkpoint is not None and checkpoint < len(log.chain)):
            log.refresh()
        last = log.state
        if history_version is not None:
            return self._version(last, history_version)
        if as_of is not None:
            checkpoint = checkpoint_at(log.chain.entries, as_of, self.observer)
        if checkpoint is not None and not 0 <= checkpoint <= last.checkpoint:
            raise Refused(f"There is no checkpoint {checkpoint}: they run from 0 to {last.checkpoint}.")
        return State.fold(log.chain.entries[: None if checkpoint is None else checkpoint + 1])

    @checked
    def history(
        self,
        *,
        edition: Edition | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        as_of: AsOf | None = None,
    ) -> History:
        state = self.state(checkpoint=checkpoint, history_version=history_version, as_of=as_of)
        return History.of(state, self.digest(state.checkpoint)).through(edition_text(edition))

    def newest(self) -> History:
        """The history as of the last entry that has been read. A pinned ledger needs no request for it."""
        return self.history(checkpoint=len(self.context.log.chain) - 1)

    def revisions(self, *, checkpoint: int | None = None) -> list[Revision]:
        """One for each history version after the first."""
        return revisions_of(self.state(checkpoint=checkpoint), self.context.log.chain.entries)

    def load(self, deliveries: Sequence[Delivery], request: Request) -> list[Outcome]:
        """Load releases that have already been found."""
        with writing(self.context) as index:
            return Loader(self.context, index, request).load(deliveries)

    def _chain_through(self, checkpoint: int) -> Chain:
        """Entries never change, so only one that is not known yet takes a request."""
        if not 0 <= checkpoint < len(self.context.log.chain):
            self.state(checkpoint=checkpoint)
        return self.context.log.chain

    def _version(self, state: State, history_version: int) -> State:
        if history_version not in state.version_ends:
            raise Refused(f"There is no history version {history_version}: they run from 1 to {state.history_version}.")
        return State.fold(self.context.log.chain.entries[: state.version_ends[history_version] + 1])

"""The ledger as a library. The commands are a thin layer over these verbs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypedDict, Unpack

from ledger.context import Context
from ledger.errors import Refused, WrongUsage, listed
from ledger.intake.finding import discovery
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import LocalLocation, Location, RemoteLocation
from ledger.intake.finding.pins import Pin, add_pins, pin_of, pins_path
from ledger.intake.finding.trust import Truster
from ledger.log.clock import AsOf, checkpoint_at
from ledger.log.entry import Entry
from ledger.log.history import History
from ledger.log.log import Chain
from ledger.log.revisions import Revising, Undo, revisions_of, undo_of
from ledger.log.state import State
from ledger.model import limits
from ledger.model.editions import parse_edition
from ledger.model.events import Action, Created
from ledger.model.feeds.feed import BUILT_IN, Feed, feed_changes, load_feed
from ledger.observer import Observer, Outcome
from ledger.rules import revisions
from ledger.rules.request import Request
from ledger.storage.apart import require_apart
from ledger.storage.cache import Cache
from ledger.storage.opening import open_store
from ledger.storage.rehearsal import Rehearsal
from ledger.storage.store import Store
from ledger.storage.urls import Url, filesystem, local_path, shown
from ledger.verification.verify import Verification, verify
from ledger.writing.loading import Loader
from ledger.writing.rehearsing import Rehearser
from ledger.writing.revising import revise
from ledger.writing.writer import writing


class LoadOptions(TypedDict, total=False):
    """The options that the loading commands share. Each `accept_` takes the reason."""

    pins: Url | None
    edition: str | None
    accept_gap: str | None
    accept_schema: str | None
    accept_truncated: str | None
    accept_older: str | None


class Ledger:
    """A ledger in a folder or on S3. Each call starts from the log as it then is. Use one per thread."""

    def __init__(
        self,
        url: Url | Store,
        *,
        storage_options: Mapping[str, Any] | None = None,
        cache: Path | None = None,
        observer: Observer | None = None,
        actor: str | None = None,
    ) -> None:
        self.storage_options = storage_options
        self.store = open_store(url, storage_options)
        self.cache = Cache(cache)
        self.observer = observer or Observer()
        self.context = Context(self.store, self.cache, self.observer, actor)  # for this package's writers alone
        self.objects = self.context.objects

    @classmethod
    def init(cls, url: Url | Store, feed: Feed | str | Path, **options: Any) -> "Ledger":
        """Create a ledger. Doing so again with the same feed changes nothing."""
        ledger, created = cls(url, **options), Created(feed=_entered(feed))
        context = ledger.context
        if (folder := context.store.path("")) and folder.is_file():
            raise WrongUsage(f"{ledger.url} is a file, but a ledger is a folder.")
        context.log.refresh()
        if not context.log.chain and ledger._create(created):
            context.report("committed", f"Created a ledger for the {created.feed.name} feed at {ledger.url}.")
        elif created.feed in (context.log.state.feed, ledger.state(checkpoint=0).feed):
            context.report("unchanged", f"{ledger.url} is already a ledger for this feed. Nothing changed.")
        elif feed in BUILT_IN and feed == context.log.state.feed.name:  # a built-in feed grows from release to release
            changes = listed(feed_changes(context.log.state.feed, created.feed))
            note = f"Its own copy of the feed differs in {changes}. `correct_feed` brings it up to date."
            context.report(
                "unchanged", f"{ledger.url} is already a ledger for this feed. Nothing changed.", notes=[note]
            )
        else:
            raise Refused(
                f"{ledger.url} is already a ledger, for another feed. `correct_feed` changes a ledger's feed."
            )
        return ledger

    @property
    def url(self) -> str:
        return self.store.url

    @property
    def id(self) -> str:
        """The digest of the first entry, which a ledger shares only with its copies."""
        return self._chain_through(0).digests[0]

    # Reading

    def entry(self, checkpoint: int) -> Entry:
        return self._chain_through(checkpoint).entries[checkpoint]

    def digest(self, checkpoint: int) -> str:
        """The SHA-256 of an entry: the ledger's head at that checkpoint."""
        return self._chain_through(checkpoint).digests[checkpoint]

    def has_entry(self, checkpoint: int, digest: str) -> bool:
        """Whether a head that was recorded elsewhere came from this very log."""
        is_known = checkpoint < len(self.context.log.chain) or checkpoint <= self.state().checkpoint
        return is_known and checkpoint >= 0 and self.digest(checkpoint) == digest

    def log(self) -> list[Entry]:
        known = self.state().checkpoint
        return self.context.log.chain.entries[: known + 1]

    def state(
        self, *, checkpoint: int | None = None, history_version: int | None = None, as_of: AsOf | None = None
    ) -> State:
        """What the ledger knew at a checkpoint, at the last one of a history version, or at a time."""
        if sum(each is not None for each in (checkpoint, history_version, as_of)) > 1:
            raise WrongUsage("Give only one of `checkpoint=`, `history_version=` and `as_of=`.")
        log = self.context.log
        log.refresh()
        last = log.state
        if history_version is not None:
            return self._version(last, history_version)
        if as_of is not None:
            checkpoint = checkpoint_at(log.chain.entries, as_of, self.observer)
        if checkpoint is not None and not 0 <= checkpoint <= last.checkpoint:
            raise Refused(f"There is no checkpoint {checkpoint}: they run from 0 to {last.checkpoint}.")
        return State.fold(log.chain.entries[: None if checkpoint is None else checkpoint + 1])

    def history(
        self,
        *,
        edition: str | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        as_of: AsOf | None = None,
    ) -> History:
        state = self.state(checkpoint=checkpoint, history_version=history_version, as_of=as_of)
        return History.of(state, self.digest(state.checkpoint)).through(edition)

    def revisions(self, *, checkpoint: int | None = None) -> list[Revising]:
        """One for each history version after the first."""
        return revisions_of(self.state(checkpoint=checkpoint), self.context.log.chain.entries)

    def verify(self, *, head: str | None = None, deep: bool = False) -> Verification:
        """Check every entry and object. With `deep`, also make the segments again from the raw files."""
        return verify(self.context, head, deep)

    # Loading

    def append(self, *releases: Url, dry_run: bool = False, **options: Unpack[LoadOptions]) -> list[Outcome]:
        """A dry run writes nothing, and does not stop at a refusal: its error has those of all the releases."""
        request = _request("append", options)
        if not dry_run:
            return self._load_from(releases, request)
        with self.dry_run() as rehearsal:
            found = rehearsal._find(releases, request)
            with writing(rehearsal.context) as index:
                return Rehearser(rehearsal.context, index, request).load(found)

    def backfill(
        self, *releases: Url, reason: str, closes_gap: bool = False, **options: Unpack[LoadOptions]
    ) -> list[Outcome]:
        return self._load_from(releases, _request("backfill", options, reason, closes_gap))

    def replace(self, *release: Url, reason: str, **options: Unpack[LoadOptions]) -> list[Outcome]:
        """One release, which may be in several parts."""
        return self._load_from(release, _request("replace", options, reason))

    def load(self, deliveries: Sequence[Delivery], request: Request) -> list[Outcome]:
        """Load releases that have already been found."""
        with writing(self.context) as index:
            return Loader(self.context, index, request).load(deliveries)

    # Revising

    def withdraw(self, edition: str, *, reason: str, quarantined: bool = False) -> list[Outcome]:
        """With `quarantined`, give up the edition's quarantined releases and keep its accepted one."""
        exact = parse_edition(edition, self.state().feed.editions)
        return revise(
            self.context, reason, lambda state: revisions.withdraw(state, exact, reason, quarantined=quarantined)
        )

    def restore(self, *, history_version: int, reason: str) -> list[Outcome]:
        return revise(
            self.context, reason, lambda state: revisions.restore(state, self._version(state, history_version), reason)
        )

    def correct_feed(self, feed: Feed | str | Path, *, reason: str) -> list[Outcome]:
        corrected = _entered(feed)
        return revise(self.context, reason, lambda state: revisions.correct_feed(state, corrected, reason))

    def way_back(self, outcomes: Sequence[Outcome], *, reason: str) -> Undo | None:
        """What to `restore` to undo the call that had these outcomes and this reason. None if it revised nothing."""
        return undo_of(self.state(), self.context.log.chain.entries, outcomes, reason)

    @contextmanager
    def dry_run(self) -> Iterator["Ledger"]:
        """A stand-in for this ledger, on which every verb works and nothing is written."""
        with TemporaryDirectory(prefix="award-ledger-") as scratch:
            yield Ledger(
                Rehearsal(self.store, Path(scratch)),
                storage_options=self.storage_options,
                cache=self.cache.folder,
                observer=self.observer,
                actor=self.context.actor,
            )

    def _load_from(self, releases: Sequence[Url], request: Request) -> list[Outcome]:
        return self.load(self._find(releases, request), request)

    def _find(self, releases: Sequence[Url], request: Request) -> Sequence[Delivery]:
        state, observer = self.state(), self.observer
        feed, locations = state.feed, [locate(release, self.storage_options) for release in releases]
        if feed.manifest:
            trust = Truster(state, request, self.url)
            folders = discovery.release_folders(locations, feed.manifest.file, observer)
            found = [discovery.manifested(folder, feed, trust) for folder in folders]
            stated = {each.edition for each in found if not each.error}
            if request.edition and stated - {parse_edition(request.edition, feed.editions)}:
                raise WrongUsage(f"`edition=` cannot override a manifest, which states {listed(sorted(stated))}.")
        elif request.pins:
            raise WrongUsage(f"The {feed.name} feed has no manifests, so pins would check nothing. Leave out `pins=`.")
        else:
            found = discovery.unmanifested(locations, feed, request.edition, observer)
        if request.action == "replace" and len(found) != 1:
            raise WrongUsage(f"`replace` takes one release, but was given {len(found)}.")
        return found

    def _create(self, created: Created) -> bool:
        """False if another writer has just done so."""
        try:
            require_apart(self.store, self.storage_options)
        except WrongUsage:
            self.context.log.refresh()
            if not self.context.log.chain:
                raise
            return False
        return self.context.commit(created)

    def _chain_through(self, checkpoint: int) -> Chain:
        """Entries never change, so only one that is not known yet takes a request."""
        if not 0 <= checkpoint < len(self.context.log.chain):
            self.state(checkpoint=checkpoint)
        return self.context.log.chain

    def _version(self, state: State, history_version: int) -> State:
        if history_version not in state.version_ends:
            raise Refused(f"There is no history version {history_version}: they run from 1 to {state.history_version}.")
        return State.fold(self.context.log.chain.entries[: state.version_ends[history_version] + 1])


def pin(
    *releases: Url | Location, pins: Url, feed: Feed | str | Path = "webtruffle", observer: Observer | None = None
) -> dict[Pin, bool]:
    """Record these releases' manifests, as they are now, in a pins file. Says of each whether it is new there.

    `feed`, which may be a ledger, names the manifest file.
    """
    layout = (Ledger(str(feed)).state().feed if is_ledger(feed) else load_feed(feed)).manifest
    if layout is None:
        raise WrongUsage("This feed has no manifests, so there is nothing to pin.")
    manifest = layout.file
    folders = discovery.release_folders(map(locate, releases), manifest, observer or Observer())
    found = [pin_of(folder.name, folder.child(manifest).read(limits.MANIFEST_BYTES)) for folder in folders]
    new = add_pins(pins_path(pins), found)
    return {each: each in new for each in found}


def locate(url: Url | Location, options: Mapping[str, Any] | None = None) -> Location:
    """Where a path or a URL leads."""
    if isinstance(url, Location):
        return url
    if path := local_path(url):
        return LocalLocation(path)
    if str(url).lower().startswith(("https://", "http://")):
        from ledger.web.location import WebLocation  # httpx is slow to import

        return WebLocation(str(url))
    return RemoteLocation(*filesystem(str(url), options or {}))


def is_ledger(name: Feed | str | Path) -> bool:
    """Whether a name that stands for a feed is that of a ledger, and not of a feed file or a built-in feed."""
    return not isinstance(name, Feed) and name not in BUILT_IN and ("://" in str(name) or Path(name).is_dir())


def _entered(name: Feed | str | Path) -> Feed:
    """A feed on its way into the log, which every reader sees and nothing erases."""
    if not isinstance(name, Feed) and "://" in str(name):
        raise WrongUsage(f"{shown(str(name))} is a URL, but a feed is a built-in one or a local file.")
    feed = load_feed(name)
    urls = [feed.github.api_url, feed.github.download_url] if feed.github else []
    for url in [*urls, feed.usaspending.url] if feed.usaspending else urls:
        if url != shown(url):
            raise Refused(f"The feed's URL of {shown(url)} has a password or a query, which the log would keep.")
    return feed


def _request(action: Action, options: LoadOptions, reason: str | None = None, closes_gap: bool = False) -> Request:
    given: dict[str, Any] = {**options, "pins": pins_path(pins) if (pins := options.get("pins")) else None}
    return Request(action=action, reason=reason, closes_gap=closes_gap, **given)

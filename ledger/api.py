"""`Ledger`: everything that writes to a ledger, as methods named like the commands."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ledger.arguments import Texts, as_list, checked
from ledger.core import LedgerCore
from ledger.errors import Refused, WrongUsage, listed
from ledger.intake.finding import discovery
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.git import GitFile
from ledger.intake.finding.locations import Location
from ledger.intake.finding.pins import Pin, Truster, add_pins, pin_of, pins_path
from ledger.intake.finding.versions import committed_versions
from ledger.locating import locate
from ledger.log.entry import Entry
from ledger.log.history import History
from ledger.log.point import AsOf, At
from ledger.log.revisions import Revision, Undo, undo_of
from ledger.log.state import State
from ledger.model import limits
from ledger.model.editions import Edition, edition_text, parse_edition
from ledger.model.events import Action, Created
from ledger.model.feeds.feed import BUILT_IN, NEWEST_HASH_RECIPE, Feed, feed_changes
from ledger.model.feeds.toml import feed_text, feed_toml, load_feed
from ledger.observer import Observer, Outcome
from ledger.rules import revisions
from ledger.rules.request import Request
from ledger.storage.apart import require_apart
from ledger.storage.rehearsal import Rehearsal
from ledger.storage.scratch import scratch_folder
from ledger.storage.store import Store
from ledger.storage.urls import Url, shown
from ledger.sync.selections import narrowed
from ledger.verification.verify import Verification, verify
from ledger.writing.loading import load, rehearse
from ledger.writing.revising import revise, revise_with

if TYPE_CHECKING:  # The verbs import these when they are called, since an HTTP client is slow to load.
    from ledger.drafting.draft import Draft
    from ledger.sync.context import Report
    from ledger.sync.freshness import Freshness


class OpenOptions(TypedDict, total=False):
    storage_options: Mapping[str, Any] | None  # for fsspec
    cache: Url | None
    observer: Observer | None
    actor: str | None  # whom the log names


class AcceptOptions(TypedDict, total=False):
    """What a release must match, and what is let in although it does not. Each `accept_` takes the reason."""

    pins: Url | None
    accept_gap: str | None
    accept_schema: str | None
    accept_truncated: str | None


class LoadOptions(AcceptOptions, total=False):
    edition: Edition | None  # for a file that does not state its own
    git: Url | None  # a local repository, in which the release is the path of a file
    accept_older: str | None


class Ledger:
    """A ledger in a folder or on S3. Each call starts from the log as it then is. Use one per thread."""

    @checked
    def __init__(self, url: Url | Store, **options: Unpack[OpenOptions]) -> None:
        self.core = LedgerCore(url, **options)

    @classmethod
    def of(cls, core: LedgerCore) -> "Ledger":
        ledger = cls.__new__(cls)
        ledger.core = core
        return ledger

    def __repr__(self) -> str:
        return f"Ledger({self.url!r})"

    @property
    def url(self) -> str:
        return self.core.url

    # Reading the log

    @checked
    def state(
        self, *, checkpoint: int | None = None, history_version: int | None = None, as_of: AsOf | None = None
    ) -> State:
        """What the ledger knew at a checkpoint, at the last one of a history version, or at a time."""
        return self.core.state(At(None, checkpoint, history_version, as_of))

    @checked
    def history(
        self,
        *,
        edition: Edition | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        as_of: AsOf | None = None,
    ) -> History:
        return self.core.history(At(edition_text(edition), checkpoint, history_version, as_of))

    def entries(self) -> list[Entry]:
        known = self.state().checkpoint
        return self.core.log.chain.entries[: known + 1]

    def revisions(self) -> list[Revision]:
        """One for each history version after the first."""
        return self.core.revisions()

    # Setting up

    @staticmethod
    @checked
    def draft_feed(
        release: Url,
        *,
        git: Url | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        award_file: str | None = None,
        suppliers_by_name: bool = False,
        releases: Literal["snapshot", "window"] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> "Draft":
        """Draft a feed file from a sample of releases. Review its `text`, save it, and give it to `init`."""
        from ledger.drafting.draft import draft_feed

        return draft_feed(
            release,
            git=git,
            columns=columns,
            award_file=award_file,
            suppliers_by_name=suppliers_by_name,
            releases=releases,
            storage_options=storage_options,
        )

    @classmethod
    @checked
    def init(
        cls,
        url: Url | Store,
        feed: Feed | str | Path,
        *,
        agency: str | None = None,
        recipient: str | None = None,
        **options: Unpack[OpenOptions],
    ) -> "Ledger":
        """Create a ledger. Doing so again with the same feed changes nothing.

        `agency` and `recipient` narrow what `sync` asks USAspending for.
        """
        if (agency, recipient) != (None, None):
            feed = narrowed(feed, agency=agency, recipient=recipient)
        ledger, entered = cls(url, **options), _entered(feed)
        created = Created(feed=entered.with_default_recipe(NEWEST_HASH_RECIPE))
        core = ledger.core
        if (folder := core.store.path("")) and folder.is_file():
            raise WrongUsage(f"{ledger.url} is a file, but a ledger is a folder.")
        core.log.refresh()
        if not core.log.chain and ledger._create(created):
            core.report("committed", f"Created a ledger for the {created.feed.name} feed at {ledger.url}.")
        elif not all(_changes_to(stored.feed, entered) for stored in (core.log.state, ledger.state(checkpoint=0))):
            core.report("unchanged", f"{ledger.url} is already a ledger for this feed. Nothing changed.")
        elif feed in BUILT_IN and feed == core.log.state.feed.name:  # a built-in feed grows from release to release
            changes = listed(_changes_to(core.log.state.feed, entered))
            note = f"Its own copy of the feed differs in {changes}. `correct_feed` brings it up to date."
            core.report("unchanged", f"{ledger.url} is already a ledger for this feed. Nothing changed.", notes=[note])
        else:
            raise Refused(
                f"{ledger.url} is already a ledger, for another feed. `correct_feed` changes a ledger's feed."
            )
        return ledger

    def show_feed(self) -> str:
        """This ledger's feed as TOML, to edit and give to `correct_feed`."""
        return feed_toml(self.state().feed)

    @checked
    def pin(self, *releases: Url, pins: Url) -> dict[Pin, bool]:
        """Record these releases' manifests in a pins file. Says of each whether it is new there."""
        if not self.core.store.is_lasting:
            raise WrongUsage("A dry run writes nothing, so it cannot `pin`.")
        locations = [locate(release, self.core.storage_options) for release in releases]
        return pin(*locations, pins=pins, feed=self.state().feed, observer=self.core.observer)

    # Checking

    @checked
    def fresh(self, max_age: timedelta | str) -> "Freshness":
        """True if the newest edition is within an age such as "2d". The result prints as a sentence."""
        from ledger.sync.freshness import freshness, parse_age

        return freshness(self, max_age=parse_age(max_age) if isinstance(max_age, str) else max_age)

    @checked
    def verify(self, *, head: str | None = None, deep: bool = False) -> Verification:
        """Check every entry and object. With `deep`, also make the segments again from the raw files."""
        return verify(self.core, head, deep)

    # Loading

    @checked
    def append(self, *releases: Url, dry_run: bool = False, **options: Unpack[LoadOptions]) -> list[Outcome]:
        """Verify releases, or folders of them, and add them in edition order.

        A dry run writes nothing, and does not stop at a refusal: its error has those of all the releases.
        """
        request = _request("append", options)
        if not dry_run:
            with self._finding(releases, request) as found:
                return load(self.core, found, request)
        with self.dry_run() as rehearsal, rehearsal._finding(releases, request) as found:
            return rehearse(rehearsal.core, found, request)

    @checked
    def backfill(
        self,
        *releases: Url,
        reason: str,
        closes_gap: bool = False,
        if_checkpoint: int | None = None,
        **options: Unpack[LoadOptions],
    ) -> list[Outcome]:
        """Add editions that the history lacks, before its newest, as one revision.

        Like every revision, it is refused if `if_checkpoint` is given and is not the ledger's last checkpoint.
        """
        return self._revise_with(releases, _request("backfill", options, reason, closes_gap), if_checkpoint)

    @checked
    def replace(
        self, *releases: Url, reason: str, if_checkpoint: int | None = None, **options: Unpack[LoadOptions]
    ) -> list[Outcome]:
        """Put reissued releases in place of their editions', as one revision."""
        return self._revise_with(releases, _request("replace", options, reason), if_checkpoint)

    @checked
    def sync(
        self,
        *,
        pin_new: bool = False,
        since: Edition | None = None,
        until: Edition | None = None,
        token: str | None = None,
        check: bool = True,
        **options: Unpack[AcceptOptions],
    ) -> "Report":
        """Load what is new at the feed's source. Without `check`, what cannot be loaded is reported, not raised."""
        from ledger.sync.api import sync

        first, last = edition_text(since), edition_text(until)
        return sync(self, pin_new=pin_new, since=first, until=last, token=token, check=check, **options)

    @checked
    def load_transactions(
        self, *files: Url, retrieved_at: str | date | None = None, accept_truncated: str | None = None
    ) -> Outcome:
        """Store the awards' actions in one download: a zip, a CSV, or its parts."""
        from ledger.transactions.retrieving import load_transactions

        moment = edition_text(retrieved_at)
        return load_transactions(self, *files, retrieved_at=moment, accept_truncated=accept_truncated)

    @checked
    def fetch_transactions(self, award_ids: Texts) -> list[Outcome]:
        """Store these awards' actions, from the USAspending API."""
        from ledger.transactions.retrieving import fetch_transactions

        return fetch_transactions(self, as_list(award_ids))

    # Revising

    @checked
    def withdraw(
        self,
        edition: Edition,
        *others: Edition,
        reason: str,
        quarantined: bool = False,
        if_checkpoint: int | None = None,
    ) -> list[Outcome]:
        """Take editions out, as one revision. With `quarantined`, give up only their quarantined releases."""
        kind = self.state().feed.editions
        exact = sorted({parse_edition(edition_text(each), kind) for each in (edition, *others)})
        decide = partial(revisions.withdraw, editions=exact, reason=reason, quarantined=quarantined)
        return revise(self.core, reason, if_checkpoint, decide)

    @checked
    def restore(
        self,
        *,
        history_version: int | None = None,
        undo: int | None = None,
        reason: str,
        if_checkpoint: int | None = None,
    ) -> list[Outcome]:
        """Undo all revisions after a history version, or only the one at the checkpoint `undo`. Appends stay."""
        if (history_version is None) == (undo is None):
            raise WrongUsage("Give one of `undo=` and `history_version=`. `log` shows both.")
        core = self.core

        def decide(state: State) -> revisions.Plan:
            if history_version is not None:
                return revisions.restore(state, core.end_of_version(history_version), reason)
            checkpoint = revisions.revision_at(state, undo or 0).checkpoint
            before, after = core.state_after(checkpoint - 1), core.state_after(checkpoint)
            return revisions.undo(state, before, after, reason, self.url)

        return revise(core, reason, if_checkpoint, decide)

    @checked
    def correct_feed(self, feed: Feed | str | Path, *, reason: str, if_checkpoint: int | None = None) -> list[Outcome]:
        """Change the feed. Stored files are read again where that changes their rows."""
        decide = partial(revisions.correct_feed, feed=_entered(feed), reason=reason)
        return revise(self.core, reason, if_checkpoint, decide)

    @checked
    def way_back(self, outcomes: Sequence[Outcome], *, reason: str) -> Undo | None:
        """What to `restore` to undo the call that had these outcomes and this reason. None if it revised nothing."""
        return undo_of(self.revisions(), outcomes, reason)

    @contextmanager
    def dry_run(self) -> Iterator["Ledger"]:
        """A stand-in for this ledger, on which loading, correcting and reading work, and nothing is written."""
        with scratch_folder() as scratch:
            yield Ledger(
                Rehearsal(self.core.store, scratch),
                storage_options=self.core.storage_options,
                cache=self.core.cache.folder,
                observer=self.core.observer,
                actor=self.core.actor,
            )

    def _revise_with(self, releases: Sequence[Url], request: Request, if_checkpoint: int | None) -> list[Outcome]:
        with self._finding(releases, request) as found:
            editions = Counter(each.edition for each in found if not each.error)
            if request.action == "replace" and (twice := [each for each, count in editions.items() if count > 1]):
                raise WrongUsage(
                    f"`replace` takes one release for each edition, but was given more for {listed(twice)}."
                )
            if len(found) > 1:  # a remedy must bring them all again
                request = replace(
                    request, made_by=request.call(self.url, [shown(os.fspath(each)) for each in releases])
                )
            return revise_with(self.core, found, request, if_checkpoint)

    @contextmanager
    def _finding(self, releases: Sequence[Url], request: Request) -> Iterator[Sequence[Delivery]]:
        """The deliveries, which can be read while this is open."""
        if request.git is None:
            yield self._find(releases, request)
        elif len(releases) != 1 or request.pins:
            raise WrongUsage("With `git=`, give the path of one file in the repository, and no `pins=`.")
        else:
            with GitFile(request.git, releases[0]) as file:
                yield committed_versions(file, self.state(), request, self.core.observer.warning)

    def _find(self, releases: Sequence[Url], request: Request) -> Sequence[Delivery]:
        state, observer = self.state(), self.core.observer
        feed, locations = state.feed, [locate(release, self.core.storage_options) for release in releases]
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
        return found

    def _create(self, created: Created) -> bool:
        """False if another writer has just done so."""
        try:
            require_apart(self.core.store, self.core.storage_options)
        except WrongUsage:
            self.core.log.refresh()
            if not self.core.log.chain:
                raise
            return False
        return self.core.commit(created)


def pin(
    *releases: Url | Location, pins: Url, feed: Feed | str | Path = "webtruffle", observer: Observer | None = None
) -> dict[Pin, bool]:
    """Record these releases' manifests, as they are now, in a pins file. Says of each whether it is new there.

    `feed`, which may be a ledger, names the manifest file.
    """
    layout = (Ledger(str(feed)).state().feed if _is_ledger(feed) else load_feed(feed)).manifest
    if layout is None:
        raise WrongUsage("This feed has no manifests, so there is nothing to pin.")
    manifest = layout.file
    folders = discovery.release_folders(map(locate, releases), manifest, observer or Observer())
    found = [pin_of(folder.name, folder.child(manifest).read(limits.MANIFEST_BYTES)) for folder in folders]
    new = add_pins(pins_path(pins), found)
    return {each: each in new for each in found}


def show_feed(
    name: str | Path,
    *,
    checkpoint: int | None = None,
    history_version: int | None = None,
    as_of: AsOf | None = None,
    observer: Observer | None = None,
) -> str:
    """As TOML: a built-in feed, a feed file, or the feed that a ledger had at a point."""
    if _is_ledger(name):
        ledger = Ledger(name, observer=observer)
        return feed_toml(ledger.state(checkpoint=checkpoint, history_version=history_version, as_of=as_of).feed)
    load_feed(name)  # refuses a file that is no feed
    return feed_text(name)


def _is_ledger(name: Feed | str | Path) -> bool:
    """Whether a name that stands for a feed is that of a ledger, and not of a feed file or a built-in feed."""
    return not isinstance(name, Feed) and name not in BUILT_IN and ("://" in str(name) or Path(name).is_dir())


def _entered(name: Feed | str | Path) -> Feed:
    """A feed on its way into the log, which every reader sees and nothing erases."""
    if isinstance(name, str) and "\n" in name:
        raise WrongUsage("A feed is given by its name or its path, not by its text. Save it to a file.")
    if not isinstance(name, Feed) and "://" in str(name):
        raise WrongUsage(f"{shown(str(name))} is a URL, but a feed is a built-in one or a local file.")
    feed = load_feed(name)
    urls = [feed.github.api_url, feed.github.download_url] if feed.github else []
    for url in [*urls, feed.usaspending.url] if feed.usaspending else urls:
        if url != shown(url):
            raise Refused(f"The feed's URL of {shown(url)} has a password or a query, which the log would keep.")
    return feed


def _changes_to(stored: Feed, entered: Feed) -> list[str]:
    return feed_changes(stored, entered.with_default_recipe(stored.values.hash_recipe))


def _request(action: Action, options: LoadOptions, reason: str | None = None, closes_gap: bool = False) -> Request:
    pins, git = options.get("pins"), options.get("git")
    given: dict[str, Any] = {
        **options,
        "pins": pins_path(pins) if pins else None,
        "git": None if git is None else os.fspath(git),
        "edition": edition_text(options.get("edition")),
    }
    return Request(action=action, reason=reason, closes_gap=closes_gap, **given)

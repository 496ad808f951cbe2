"""What the ledger knows after some entry: the log, folded."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ledger.errors import Damaged
from ledger.log.entry import Entry, entry_key
from ledger.log.older_events import upcast
from ledger.log.revisions import Revision
from ledger.model.content_hash import SharedRecipe
from ledger.model.events import (
    Accepted,
    Created,
    Dismissed,
    Event,
    Gap,
    GapClosed,
    Quarantined,
    Release,
    Retrieved,
    Revised,
    SourceFile,
)
from ledger.model.feeds.feed import Feed, feed_changes


class Load(NamedTuple):
    """The entry that accepted some files. `event` has the release that they make under `feed`.

    A release of format 1 has its recipe filled in.
    """

    entry: Entry
    event: Accepted
    feed: Feed

    @property
    def release(self) -> Release:
        return self.event.release


class Retrieval(NamedTuple):
    """The entry that stored some awards' transactions."""

    checkpoint: int
    event: Retrieved


class RevisedEdition(NamedTuple):
    """An edition whose release is not the one that was appended: it was backfilled, replaced or withdrawn."""

    edition: str
    before: Release | None
    after: Release | None


@dataclass
class Quarantine:
    checkpoint: int
    event: Quarantined
    resolved_by: Entry | None = None


@dataclass
class State:
    feed: Feed
    checkpoint: int = 0
    history_version: int = 1
    recipe: SharedRecipe | None = None  # of the releases of format 1
    releases: dict[str, Release] = field(default_factory=dict)  # the history, by edition and in that order
    loads: dict[str, Load] = field(default_factory=dict)  # every release ever accepted, by id, as it last stood
    appended: list[Load] = field(default_factory=list)  # as they came in
    revisions: list[tuple[Revision, Revised]] = field(default_factory=list)  # one for each version after the first
    headers: set[tuple[str, ...]] = field(default_factory=set)  # of every release that there has been
    set_aside: set[str] = field(default_factory=set)  # editions that an operator took out, or gave up on
    gaps: dict[str, Gap] = field(default_factory=dict)  # the open ones, by `before`
    skips: list[Gap] = field(default_factory=list)  # of every edition withdrawn from quarantine
    gap_fillers: dict[str, str] = field(default_factory=dict)  # each edition that closed a gap, and that gap
    last_accepted: dict[str, Release] = field(default_factory=dict)  # each edition's release, also once it is withdrawn
    quarantines: list[Quarantine] = field(default_factory=list)
    retrievals: list[Retrieval] = field(default_factory=list)  # in log order; no revision touches them
    version_ends: dict[int, int] = field(default_factory=lambda: {1: 0})  # each version's last checkpoint

    @classmethod
    def fold(cls, entries: Iterable[Entry]) -> "State":
        first, *rest = entries
        if not isinstance(first.event, Created):
            raise Damaged(entry_key(0), "does not create a ledger")
        state = cls(first.event.feed)
        for entry in rest:
            state.apply(entry)
        return state

    def event_of(self, entry: Entry) -> Event:
        """The event of the next entry, in today's form."""
        return upcast(entry.event, self, entry_key(entry.number))

    def apply(self, entry: Entry) -> None:
        if isinstance(entry.event, Accepted) and entry.event.recipe and not self.recipe:
            self.recipe = SharedRecipe(columns=entry.event.recipe.columns)
        match event := self.event_of(entry):
            case Accepted():
                self.appended.append(self._accept(entry, event))
            case Revised():
                self._revise(entry, event)
            case Quarantined():
                self.quarantines.append(Quarantine(entry.number, event))
            case Dismissed():
                self._resolve(event.edition, entry)
            case GapClosed():
                self._close(event.before, event.edition)
            case Retrieved():
                self.retrievals.append(Retrieval(entry.number, event))
        self.checkpoint = self.version_ends[self.history_version] = entry.number

    def in_order(self, before: str | None = None) -> tuple[Release, ...]:
        """The history in edition order: all of it, or what precedes an edition."""
        releases = tuple(self.releases.values())
        if before is None:
            return releases
        return releases[: bisect_left(releases, before, key=lambda release: release.edition)]

    def editions(self, before: str | None = None) -> list[str]:
        """The editions of `in_order`."""
        editions = list(self.releases)
        return editions if before is None else editions[: bisect_left(editions, before)]

    @property
    def newest(self) -> str | None:
        return next(reversed(self.releases), None)

    @property
    def in_quarantine(self) -> list[Quarantine]:
        return [each for each in self.quarantines if each.resolved_by is None]

    @property
    def quarantined_editions(self) -> set[str]:
        return {each.event.edition for each in self.in_quarantine}

    def quarantines_of(self, release_id: str) -> list[Quarantine]:
        return [each for each in self.quarantines if each.event.release_id == release_id]

    @property
    def revised_editions(self) -> list[RevisedEdition]:
        """The net effect of all revisions, so that one which has been undone counts for nothing."""
        appended = {load.release.edition: self.loads[load.release.id].release for load in self.appended}
        revised = []
        for edition in sorted(appended | self.releases):
            before, after = appended.get(edition), self.releases.get(edition)
            if before is None or after is None or before.id != after.id:
                revised.append(RevisedEdition(edition, before, after))
        return revised

    def _accept(self, entry: Entry, event: Accepted) -> Load:
        release = event.release
        load = self._place(Load(entry, event, self.feed), release)
        if event.closes_gap:
            self._close(event.closes_gap, release.edition)
        if event.gap:
            self.gaps[event.gap.before] = event.gap
        self._resolve(release.edition, entry)
        for quarantine in self.in_quarantine:
            if quarantine.event.fault.cause == "misdated" and is_same_download(quarantine.event.files, release.files):
                quarantine.resolved_by = entry  # it has come in under its own date
        return load

    def _revise(self, entry: Entry, event: Revised) -> None:
        self.history_version += 1
        self.revisions.append((self._revision(entry, event), event))
        if event.feed:
            self.feed = event.feed
            self.loads |= {each.id: self.loads[each.id]._replace(feed=self.feed) for each in self._kept_by(event)}
        if event.gaps is not None:
            self.gaps = {gap.before: gap for gap in event.gaps}
            self.gap_fillers = {edition: gap for edition, gap in self.gap_fillers.items() if gap not in self.gaps}
        for accepted in event.accepted:
            self._accept(entry, accepted)
        for edition, release in event.editions.items():
            if release is None:
                self._take_out(edition, entry, event)
            elif edition not in event.decisions:
                self._place(self._earlier_load(release, entry), release)
        self.set_aside -= set(event.reopened)
        for quarantine in self.quarantines:
            if quarantine.event.edition in event.reopened:
                quarantine.resolved_by = None

    def _revision(self, entry: Entry, event: Revised) -> Revision:
        return Revision(
            checkpoint=entry.number,
            history_version=self.history_version,
            time=entry.time,
            actor=entry.actor,
            action=event.action,
            editions=tuple(self.editions_with_other_files(event)),
            settings=tuple(feed_changes(self.feed, event.feed or self.feed)),
            reason=event.reason,
        )

    def editions_with_other_files(self, event: Revised) -> list[str]:
        """The editions that a revision is about to change, less those that it only reads again."""
        return [
            edition
            for edition, release in event.editions.items()
            if not (release and edition in self.releases and release.id == self.releases[edition].id)
        ]

    def _kept_by(self, event: Revised) -> list[Release]:
        return [release for edition, release in self.releases.items() if edition not in event.editions]

    def _earlier_load(self, release: Release, entry: Entry) -> Load:
        """Another feed may take other files from a stored delivery, which gives its release another id."""
        if release.edition not in self.last_accepted:
            raise Damaged(entry_key(entry.number), "restores a release that was never accepted")
        return self.loads.get(release.id) or self.loads[self.last_accepted[release.edition].id]

    def _take_out(self, edition: str, entry: Entry, event: Revised) -> None:
        was_only_quarantined = self.releases.pop(edition, None) is None
        self.set_aside.add(edition)
        if was_only_quarantined and edition in self.gaps:
            self.skips.append(self.gaps[edition])
        if was_only_quarantined or event.action == "withdraw":
            self._resolve(edition, entry)

    def _place(self, load: Load, release: Release) -> Load:
        """Put a release in the history, with the record of how its files came in."""
        if self.recipe and not release.recipe and not self.feed.columns.content_hash:
            release = replace(release, recipe=self.recipe)
        edition = release.edition
        is_out_of_order = edition not in self.releases and edition < (self.newest or "")
        self.releases[edition] = self.last_accepted[edition] = release
        if is_out_of_order:
            self.releases = dict(sorted(self.releases.items()))
        self.set_aside.discard(edition)
        self.headers.add(release.header)
        self.loads[release.id] = Load(load.entry, replace(load.event, release=release), self.feed)
        return self.loads[release.id]

    def _close(self, before: str, filler: str) -> None:
        self.gaps.pop(before, None)
        self.gap_fillers[filler] = before

    def _resolve(self, edition: str, entry: Entry) -> None:
        for quarantine in self.in_quarantine:
            if quarantine.event.edition == edition:
                quarantine.resolved_by = entry


def is_same_download(one: Iterable[SourceFile], other: Iterable[SourceFile]) -> bool:
    """Whether two releases have the same award files, under whatever names."""
    ours, theirs = ([file.sha256 for file in files if file.role == "awards"] for files in (one, other))
    return ours == theirs

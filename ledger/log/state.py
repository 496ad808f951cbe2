"""What the ledger knows after some entry: the log, folded."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ledger.errors import Damaged
from ledger.log.entry import Entry, entry_key
from ledger.model.content_hash import SharedRecipe
from ledger.model.events import (
    Accepted,
    Created,
    Dismissed,
    FeedCorrected,
    Gap,
    GapClosed,
    Quarantined,
    Release,
    Restored,
    Retrieved,
    SourceFile,
    Withdrawn,
)
from ledger.model.feeds.feed import Feed


class Load(NamedTuple):
    """The entry that accepted a release. In `event`, a release of format 1 has its recipe filled in."""

    entry: Entry
    event: Accepted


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
    loads: dict[str, Load] = field(default_factory=dict)  # every release ever accepted, by id
    appended: list[Load] = field(default_factory=list)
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

    def apply(self, entry: Entry) -> None:
        match event := entry.event:
            case Accepted():
                self._accept(entry, event)
            case Quarantined():
                self.quarantines.append(Quarantine(entry.number, event))
            case Withdrawn():
                self.history_version += 1
                self._revise(event.edition, None)
                if event.gap:
                    self._open(event.gap)
                    self.skips.append(event.gap)
                self._resolve(event.edition, entry)
            case Dismissed():
                self._resolve(event.edition, entry)
            case Restored():
                self._restore(entry, event)
            case FeedCorrected():
                self.history_version += 1
                self.feed = event.feed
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

    def quarantines_of(self, release_id: str) -> list[Quarantine]:
        return [each for each in self.quarantines if each.event.release_id == release_id]

    @property
    def revised_editions(self) -> list[RevisedEdition]:
        """The net effect of all revisions, so that one which has been undone counts for nothing."""
        appended = {load.event.release.edition: load.event.release for load in self.appended}
        revised = []
        for edition in sorted(appended | self.releases):
            before, after = appended.get(edition), self.releases.get(edition)
            if before is None or after is None or before.id != after.id:
                revised.append(RevisedEdition(edition, before, after))
        return revised

    def _accept(self, entry: Entry, event: Accepted) -> None:
        if event.recipe and not self.recipe:
            self.recipe = SharedRecipe(columns=event.recipe.columns)
        if self.recipe and not event.release.recipe:
            event = replace(event, release=replace(event.release, recipe=self.recipe))
        release = event.release
        self.loads[release.id] = Load(entry, event)
        if event.action == "append":
            self._place(release)
            self.appended.append(Load(entry, event))
        else:
            self.history_version += 1
            self._revise(release.edition, release)
        if event.closes_gap:
            self._close(event.closes_gap, release.edition)
        if event.gap:
            self._open(event.gap)
        self._resolve(release.edition, entry)
        for quarantine in self.in_quarantine:
            if quarantine.event.fault.cause == "misdated" and is_same_download(quarantine.event.files, release.files):
                quarantine.resolved_by = entry  # it has come in under its own date

    def _restore(self, entry: Entry, event: Restored) -> None:
        if any(release_id and release_id not in self.loads for release_id in event.editions.values()):
            raise Damaged(entry_key(entry.number), "restores a release that was never accepted")
        self.history_version += 1
        for edition, release_id in event.editions.items():
            self._revise(edition, self.loads[release_id].event.release if release_id else None)
        self.gaps = {gap.before: gap for gap in event.gaps}
        self.gap_fillers = {edition: gap for edition, gap in self.gap_fillers.items() if gap not in self.gaps}
        self.set_aside -= set(event.reopened)
        for quarantine in self.quarantines:
            if quarantine.event.edition in event.reopened:
                quarantine.resolved_by = None
        self.feed = event.feed or self.feed

    def _revise(self, edition: str, release: Release | None) -> None:
        if release:
            self._place(release)
            self.set_aside.discard(edition)
        else:
            self.releases.pop(edition, None)
            self.set_aside.add(edition)

    def _place(self, release: Release) -> None:
        edition = release.edition
        is_out_of_order = edition not in self.releases and edition < (self.newest or "")
        self.releases[edition] = self.last_accepted[edition] = release
        if is_out_of_order:
            self.releases = dict(sorted(self.releases.items()))

    def _open(self, gap: Gap) -> None:
        self.gaps[gap.before] = gap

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

"""A history: the releases that count at one checkpoint and edition. It is all that a projector sees."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from ledger.errors import Refused
from ledger.log.state import Load, Retrieval, State
from ledger.model.editions import cutoff, day_after
from ledger.model.events import Gap, Release, Segment, Window
from ledger.model.feeds.feed import Feed


@dataclass(frozen=True, eq=False)
class History:
    feed: Feed
    checkpoint: int
    head: str  # the SHA-256 of the entry at the checkpoint
    history_version: int
    releases: tuple[Release, ...]  # in edition order
    loads: Mapping[str, Load]  # by release id
    gaps: tuple[Gap, ...]
    corrected_settings: frozenset[str] = frozenset()  # of the feed, by any revision so far
    is_cut: bool = False  # whether the checkpoint knew of later editions
    retrievals: tuple[Retrieval, ...] = ()  # of transactions; each supersedes those before it, award by award
    last_action_date: str | None = None  # where a read that names an edition stops the transactions
    asked_edition: str | None = None  # that edition, as it was given

    @classmethod
    def of(cls, state: State, head: str) -> "History":
        return cls(
            feed=state.feed,
            checkpoint=state.checkpoint,
            head=head,
            history_version=state.history_version,
            releases=state.in_order(),
            loads=dict(state.loads),
            gaps=tuple(state.gaps[before] for before in sorted(state.gaps)),
            corrected_settings=frozenset(name for revision, _ in state.revisions for name in revision.settings),
            # The sort is stable, so of two retrievals of one moment the later entry wins.
            retrievals=tuple(sorted(state.retrievals, key=lambda each: each.event.retrieved_at)),
        )

    def through(self, edition: str | None) -> "History":
        """This history, stopped at a point in publication time."""
        if edition is None:
            return self
        last = cutoff(edition)
        releases = tuple(release for release in self.releases if release.edition <= last)
        if not releases:
            first = f"is {self.releases[0].edition}" if self.releases else "has yet to be loaded"
            raise Refused(f"{edition} is before the first edition, which at checkpoint {self.checkpoint} {first}.")
        stopped = replace(self, last_action_date=min(last[:10], self.last_action_date or last), asked_edition=edition)
        if len(releases) == len(self.releases):
            return stopped
        gaps = tuple(gap for gap in self.gaps if gap.before <= releases[-1].edition)
        return replace(stopped, releases=releases, gaps=gaps, is_cut=True)

    @property
    def edition(self) -> str | None:
        return self.releases[-1].edition if self.releases else None

    @property
    def segments(self) -> list[Segment]:
        return [segment for release in self.releases for segment in release.segments]

    @cached_property
    def digest(self) -> str:
        """Equal for two histories whose rows mean the same, whatever their checkpoints."""
        return digest_of(self.releases, self.feed)


def digest_of(releases: Iterable[Release], context: object) -> str:
    rows = [(release.id, [segment.sha256 for segment in release.segments]) for release in releases]
    return hashlib.sha256(msgspec.json.encode([context, rows])).hexdigest()


def uncovered_days(releases: Iterable[Release]) -> list[Window]:
    """Stretches between source windows. Awards modified only then were never delivered, and no label shows it."""
    uncovered, reached = [], None
    for start, end in sorted((each.window.start, each.window.end) for each in releases if each.window):
        if reached and start > reached and start > day_after(reached):
            uncovered.append(Window(start=day_after(reached), end=day_after(start, -1)))
        reached = max(reached or end, end)
    return uncovered

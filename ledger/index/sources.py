"""A source: a release as the index reads it, so that its rows can be compared with those of another release."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.index.fingerprints import DAY, Fingerprints, day_numbers
from ledger.model.columns import fold
from ledger.model.comparing import columns_to_compare
from ledger.model.content_hash import content_hashes
from ledger.model.events import Recipe, Release, Segment
from ledger.model.feeds.feed import Feed
from ledger.model.formats import Rewrites, parse_dates
from ledger.model.segments import read_segment, stored_names


class Source(NamedTuple):
    release: Release
    columns: tuple[str, ...] | None = None  # to hash again, where the stored hashes cover others too
    modified: tuple[str, Rewrites] | None = None  # the column of the modification date, and how it is read

    @classmethod
    def of(cls, release: Release, feed: Feed, columns: tuple[str, ...] | None = None) -> "Source":
        is_stored = release.recipe is not None and columns == release.recipe.columns
        column = None if feed.manifest else feed.columns.modified  # a manifest states its own date
        return cls(release, None if is_stored else columns, (fold(column), feed.date_rewrites) if column else None)

    def read(
        self, feed: Feed, local: Callable[[Segment], Path], award_ids: pa.Array | None = None
    ) -> tuple[Fingerprints, np.ndarray]:
        """The fingerprints and modification days of all its awards, or of some, in key order."""
        names = stored_names(self.release)
        hashed = [column for column in self.columns or () if column in names]
        dated = names.get(self.modified[0]) if self.modified else None
        wanted = {"award_id", "content_hash", *(names[column] for column in hashed), *filter(None, [dated])}
        parts, days = [], [np.empty(0, DAY)]
        for segment in self.release.segments:
            table = read_segment(local(segment), sorted(wanted))
            if award_ids is not None:
                table = table.filter(pc.is_in(table["award_id"], award_ids))
            if self.columns is None:
                hashes = table["content_hash"]
            elif self.columns:
                text = pa.table({column: table[names[column]] for column in hashed})
                hashes = content_hashes(text, Recipe(columns=self.columns), feed)
            else:
                hashes = pa.repeat("", len(table))  # with no column in common, nothing differs
            parts.append(Fingerprints.of(table["award_id"], hashes))
            if self.modified and dated:
                days.append(day_numbers(parse_dates(table[dated], self.modified[1])))
            else:
                days.append(np.zeros(len(table), DAY))
        found = Fingerprints.joined(parts)
        order = np.argsort(found.keys)
        return found.take(order), np.concatenate(days)[order]


Sources = tuple[Source, ...]


class Basis:
    """How releases are read to be compared with one release, or with any other that has its columns."""

    def __init__(self, feed: Feed, release: Release) -> None:
        self.feed = feed
        self._release = release
        self._sources: dict[str, Source] = {}

    def serves(self, feed: Feed, release: Release) -> bool:
        return (feed, release.recipe, release.header) == (self.feed, self._release.recipe, self._release.header)

    def sources(self, releases: Iterable[Release]) -> Sources:
        return tuple(map(self._source, releases))

    def _source(self, release: Release) -> Source:
        known = self._sources.get(release.id)
        if known is None or known.release is not release:
            columns = columns_to_compare(self.feed, release, self._release)
            known = self._sources[release.id] = Source.of(release, self.feed, columns)
        return known


def stored_sources(history: Sequence[Release], feed: Feed) -> Sources:
    """As the stored index has a history: ready for a next release that is like the newest."""
    return Basis(feed, history[-1]).sources(history) if history else ()

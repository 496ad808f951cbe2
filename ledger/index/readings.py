"""A reading: a release as the index reads it, so that its rows can be compared with those of another release."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.index.fingerprints import DAY, Fingerprints, day_numbers
from ledger.index.observations import Observations
from ledger.model.columns import casefold
from ledger.model.content_hash import columns_to_compare, content_hashes
from ledger.model.events import Recipe, Release, Segment
from ledger.model.feeds.feed import Feed
from ledger.model.formats import Rewrites, parse_dates
from ledger.model.segments import read_segment, stored_names


class Reading(NamedTuple):
    release: Release
    columns: tuple[str, ...] | None = None  # to hash again, where the stored hashes cover others too
    modified: tuple[str, Rewrites] | None = None  # the column of the modification date, and how it is read

    @classmethod
    def of(cls, release: Release, feed: Feed, columns: tuple[str, ...] | None = None) -> "Reading":
        """`columns` are those to compare, or None for all that the release's own hashes cover."""
        if release.recipe is not None and not release.recipe.sparse and columns == release.recipe.columns:
            columns = None
        if feed.manifest or not feed.columns.modified:  # a manifest states its own date
            return cls(release, columns)
        return cls(release, columns, (casefold(feed.columns.modified), feed.date_rewrites))

    def read(self, feed: Feed, local: Callable[[Segment], Path], award_ids: pa.Array | None = None) -> Observations:
        """All its awards, or some."""
        names = stored_names(self.release)
        hashed = {column: names[column] for column in self.columns or () if column in names}
        dated = names.get(self.modified[0]) if self.modified else None
        wanted = {"award_id", "content_hash", *hashed.values()}
        if dated:
            wanted.add(dated)
        parts = []
        for segment in self.release.segments:
            table = read_segment(local(segment), sorted(wanted))
            if award_ids is not None:
                table = table.filter(pc.is_in(table["award_id"], award_ids))
            days = np.zeros(len(table), DAY)
            if self.modified and dated:
                days = day_numbers(parse_dates(table[dated], self.modified[1]))
            fingerprints = Fingerprints.of(table["award_id"], self._hashes(table, hashed, feed))
            parts.append(Observations.of(fingerprints, days))
        return Observations.joined(parts).last_of_each()

    def _hashes(self, table: pa.Table, hashed: Mapping[str, str], feed: Feed) -> pa.Array:
        if self.columns is None:
            return table["content_hash"]
        if not self.columns:
            return pa.repeat("", len(table))  # with no column in common, nothing differs
        text = pa.table({column: table[name] for column, name in hashed.items()})
        return content_hashes(text, Recipe(columns=self.columns), feed)


Readings = tuple[Reading, ...]


class Basis:
    """How releases are read to be compared with one release, or with any other that has its columns."""

    def __init__(self, feed: Feed, release: Release) -> None:
        self.feed = feed
        self._release = release
        self._releases: tuple[Release, ...] = ()
        self._readings: Readings = ()

    def serves(self, feed: Feed, release: Release) -> bool:
        return (feed, release.recipe, release.header) == (self.feed, self._release.recipe, self._release.header)

    def readings(self, releases: Sequence[Release]) -> Readings:
        """Each release of a batch asks about the history that the one before did, and one release more."""
        releases = tuple(releases)
        known = len(self._releases)
        if releases[:known] != self._releases:
            known = 0
        self._readings = self._readings[:known] + tuple(map(self._reading, releases[known:]))
        self._releases = releases
        return self._readings

    def _reading(self, release: Release) -> Reading:
        return Reading.of(release, self.feed, columns_to_compare(self.feed, release, self._release))


def stored_readings(history: Sequence[Release], feed: Feed) -> Readings:
    """The readings that the stored index is built from: those for a next release with the columns of the newest."""
    return Basis(feed, history[-1]).readings(history) if history else ()

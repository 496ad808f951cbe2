"""A candidate: a delivery on its way to segments. Each step is taken once, and only when it is needed."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event
from typing import NamedTuple

import pyarrow as pa

from ledger.errors import Unavailable, listed
from ledger.intake.checking.awards import AwardChecker, missing_roles
from ledger.intake.checking.rows import read_rows
from ledger.intake.finding.delivery import Delivery, release_id
from ledger.intake.finding.manifest import Document
from ledger.intake.finding.spool import Spool
from ledger.intake.reading.table import Table
from ledger.model.content_hash import recipe_for
from ledger.model.events import Fault, Faulty, Recipe, Release, Segment, SourceFile, Stored
from ledger.model.feeds.feed import Feed
from ledger.model.segments import segment_renames, write_segment
from ledger.observer import Observer
from ledger.rules.lookups import Observed
from ledger.rules.schemas import header_difference
from ledger.storage.scratch import needing_room, scratch_folder
from ledger.storage.store import sha256

_STAGING = "stage the release"


class Rows(NamedTuple):
    release: Release
    observed: Observed


@dataclass(frozen=True)
class Staged:
    """The files have matched their digests. Their rows have passed their own checks, or there is a fault."""

    feed: Feed
    recipe: Recipe | None
    files: tuple[SourceFile, ...]
    header: tuple[str, ...]  # empty if it cannot be read
    result: Rows | Fault
    paths: dict[Stored, Path] = field(repr=False)


class Candidate:
    @needing_room(_STAGING)
    def __init__(self, delivery: Delivery, observer: Observer, *, as_stored: bool = False) -> None:
        """With `as_stored`, stored files are read as they were then: the checks that were added since do not apply."""
        self.delivery = delivery
        self._as_stored = delivery.stored if as_stored else None
        self._observer = observer
        self._closing = ExitStack()
        self._folder = self._closing.enter_context(scratch_folder())
        self._spool: Spool | None = None
        self._staged: Staged | None = None
        self._header: tuple[str, ...] = ()
        self._abandoned = Event()
        self._numbers = count()  # of segments

    @needing_room(_STAGING)
    def release_id(self, feed: Feed) -> str:
        if self.delivery.release_id:
            return self.delivery.release_id
        if self.delivery.manifest is not None:
            return release_id(self.delivery.edition, [sha256(self.delivery.manifest)])
        spool = self._fetched(feed)
        copies = spool.copies if spool.fault else spool.of_role("awards")
        return release_id(self.delivery.edition, [copy.file.sha256 for copy in copies])

    @needing_room(_STAGING)
    def staged(self, feed: Feed, recipe: Recipe | None = None) -> Staged:
        """Hashed by its own columns, unless a recipe is given, as when a stored release is made again."""
        if self._staged and self._staged.feed != feed:
            self._spool = None
        # Another commit may have changed how rows are read since these were.
        if not self._staged or (self._staged.feed, self._staged.recipe) != (feed, recipe):
            files, paths = self._fetched(feed).compress()
            try:
                result: Rows | Fault = self._read(feed, recipe, files, paths)
            except Faulty as error:
                result = error.fault
            self._staged = Staged(feed, recipe, files, self._header, result, paths)
        return self._staged

    def abandon(self) -> None:
        """Make a thread that is staging this give up soon."""
        self._abandoned.set()

    def close(self) -> None:
        self._closing.close()

    def _fetched(self, feed: Feed) -> Spool:
        self._spool = self._spool or Spool.fetch(self.delivery, feed, self._folder)
        return self._spool

    def _read(
        self, feed: Feed, recipe: Recipe | None, files: tuple[SourceFile, ...], paths: dict[Stored, Path]
    ) -> Rows:
        delivery, spool, identity = self.delivery, self._fetched(feed), self.release_id(feed)
        manifest = spool.manifest
        if manifest:
            manifest.check_expectations()
        # Format 1 kept the spaces after delimiters.
        parts = spool.tables(feed, may_be_spaced=self._as_stored is None or self._as_stored.spaced)
        self._header = parts[0].header.names
        _check_headers(parts, spool, feed)
        header, form = parts[0].header.names, parts[0].header.form
        if feed.columns.content_hash:
            recipe = None
        elif recipe is None:
            recipe = recipe_for(header, feed, sparse=form == "json")
        renamed = segment_renames(header, feed)

        def write(table: pa.Table, award_ids: pa.Array, hashes: pa.Array) -> Segment:
            if self._abandoned.is_set():
                raise Unavailable("Stopped.")
            path = spool.folder / f"segment-{next(self._numbers)}.parquet"
            segment = write_segment(path, table, (award_ids, hashes, delivery.edition, identity), renamed)
            paths[segment] = path
            return segment

        progress = partial(self._observer.progress, f"Reading {delivery.edition}")
        checker = read_rows(parts, lambda: AwardChecker(feed, recipe, write), progress)
        name = listed(part.name for part in parts)
        if manifest:
            checker.check_counts(name, manifest.record_count, manifest.change_counts)
        checker.check_unique()
        if not self._as_stored:
            checker.faults.check()
        observed = checker.observed(name)
        release = Release(
            id=identity,
            edition=delivery.edition,
            tag=delivery.locations[0].name if manifest else None,
            commit=delivery.commit,
            trust=delivery.trust,
            window=manifest.window if manifest else delivery.window,
            request=delivery.request,
            generated_at=manifest.generated_at if manifest else None,
            downloaded_at=spool.downloaded_at,
            source_health=manifest.source_health if manifest else None,
            schema_version=manifest.schema_version if manifest else None,
            form=form,
            header=header,
            renamed=renamed,
            recipe=recipe,
            rows=len(observed.rows),
            repeated_rows=checker.repeated_rows,
            unmatched_rows=checker.unmatched_rows,
            spaced=any(part.is_spaced for part in parts),
            has_line_end=not any(part.is_open_ended for part in parts),
            unparsed_amounts=checker.known_values.unparsed["amount"],
            unparsed_dates=checker.known_values.unparsed["date"],
            known_values={column: int(is_known.sum()) for column, is_known in observed.is_known.items()},
            spellings=checker.spellings(),
            files=files,
            segments=tuple(checker.segments),
        )
        return Rows(release, observed)


def _check_headers(parts: list[Table], spool: Spool, feed: Feed) -> None:
    """Each part of the award file must agree with the feed, the schema file and the other parts."""
    expected = {parts[0].name: parts[0].header.names}
    for schema in spool.of_role("schema"):
        assert spool.manifest is not None
        if columns := spool.manifest.schema_columns(Document(str(schema), schema.path.read_bytes())):
            expected[f"the schema file {schema.name}"] = feed.our_names(columns)
    for part in parts:
        part.check_header(missing_roles(part, feed))
        for name, columns in expected.items():
            found = part.header.names
            if part.header.form == parts[0].header.form == "json":  # its keys have no order, and may be absent
                found = tuple(dict.fromkeys([*columns, *found]))
            if difference := header_difference(columns, found, exact=True):
                raise Faulty(Fault("header", f"The header of {part.name} does not agree with {name}: {difference}."))

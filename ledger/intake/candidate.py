"""A candidate: a delivery on its way to segments. Each step is taken once, and only when it is needed."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NamedTuple

from ledger.errors import Unavailable, listed
from ledger.faults import Unfit
from ledger.intake.checking.rows import RowChecker
from ledger.intake.finding.delivery import Delivery, release_id
from ledger.intake.finding.manifest import Document
from ledger.intake.finding.spool import Spool
from ledger.intake.reading.header import check_header
from ledger.intake.reading.table import CsvFile
from ledger.model.content_hash import recipe_for
from ledger.model.events import Fault, Recipe, Release, Segment, SourceFile, Stored
from ledger.model.feeds.feed import Feed
from ledger.model.segments import segment_renames, write_segment
from ledger.observer import Observer
from ledger.rules.labels import Observed
from ledger.rules.schemas import header_difference
from ledger.storage.store import sha256


class Rows(NamedTuple):
    release: Release
    observed: Observed
    recipe: Recipe | None


@dataclass(frozen=True)
class Staged:
    """The files have matched their digests. Their rows have passed their own checks, or there is a fault."""

    feed: Feed
    recipe: Recipe | None
    files: tuple[SourceFile, ...]
    result: Rows | Fault
    paths: dict[Stored, Path] = field(repr=False)

    def holds_under(self, feed: Feed, recipe: Recipe | None) -> bool:
        """Another commit may have changed how rows are read since these were."""
        used = self.result.recipe if isinstance(self.result, Rows) else self.recipe
        return feed == self.feed and recipe in (None, used)


class Candidate:
    def __init__(self, delivery: Delivery, observer: Observer) -> None:
        self.delivery = delivery
        self._observer = observer
        self._folder = TemporaryDirectory(prefix="award-ledger-")
        self._spool: Spool | None = None
        self._staged: Staged | None = None
        self._abandoned = Event()

    def release_id(self, feed: Feed) -> str:
        if self.delivery.manifest is not None:
            return release_id(self.delivery.edition, [sha256(self.delivery.manifest)])
        return release_id(self.delivery.edition, [copy.file.sha256 for copy in self._fetched(feed).of_role("awards")])

    def staged(self, feed: Feed, recipe: Recipe | None = None) -> Staged:
        """Hashed by its own columns, unless a recipe is given, as when a stored release is made again."""
        if self._staged and self._staged.feed != feed:
            self._spool = None
        if not (self._staged and self._staged.holds_under(feed, recipe)):
            files, paths = self._fetched(feed).compress()
            try:
                result: Rows | Fault = self._read(feed, recipe, files, paths)
            except Unfit as unfit:
                result = unfit.fault
            self._staged = Staged(feed, recipe, files, result, paths)
        return self._staged

    def abandon(self) -> None:
        """Make a thread that is staging this give up soon."""
        self._abandoned.set()

    def close(self) -> None:
        self._folder.cleanup()

    def _fetched(self, feed: Feed) -> Spool:
        self._spool = self._spool or Spool.fetch(self.delivery, feed, Path(self._folder.name))
        return self._spool

    def _read(
        self, feed: Feed, recipe: Recipe | None, files: tuple[SourceFile, ...], paths: dict[Stored, Path]
    ) -> Rows:
        delivery, spool, identity = self.delivery, self._fetched(feed), self.release_id(feed)
        manifest = spool.manifest
        if manifest:
            manifest.check_expectations()
        parts = _award_files(spool, feed)
        header = parts[0].header
        recipe = None if feed.columns.content_hash else recipe or recipe_for(header, feed)
        renamed, checker = segment_renames(header, feed), RowChecker(feed, recipe)
        segments: list[Segment] = []
        done, total = 0, sum(copy.file.bytes for copy in spool.of_role("awards"))
        for chunk in (chunk for part in parts for chunk in part.chunks()):
            if self._abandoned.is_set():
                raise Unavailable("Stopped.")
            table, award_ids, hashes = checker.take(chunk)
            if len(table):
                path = spool.folder / f"segment-{len(segments)}.parquet"
                segments.append(write_segment(path, table, (award_ids, hashes, delivery.edition, identity), renamed))
                paths[segments[-1]] = path
            done += chunk.bytes
            self._observer.progress(f"Reading {delivery.edition}", done, total)
        self._observer.progress(f"Reading {delivery.edition}", total, total)
        observed = checker.finish(
            listed(part.name for part in parts),
            manifest.record_count if manifest else None,
            manifest.change_counts if manifest else None,
        )
        release = Release(
            id=identity,
            edition=delivery.edition,
            tag=delivery.locations[0].name if manifest else None,
            trust=delivery.trust,
            window=manifest.window if manifest else delivery.window,
            request=delivery.request,
            generated_at=manifest.generated_at if manifest else None,
            downloaded_at=spool.downloaded_at,
            source_health=manifest.source_health if manifest else None,
            schema_version=manifest.schema_version if manifest else None,
            header=header,
            renamed=renamed,
            recipe=recipe,
            rows=len(observed.rows),
            unparsed_amounts=checker.unparsed_amounts,
            spellings=checker.spellings(),
            files=files,
            segments=tuple(segments),
        )
        return Rows(release, observed, recipe)


def _award_files(spool: Spool, feed: Feed) -> list[CsvFile]:
    """The parts of the award file, once their headers agree with the feed, the schema file and each other."""
    parts = [CsvFile(copy.file.name, copy.path, feed.files.delimiter) for copy in spool.of_role("awards")]
    for part in parts:
        part.header = feed.our_names(part.header)
    expected = {parts[0].name: parts[0].header}
    for schema in spool.of_role("schema"):
        assert spool.manifest is not None
        if columns := spool.manifest.schema_columns(Document(schema.file.url, schema.path.read_bytes())):
            expected[f"the schema file {schema.file.name}"] = feed.our_names(columns)
    for part in parts:
        check_header(part, feed)
        for name, columns in expected.items():
            if difference := header_difference(columns, part.header, exact=True):
                raise Unfit("header", f"The header of {part.name} does not agree with {name}: {difference}.")
    return parts

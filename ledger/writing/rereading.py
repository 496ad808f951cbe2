"""Reading stored files again, so that every release in a history is read under that history's feed."""

from collections.abc import Iterable, Mapping
from contextlib import closing

import msgspec
from msgspec.structs import replace

from ledger.core import LedgerCore
from ledger.errors import Damaged, Refused, counted
from ledger.intake.finding.delivery import Delivery, stored_delivery
from ledger.log.state import Load
from ledger.model.content_hash import normalised
from ledger.model.events import Fault, Faulty, Release
from ledger.model.feeds.feed import Feed
from ledger.model.segments import read_segment, stored_names
from ledger.rules.rereading import needs_rereading, respelt_columns
from ledger.writing.staging import staging_ahead


class Rereader:
    """It remembers its results, so a writer that loses a race reads only what the winner added."""

    def __init__(self, core: LedgerCore) -> None:
        self._core = core
        self._results: dict[tuple[object, bytes], Release] = {}

    def under(self, feed: Feed, loads: Mapping[str, Load]) -> dict[str, Release]:
        """Each edition's release as a feed reads it. Any new segments are in the store."""
        settings = msgspec.json.encode(feed)
        stale = []
        for load in loads.values():
            if (load.release.content, settings) in self._results:
                continue
            if self._is_stale(load, feed):
                stale.append(load.release)
            else:
                self._results[load.release.content, settings] = load.release
        for old, new in zip(stale, self._read(stale, feed), strict=True):
            self._results[old.content, settings] = new
        return {edition: self._results[load.release.content, settings] for edition, load in loads.items()}

    def _is_stale(self, load: Load, feed: Feed) -> bool:
        release = load.release
        if load.feed == feed:
            return False
        if needs_rereading(release, load.feed, feed):
            return True
        names = {column: stored_names(release)[column] for column in respelt_columns(release, load.feed, feed)}
        for segment in release.segments if names else ():
            table = read_segment(self._core.objects.local(segment), list(names.values()))
            for column, name in names.items():
                if not normalised(table[name], column, load.feed).equals(normalised(table[name], column, feed)):
                    return True
        return False

    def _read(self, releases: list[Release], feed: Feed) -> list[Release]:
        """Only a file's own checks run again. One fault does not stop the others from being found."""
        results: list[Release] = []
        refusals: list[Refused] = []
        observer = self._core.observer
        deliveries = self._deliveries(releases, feed)
        with closing(staging_ahead(deliveries, lambda candidate: candidate.staged(feed), observer)) as candidates:
            for number, (release, (_, staging)) in enumerate(zip(releases, candidates, strict=True), start=1):
                try:
                    staged = staging.result()
                    if isinstance(staged.result, Fault):
                        raise Faulty(staged.result)
                    again = staged.result.release
                    results.append(replace(again, files=release.files) if again.id == release.id else again)
                    if not refusals:
                        self._core.put(again, staged.paths)
                except Damaged:
                    raise
                except Refused as refusal:
                    refusals.append(Refused(f"{release.edition}: {refusal.message}"))
                observer.progress("Reading the stored files again", number, len(releases))
        if refusals:
            raise Refused(
                f"This feed cannot read {counted(len(refusals), 'stored release')}, so nothing was committed. "
                "Change the feed, or first `replace` or `withdraw` those editions.",
                parts=refusals,
            )
        return results

    def _deliveries(self, releases: list[Release], feed: Feed) -> Iterable[Delivery]:
        for release in releases:
            files = tuple(file for file in release.files if feed.manifest or file.role not in ("manifest", "schema"))
            yield stored_delivery(replace(release, files=files), self._core.objects)

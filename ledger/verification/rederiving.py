"""Making a release's segments again from its raw files, to see that they say the same."""

import shutil
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from ledger.errors import Damaged, Refused
from ledger.intake.candidate import Candidate, Rows
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import LocalLocation, Location
from ledger.model.events import Release, SourceFile
from ledger.model.feeds.feed import Feed
from ledger.model.segments import read_segment
from ledger.observer import Observer
from ledger.storage.objects import Objects
from ledger.storage.scratch import scratch_folder
from ledger.storage.store import file_sha256


def rederive(release: Release, entry: str, feed: Feed, objects: Objects) -> None:
    """`feed` is that of the entry which accepted the release. Parquet bytes vary by library, so compare rows."""
    with scratch_folder() as folder:
        unpacked = {file: unpack(file, entry, objects, folder) for file in release.files if file.raw}
        manifest = next((path.read_bytes() for file, path in unpacked.items() if file.role == "manifest"), None)
        locations: list[Location] = [
            LocalLocation(path) for path in (unpacked.values() if manifest is None else [folder])
        ]
        delivery = Delivery(edition=release.edition, locations=tuple(locations), manifest=manifest, stored=release)
        with closing(Candidate(delivery, Observer())) as candidate:
            try:
                staged = candidate.staged(feed, release.recipe)
            except Refused as refusal:
                raise Damaged(entry, f"names raw files that do not make a release ({refusal})") from None
            if not isinstance(staged.result, Rows):
                raise Damaged(entry, f"names raw files that fail a check ({staged.result.message})")
            again = staged.result.release
            if _outline(again) != _outline(release):
                raise Damaged(entry, "does not describe the release that its raw files make")
            for stored, fresh in zip(release.segments, again.segments, strict=True):
                if not read_segment(objects.local(stored)).equals(read_segment(staged.paths[fresh])):
                    raise Damaged(stored.key, f"does not hold the rows of the raw files of {release.edition}")


def unpack(file: SourceFile, entry: str, objects: Objects, folder: Path) -> Path:
    assert file.raw is not None
    path = (folder / file.name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise Damaged(entry, f"names the file {file.name!r}, which leads outside its release")
    path.parent.mkdir(parents=True, exist_ok=True)
    with pa.input_stream(pa.py_buffer(objects.read(file.raw)), compression="zstd") as source, path.open("wb") as target:
        shutil.copyfileobj(source, target, 2**20)
    if file_sha256(path) != file.sha256:
        raise Damaged(file.raw.key, f"does not unpack to {file.name} as it was delivered")
    return path


def _outline(release: Release) -> object:
    return release.id, release.header, release.renamed, release.rows, [segment.rows for segment in release.segments]

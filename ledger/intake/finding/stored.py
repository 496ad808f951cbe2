"""The files that a ledger has stored, as a delivery that can be read again.

`entry` is the key of the log entry that names them, which is blamed for a bad name.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ledger.errors import Damaged
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import LocalLocation
from ledger.intake.finding.spool import unpack
from ledger.model.events import Release, SourceFile
from ledger.storage.objects import Objects
from ledger.storage.store import file_sha256


def stored_delivery(release: Release, entry: str, objects: Objects, folder: Path) -> Delivery:
    paths = unpacked(release.files, entry, objects, folder)
    manifest = next((path.read_bytes() for file, path in paths.items() if file.role == "manifest"), None)
    delivered = paths.values() if manifest is None else [folder]
    locations = tuple(map(LocalLocation, delivered))
    return Delivery(edition=release.edition, locations=locations, manifest=manifest, stored=release)


def unpacked(files: Iterable[SourceFile], entry: str, objects: Objects, folder: Path) -> Mapping[SourceFile, Path]:
    """The files as they were delivered, written into a folder."""
    paths = {}
    for file in files:
        if file.raw is None:
            continue
        path = (folder / file.name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise Damaged(entry, f"names the file {file.name!r}, which leads outside its release")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as target:
            unpack(objects.read(file.raw), target)
        if file_sha256(path) != file.sha256:
            raise Damaged(file.raw.key, f"does not unpack to {file.name} as it was delivered")
        paths[file] = path
    return paths

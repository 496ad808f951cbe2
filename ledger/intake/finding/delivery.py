"""A delivery: a release that has been found, at its source or among a ledger's stored files, and not yet read."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa

from ledger.errors import Damaged, LedgerError
from ledger.intake.finding.locations import Location
from ledger.model import limits
from ledger.model.events import Commit, Release, SourceFile, Trust, Window
from ledger.storage.objects import Objects


@dataclass(frozen=True, kw_only=True)
class Delivery:
    edition: str
    locations: tuple[Location, ...]  # a manifest's folder, a zip, or CSV parts in order
    manifest: bytes | None = None  # already matched with its pin
    trust: Trust = "unpinned"
    window: Window | None = None
    request: dict[str, Any] | None = None
    commit: Commit | None = None
    release_id: str | None = None  # where the log has it already, so that the files need not be read for it
    stored: Release | None = None  # if these are the stored files of that release
    error: LedgerError | None = None  # why it cannot be read: raised in its turn, once earlier editions have loaded


def release_id(edition: str, digests: Iterable[str]) -> str:
    """A release is its edition and its manifest, or its award files: so a zip and its CSV are one release."""
    return hashlib.sha256(" ".join([edition, *digests]).encode()).hexdigest()


def stored_delivery(release: Release, objects: Objects) -> Delivery:
    """The release as it was delivered, to be read again under any feed."""
    locations, manifest = stored_files(release.files, objects), None
    for file in release.files:
        if file.role == "manifest":
            folder = StoredLocation(release.tag or release.edition, release.files, objects)
            locations, manifest = (folder,), folder.child(file.name).read(limits.MANIFEST_BYTES)
    return Delivery(
        edition=release.edition,
        locations=locations,
        manifest=manifest,
        trust=release.trust,
        window=release.window,
        request=release.request,
        commit=release.commit,
        stored=release,
    )


def stored_files(files: Sequence[SourceFile], objects: Objects) -> tuple[Location, ...]:
    """The members of a zip are left out, since the zip is stored in their place."""
    return tuple(StoredLocation(file.name, [file], objects) for file in files if file.raw)


class StoredLocation(Location):
    """The stored file that has this name, or else the folder of these files. No name ever becomes a path."""

    def __init__(self, name: str, files: Sequence[SourceFile], objects: Objects) -> None:
        self._name = name
        self._files = files
        self._objects = objects
        self._file = next((file for file in files if file.raw and file.name == name), None)

    def __str__(self) -> str:
        return self._file.url if self._file else self._name

    @property
    def name(self) -> str:
        return self._name

    def child(self, name: str) -> Location:
        return StoredLocation(name, self._files, self._objects)

    def _open(self) -> IO[bytes]:
        if self._file is None:
            raise FileNotFoundError
        return unpacked(self._file, self._objects)


def unpacked(file: SourceFile, objects: Objects) -> IO[bytes]:
    """A temporary file with the bytes that were delivered."""
    assert file.raw is not None
    with pa.input_stream(pa.py_buffer(objects.read(file.raw)), compression="zstd") as source:
        copy = TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(source, copy, limits.MIB)
    copy.seek(0)
    if hashlib.file_digest(copy, "sha256").hexdigest() != file.sha256:
        copy.close()
        raise Damaged(file.raw.key, f"does not unpack to {file.name} as it was delivered")
    copy.seek(0)
    return copy

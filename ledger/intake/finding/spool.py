"""Private copies of a delivery's files. What is parsed and stored is the copy that was hashed."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

import pyarrow as pa
from msgspec.structs import replace

from ledger.errors import Refused
from ledger.intake.finding import archives
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import LocalLocation, Location
from ledger.intake.finding.manifest import Declared, Manifest
from ledger.model import limits
from ledger.model.editions import now
from ledger.model.events import SourceFile, Stored
from ledger.model.feeds.feed import Feed
from ledger.storage.objects import describe

Role = Literal["manifest", "schema", "awards", "zip"]


@dataclass(frozen=True)
class Copy:
    file: SourceFile
    path: Path
    is_member: bool = False


@dataclass
class Spool:
    folder: Path
    manifest: Manifest | None = None
    copies: list[Copy] = field(default_factory=list)
    downloaded_at: datetime = field(default_factory=now)

    @classmethod
    def fetch(cls, delivery: Delivery, feed: Feed, folder: Path) -> "Spool":
        spool, first = cls(folder), delivery.locations[0]
        if delivery.manifest is not None and feed.manifest:
            file = first.child(feed.manifest.file)
            spool.manifest = manifest = Manifest(str(file), delivery.manifest, feed)
            spool._copy("manifest", file.name, str(file), [delivery.manifest])
            if manifest.schema_file:
                spool._copy_declared("schema", first, manifest.schema_file, limits.MANIFEST_BYTES)
            spool._copy_declared("awards", first, manifest.award_file, limits.FILE_BYTES)
        elif archives.is_zip(first.name):
            spool._unzip(spool._copy("zip", first.name, str(first), _blocks(first)), feed)
        else:
            for part in delivery.locations:
                spool._copy("awards", part.name, str(part), _blocks(part))
        return spool

    def of_role(self, role: Role) -> list[Copy]:
        return [copy for copy in self.copies if copy.file.role == role]

    def compress(self) -> tuple[tuple[SourceFile, ...], dict[Stored, Path]]:
        """The files as the log names them, and the raw objects to store."""
        files, objects = [], {}
        for copy in self.copies:
            raw = None
            if not copy.is_member:
                packed = copy.path.with_suffix(".zst")
                with copy.path.open("rb") as source, pa.output_stream(packed, compression="zstd") as target:
                    shutil.copyfileobj(source, target, 2**20)
                raw = describe(packed, "raw", ".zst")
                objects[raw] = packed
            files.append(replace(copy.file, raw=raw))
        return tuple(files), objects

    def _unzip(self, archive: Copy, feed: Feed) -> None:
        url = archive.file.url
        with archive.path.open("rb") as stream:
            members = archives.award_members(stream, url, feed)
        for member in members:
            self._copy(
                "awards", member.filename, url, archives.member_blocks(archive.path, member, url), is_member=True
            )

    def _copy_declared(self, role: Role, folder: Location, declared: Declared, limit: int) -> None:
        location = folder.child(declared.name)
        if declared.bytes is not None and declared.bytes > limit:
            raise Refused(f"The manifest gives {location} {declared.bytes:,} bytes, past the limit of {limit:,}.")
        file = self._copy(role, declared.name, str(location), _blocks(location), limit, declared.bytes).file
        if declared.bytes not in (None, file.bytes):
            raise _not_as_declared(file.url, f"its size is {file.bytes:,} bytes, not {declared.bytes:,}")
        if file.sha256 != declared.sha256:
            raise _not_as_declared(file.url, f"its SHA-256 digest is {file.sha256}, not {declared.sha256}")

    def _copy(
        self,
        role: Role,
        name: str,
        url: str,
        blocks: Iterable[bytes],
        limit: int | None = None,
        declared: int | None = None,
        is_member: bool = False,
    ) -> Copy:
        limit = limit or limits.FILE_BYTES
        path, digest, size = self.folder / f"file-{len(self.copies)}", hashlib.sha256(), 0
        with path.open("wb") as target:
            for block in blocks:
                size += len(block)
                if declared is not None and size > declared:
                    raise _not_as_declared(url, f"its size is more than the declared {declared:,} bytes")
                if size > limit:
                    raise Refused(f"{url} is larger than the limit of {limit:,} bytes.")
                digest.update(block)
                target.write(block)
        file = SourceFile(role=role, name=name, url=url, bytes=size, sha256=digest.hexdigest())
        self.copies.append(Copy(file, path, is_member))
        return self.copies[-1]


def _blocks(file: Location) -> Iterable[bytes]:
    """A file on disk tells its size at once. Any other is refused when it has passed the limit."""
    if isinstance(file, LocalLocation) and os.path.isfile(str(file)):
        size = os.path.getsize(str(file))
        if size > limits.FILE_BYTES:
            raise Refused(f"{file} has {size:,} bytes, past the limit of {limits.FILE_BYTES:,}.")
    return file.blocks()


def _not_as_declared(url: str, how: str) -> Refused:
    return Refused(f"{url} does not match its manifest: {how}. Nothing was stored. Fetch it again.")

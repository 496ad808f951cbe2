"""Private copies of a delivery's files. What is parsed and stored is the copy that was hashed."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO

import pyarrow as pa
from msgspec.structs import replace

from ledger.errors import Refused
from ledger.intake.finding import archives
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import File, LocalLocation, Location, at_most
from ledger.intake.finding.manifest import Declared, Manifest
from ledger.intake.reading.forms import gunzipped, open_tables
from ledger.intake.reading.table import GZIP, Table
from ledger.model import limits
from ledger.model.editions import now
from ledger.model.events import Fault, Faulty, FileRole, SourceFile, Stored
from ledger.model.feeds.feed import Feed


@dataclass(frozen=True)
class Copy(File):
    file: SourceFile
    path: Path
    is_member: bool = False  # of a zip or a gzip, which is stored in its place

    def __str__(self) -> str:
        return self.file.url

    @property
    def name(self) -> str:
        return self.file.name

    def open(self) -> IO[bytes]:
        return self.path.open("rb")


@dataclass
class Spool:
    folder: Path
    manifest: Manifest | None = None
    copies: list[Copy] = field(default_factory=list)
    downloaded_at: datetime = field(default_factory=now)
    already_stored: dict[str, Stored] = field(default_factory=dict)  # raw objects, by the digests of their files
    fault: Fault | None = None  # why a file could not be unpacked
    _numbers: Iterator[int] = field(default_factory=count)

    @classmethod
    def fetch(cls, delivery: Delivery, feed: Feed, folder: Path) -> "Spool":
        spool, first = cls(folder), delivery.locations[0]
        if delivery.stored:
            spool.downloaded_at = delivery.stored.downloaded_at
            spool.already_stored = {file.sha256: file.raw for file in delivery.stored.files if file.raw}
        if delivery.manifest is not None and feed.manifest:
            file = first.child(feed.manifest.file)
            manifest = spool.manifest = Manifest(str(file), delivery.manifest, feed)
            spool.copy("manifest", file.name, str(file), [delivery.manifest])
            if manifest.schema_file:
                spool._copy_declared("schema", first, manifest.schema_file, limits.MANIFEST_BYTES)
            spool._copy_declared("awards", first, manifest.award_file, limits.FILE_BYTES)
        elif archives.is_zip(first.name):
            archive = spool.copy("zip", first.name, str(first), _blocks(first))
            try:
                for member in archives.award_members(archive, feed):
                    spool.copy("awards", member.name, str(first), member.blocks(), is_member=True)
            except Faulty as error:
                if not feed.can_miss_a_release:
                    raise
                spool.fault = error.fault
        else:
            for part in delivery.locations:
                spool.copy("awards", part.name, str(part), _blocks(part))
        spool.gunzip()
        return spool

    def gunzip(self) -> None:
        """What a gzipped award file holds takes its role, so that the two are one release, as with a zip."""
        copies, self.copies = self.copies, []
        for copy in copies:
            self.copies.append(copy)
            with copy.open() as stream:
                if copy.file.role != "awards" or stream.read(len(GZIP)) != GZIP:
                    continue
            try:
                name = re.sub(r"(?i)\.gz\Z", "", copy.name)
                self.copy("awards", name, copy.file.url, gunzipped(copy.name, copy.path), is_member=True)
                self.copies[-2] = Copy(replace(copy.file, role="gzip"), copy.path, copy.is_member)
            except Faulty as error:
                self.fault = error.fault

    def copy(self, role: FileRole, name: str, url: str, blocks: Iterable[bytes], *, is_member: bool = False) -> Copy:
        path, digest, size = self.folder / f"file-{next(self._numbers)}", hashlib.sha256(), 0
        with path.open("wb") as target:
            for block in at_most(limits.FILE_BYTES, blocks, url):
                digest.update(block)
                size += target.write(block)
        file = SourceFile(role=role, name=name, url=url, bytes=size, sha256=digest.hexdigest())
        self.copies.append(Copy(file, path, is_member))
        return self.copies[-1]

    def of_role(self, role: FileRole) -> list[Copy]:
        return [copy for copy in self.copies if copy.file.role == role]

    def tables(self, feed: Feed, may_be_spaced: bool = True) -> list[Table]:
        """The parts of the award file."""
        if self.fault:
            raise Faulty(self.fault)
        return open_tables([(copy.name, copy.path) for copy in self.of_role("awards")], feed, may_be_spaced)

    def compress(self) -> tuple[tuple[SourceFile, ...], dict[Stored, Path]]:
        """The files as the log names them, and the raw objects to store."""
        files, objects = [], {}
        for copy in self.copies:
            raw = self.already_stored.get(copy.file.sha256)
            if raw is None and not copy.is_member:
                packed = copy.path.with_suffix(".zst")
                with copy.open() as source, pa.output_stream(packed, compression="zstd") as target:
                    shutil.copyfileobj(source, target, limits.MIB)
                raw = Stored.of(packed, "raw")
                objects[raw] = packed
            files.append(replace(copy.file, raw=raw))
        return tuple(files), objects

    def _copy_declared(self, role: FileRole, folder: Location, declared: Declared, limit: int) -> None:
        location = folder.child(declared.name)
        url = str(location)
        if declared.bytes is None:
            blocks = at_most(limit, _blocks(location), url)
        elif declared.bytes <= limit:
            too_long = _not_as_declared(url, f"its size is more than the declared {declared.bytes:,} bytes")
            blocks = at_most(declared.bytes, _blocks(location), url, too_long)
        else:
            raise Refused(f"The manifest gives {url} {declared.bytes:,} bytes, past the limit of {limit:,}.")
        file = self.copy(role, declared.name, url, blocks).file
        if declared.bytes not in (None, file.bytes):
            raise _not_as_declared(url, f"its size is {file.bytes:,} bytes, not {declared.bytes:,}")
        if file.sha256 != declared.sha256:
            raise _not_as_declared(url, f"its SHA-256 digest is {file.sha256}, not {declared.sha256}")


def _blocks(file: Location) -> Iterable[bytes]:
    """A file on disk tells its size at once. Any other is refused when it has passed the limit."""
    if isinstance(file, LocalLocation) and os.path.isfile(str(file)):
        size = os.path.getsize(str(file))
        if size > limits.FILE_BYTES:
            raise Refused(f"{file} has {size:,} bytes, past the limit of {limits.FILE_BYTES:,}.")
    return file.blocks()


def _not_as_declared(url: str, how: str) -> Refused:
    return Refused(f"{url} does not match its manifest: {how}. Nothing was stored. Fetch it again.")

"""Zips. A member is only ever read as a stream: its name never becomes a path."""

import errno
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from lzma import LZMAError
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from ledger.errors import Refused, listed
from ledger.intake.finding import names
from ledger.intake.finding.locations import File
from ledger.intake.finding.names import Warn
from ledger.intake.reading.table import Header
from ledger.model import limits
from ledger.model.events import Fault, Faulty
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import NamePattern, is_table

_ENCRYPTED = 1  # a flag bit
_STARTS = {b"": "is empty", b"<": "is an HTML or XML page", b"{": "is JSON", b"P": "is damaged or cut short"}


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


class Member(File):
    """A file in a zip. zipfile stops at the size that the member declares, and checks its CRC."""

    def __init__(self, archive: File, info: ZipInfo) -> None:
        self._archive = archive
        self.info = info
        self.is_encrypted = bool(info.flag_bits & _ENCRYPTED)

    def __str__(self) -> str:
        return f"{self.name} in {self._archive}"

    @property
    def name(self) -> str:
        """Without its folders."""
        return re.split(r"[/\\]", self.info.filename)[-1]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _unzipping(self._archive) as archive, archive.open(self.info) as file:
            yield file


def members(archive: File) -> list[Member]:
    """Its files, hidden ones apart."""
    with _unzipping(archive) as opened:
        found = [Member(archive, info) for info in opened.infolist()]
    return [each for each in found if each.name and not each.name.startswith(".")]


def award_members(archive: File, feed: Feed, warn: Warn | None = None) -> list[Member]:
    """The parts of the feed's file, in order: the members whose names fit, or else those whose headers do.

    With `warn`, other members that may hold rows are named, and one whose name nearly fits is refused.
    """
    pattern, files = names.pattern_of(feed), members(archive)
    fit = names.fitting((each.name for each in files), pattern)
    parts = [each for each in files if each.name in fit]
    if warn and parts and pattern:
        for each in files:
            if pattern.nearly_fits(each.name):
                raise names.near_miss(each, feed)
    if any(each.is_encrypted for each in parts or files):
        raise Refused(f"{archive} is protected by a password. Unzip it first.")
    parts = parts or names.tables(each for each in files if _has_the_header(each, feed))
    if not parts:
        held = [_described(each, feed) for each in files[:8]] + [each.name for each in files[8:]]
        wanted = feed.files.pattern or f"CSV or JSON file with the column {listed(map(repr, feed.key_columns))}"
        raise Refused(f"{archive} is the wrong download: it has no {wanted}. It holds: {listed(held)}.")
    _require_one_release(archive, parts, pattern)
    for other in files:
        if warn and other not in parts:
            names.pass_over(other, _header(other, feed), warn)
    return names.in_part_order(parts, pattern)


def _require_one_release(archive: File, parts: list[Member], pattern: NamePattern | None) -> None:
    named = [names.numbered(each.name, pattern) for each in parts]
    if not names.are_parts(named):
        raise Refused(f"{archive} holds more than one release: {listed(each.name for each in parts)}. Unzip it first.")
    names.require_all_parts(named, str(archive))
    size = sum(each.info.file_size for each in parts)
    if size > limits.FILE_BYTES:
        raise Refused(f"{archive} unzips to {size:,} bytes, past the limit of {limits.FILE_BYTES:,}.")


def _header(member: Member, feed: Feed) -> Header | None:
    return member.header(feed) if is_table(member.name) and not member.is_encrypted else None


def _has_the_header(member: Member, feed: Feed) -> bool:
    header = _header(member, feed)
    return bool(header and header.has_key and not header.other_kind)


def _described(member: Member, feed: Feed) -> str:
    header = _header(member, feed)
    return f"{member.name} ({header.other_kind})" if header and header.other_kind else member.name


@contextmanager
def _unzipping(archive: File) -> Iterator[ZipFile]:
    with archive.open() as stream:
        try:
            with ZipFile(stream) as opened:
                yield opened
        except (BadZipFile, EOFError, LZMAError, RuntimeError, ValueError, zlib.error, OSError) as error:
            if isinstance(error, OSError) and error.errno != errno.EINVAL:  # a seek to where a damaged zip points
                raise
            stream.seek(0)
            what = _STARTS.get(stream.read(512).lstrip()[:1], "is not a zip")
            raise Faulty(Fault("wrong-file", f"{archive} cannot be unzipped: it {what} ({error}).")) from None

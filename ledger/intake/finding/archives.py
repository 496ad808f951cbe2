"""Zips. A member is only ever read as a stream: its name never becomes a path."""

import errno
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from ledger.errors import Refused, listed
from ledger.intake.finding import names
from ledger.intake.finding.names import Warn
from ledger.intake.reading.header import Header
from ledger.model import limits
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import NamePattern, is_table

_ENCRYPTED = 1  # a flag bit
_STARTS = {b"": "is empty", b"<": "is an HTML or XML page", b"{": "is JSON", b"P": "is damaged or cut short"}


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def award_members(stream: IO[bytes], shown: str, feed: Feed, warn: Warn | None = None) -> list[ZipInfo]:
    """The parts of the feed's file, in order: the members whose names fit, or else those whose headers do.

    With `warn`, other members that may hold rows are named, and one whose name nearly fits is refused.
    """
    pattern = names.pattern_of(feed)
    with unzipping(shown, stream), ZipFile(stream) as archive:
        files = members_of(archive)
        fit = names.fitting((each.filename for each in files), pattern)
        members = [each for each in files if each.filename in fit]
        if warn and members and pattern:
            for each in files:
                if pattern.nearly_fits(each.filename):
                    raise names.near_miss(f"{each.filename} in {shown}", feed)
        if any(each.flag_bits & _ENCRYPTED for each in members or files):
            raise Refused(f"{shown} is protected by a password. Unzip it first.")
        members = members or [each for each in files if _has_the_header(archive, each, feed)]
        if not members:
            held = [_described(archive, each, feed) for each in files[:8]] + [each.filename for each in files[8:]]
            wanted = feed.files.pattern or f"CSV file with the column {listed(map(repr, feed.key_columns))}"
            raise Refused(f"{shown} is the wrong download: it has no {wanted}. It holds: {listed(held)}.")
        _require_one_release(members, pattern, shown)
        for other in files:
            if warn and other not in members and names.may_hold_rows(other.filename):
                names.pass_over(f"{other.filename} in {shown}", _header(archive, other, feed), warn)
    return sorted(members, key=lambda each: names.numbered(each.filename, pattern).part or 0)


def _require_one_release(members: list[ZipInfo], pattern: NamePattern | None, shown: str) -> None:
    parts = [names.numbered(each.filename, pattern) for each in members]
    if not names.are_parts(parts):
        held = listed(each.filename for each in members)
        raise Refused(f"{shown} holds more than one release: {held}. Unzip it first.")
    names.require_all_parts(parts, shown)
    size = sum(member.file_size for member in members)
    if size > limits.FILE_BYTES:
        raise Refused(f"{shown} unzips to {size:,} bytes, past the limit of {limits.FILE_BYTES:,}.")


def members_of(archive: ZipFile) -> list[ZipInfo]:
    """Its files, hidden ones apart, named without their folders."""
    for each in archive.infolist():
        each.filename = re.split(r"[/\\]", each.filename)[-1]
    return [each for each in archive.infolist() if each.filename and not each.filename.startswith(".")]


def member_blocks(path: Path, member: ZipInfo, shown: str) -> Iterator[bytes]:
    """zipfile stops at the size that the member declares, and checks its CRC."""
    with path.open("rb") as stream, unzipping(shown, stream), ZipFile(stream) as archive, archive.open(member) as file:
        while block := file.read(limits.MIB):
            yield block


def _header(archive: ZipFile, member: ZipInfo, feed: Feed) -> Header | None:
    if not is_table(member.filename) or member.flag_bits & _ENCRYPTED:
        return None
    with archive.open(member) as file:
        return names.header_in(file, feed)


def _has_the_header(archive: ZipFile, member: ZipInfo, feed: Feed) -> bool:
    header = _header(archive, member, feed)
    return bool(header and header.has_key and not header.other_kind)


def _described(archive: ZipFile, member: ZipInfo, feed: Feed) -> str:
    header = _header(archive, member, feed)
    return f"{member.filename} ({header.other_kind})" if header and header.other_kind else member.filename


@contextmanager
def unzipping(shown: str, stream: IO[bytes]) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, LZMAError, RuntimeError, ValueError, zlib.error, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # a seek to where a damaged zip points
            raise
        stream.seek(0)
        start = stream.read(512).lstrip()
        what = _STARTS.get(start[:1], "is not a zip")
        raise Refused(f"{shown} cannot be unzipped: it {what} ({error}). Download it again.") from None

"""Zips. A member is only ever read as a stream: its name never becomes a path."""

import errno
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from ledger.errors import Refused, listed
from ledger.intake.reading.header import kind_of
from ledger.model import limits
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import Named, NamePattern

_ENCRYPTED = 1  # a flag bit
_STARTS = {b"": "is empty", b"<": "is an HTML or XML page", b"{": "is JSON", b"P": "is damaged or cut short"}


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def award_members(stream: IO[bytes], shown: str, feed: Feed) -> list[ZipInfo]:
    """The parts of the award file, in order, named without their folders."""
    with unzipping(shown, stream), ZipFile(stream) as archive:
        for each in archive.infolist():
            each.filename = re.split(r"[/\\]", each.filename)[-1]
        files = [each for each in archive.infolist() if each.filename and not each.filename.startswith(".")]
        pattern = NamePattern(feed.files.pattern, feed.editions) if feed.files.pattern else None
        parts = [(named, each) for each in files if pattern and (named := pattern.read(each.filename))]
        parts.sort(key=lambda pair: pair[0].part or 0)
        members = [each for _, each in parts] if pattern else [f for f in files if f.filename.lower().endswith(".csv")]
        if not members:
            held = [_described(archive, each, feed) for each in files[:8]] + [each.filename for each in files[8:]]
            wanted = feed.files.pattern or "*.csv"
            raise Refused(f"{shown} is the wrong download: it has no {wanted}. It holds: {listed(held)}.")
    is_in_parts = len({named.stem for named, _ in parts}) == 1 and parts[0][0].part is not None
    if len(members) > 1 and not is_in_parts:
        names = listed(each.filename for each in members)
        raise Refused(f"{shown} holds more than one release: {names}. Unzip it first.")
    require_all_parts([named for named, _ in parts], shown)
    if (size := sum(member.file_size for member in members)) > limits.FILE_BYTES:
        raise Refused(f"{shown} unzips to {size:,} bytes, past the limit of {limits.FILE_BYTES:,}.")
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise Refused(f"{shown} is protected by a password. Unzip it first.")
    return members


def require_all_parts(parts: Sequence[Named], shown: str) -> None:
    numbers = [each.part for each in parts if each.part is not None]
    if numbers != [*range(1, len(numbers) + 1)]:
        raise Refused(f"{shown} is not a whole release: its parts must run from 1 up, but are {listed(numbers)}.")


def member_blocks(path: Path, member: ZipInfo, shown: str) -> Iterator[bytes]:
    """zipfile stops at the size that the member declares, and checks its CRC."""
    with path.open("rb") as stream, unzipping(shown, stream), ZipFile(stream) as archive, archive.open(member) as file:
        while block := file.read(2**20):
            yield block


def _described(archive: ZipFile, member: ZipInfo, feed: Feed) -> str:
    with archive.open(member) as file:
        what = kind_of(file, feed)
    return f"{member.filename} ({what})" if what else member.filename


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

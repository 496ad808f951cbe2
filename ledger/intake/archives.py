"""Zips. A member is only ever read as a stream: its name never becomes a path."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from ledger import limits
from ledger.errors import Refused, listed
from ledger.feeds.feed import Feed
from ledger.feeds.patterns import Named, NamePattern


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def award_members(stream: IO[bytes], shown: str, feed: Feed) -> list[ZipInfo]:
    """The parts of the award file, in order."""
    with _failing(shown, stream), ZipFile(stream) as archive:
        files = [each for each in archive.infolist() if not each.is_dir() and not _base(each).startswith(".")]
    pattern = NamePattern(feed.files.pattern, feed.editions) if feed.files.pattern else None
    parts = [(named, each) for each in files if pattern and (named := pattern.read(_base(each)))]
    parts.sort(key=lambda pair: pair[0].part or 0)
    members = [member for _, member in parts] if pattern else [f for f in files if f.filename.lower().endswith(".csv")]
    if not members:
        wanted = feed.files.pattern or "*.csv"
        raise Refused(f"{shown} is the wrong download: it has no {wanted}. It holds: {listed(map(_base, files))}.")
    if (len({named.stem for named, _ in parts}) if pattern else len(members)) > 1:
        raise Refused(f"{shown} holds more than one release: {listed(map(_base, members))}. Unzip it first.")
    require_all_parts([named for named, _ in parts], shown)
    if (size := sum(member.file_size for member in members)) > limits.FILE_BYTES:
        raise Refused(f"{shown} unzips to {size:,} bytes, past the limit of {limits.FILE_BYTES:,}.")
    return members


def require_all_parts(parts: Sequence[Named], shown: str) -> None:
    numbers = [each.part for each in parts if each.part is not None]
    if numbers != [*range(1, len(numbers) + 1)]:
        raise Refused(f"{shown} is not a whole release: its parts must run from 1 up, but are {listed(numbers)}.")


def member_blocks(path: Path, member: ZipInfo, shown: str) -> Iterator[bytes]:
    """zipfile stops at the size that the member declares, and checks its CRC."""
    with path.open("rb") as stream, _failing(shown, stream), ZipFile(stream) as archive, archive.open(member) as file:
        while block := file.read(2**20):
            yield block


def _base(member: ZipInfo) -> str:
    return member.filename.rpartition("/")[2]


@contextmanager
def _failing(shown: str, stream: IO[bytes]) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, NotImplementedError, RuntimeError, UnicodeDecodeError, zlib.error) as error:
        stream.seek(0)
        start = stream.read(512).lstrip()
        what = (
            "is empty"
            if not start
            else "is an HTML or XML page"
            if start.startswith(b"<")
            else "is damaged or cut short"
        )
        raise Refused(f"{shown} cannot be unzipped: it {what} ({error}). Download it again.") from None

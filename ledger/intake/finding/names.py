"""Which of the files in a folder or a zip are the feed's, going by their names, and what to say of the rest."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ledger.errors import Refused, listed
from ledger.intake.finding.locations import File
from ledger.intake.reading.table import Header
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.patterns import CSV, Named, NamePattern, is_table, suffix_of

Warn = Callable[[str], None]
F = TypeVar("F", bound=File)

_OTHER_TABLES = (".xlsx", ".xls", ".ods", ".parquet", ".xml")
_ARCHIVES = (".gz", ".bz2", ".xz", ".zst", ".7z", ".tar", ".zip")


def pattern_of(feed: Feed) -> NamePattern | None:
    return NamePattern(feed.files.pattern, feed.editions) if feed.files.pattern else None


def fitting(names: Iterable[str], pattern: NamePattern | None) -> set[str]:
    """The names that fit. Of a file that is there under two suffixes, only that with the pattern's own does."""
    if pattern is None:
        return set()
    found = {name: named for name in names if (named := pattern.read(name))}
    exact = {name for name in found if name.lower().endswith(pattern.suffix)}
    taken = {found[name] for name in exact}
    return exact | {name for name, named in found.items() if named not in taken}


def tables(files: Iterable[F]) -> list[F]:
    """Where no pattern chooses. JSON that lies beside CSV only describes it, or is a copy."""
    found = [file for file in files if is_table(file.name)]
    return [file for file in found if suffix_of(file.name) in CSV] or found


def numbered(name: str, pattern: NamePattern | None) -> Named:
    """A file's place among the parts of its download. A name that does not fit the pattern may still end in a part."""
    if pattern and (named := pattern.read(name)):
        return named
    if pattern and pattern.has_parts and (found := re.fullmatch(r"(.*)_([0-9]{1,3})\.\w+", name)):
        return Named(edition="", part=int(found[2]), stem=found[1])
    return Named(edition="", part=None, stem=name)


def in_part_order(files: Iterable[F], pattern: NamePattern | None) -> list[F]:
    return sorted(files, key=lambda file: numbered(file.name, pattern).part or 0)


def are_parts(named: Sequence[Named]) -> bool:
    """Whether these are one file, or numbered parts of one."""
    return len(named) == 1 or (len({each.stem for each in named}) == 1 and named[0].part is not None)


def require_all_parts(parts: Sequence[Named], shown: str) -> None:
    numbers = sorted(each.part for each in parts if each.part is not None)
    if numbers != list(range(1, len(numbers) + 1)):
        raise Refused(f"{shown} is not a whole release: its parts must run from 1 up, but are {listed(numbers)}.")


def near_miss(file: File, feed: Feed) -> Refused:
    """Such a file is most likely a release, so passing over it would lose an edition."""
    return Refused(
        f"The name of {file} differs from the feed's pattern, {feed.files.pattern}, only in its digits. If it is a "
        "release, rename it, or put {hh}, {mm}, {ss} or * for those digits in `files.pattern`, with `correct_feed`. "
        "If it is none, move it away."
    )


def may_hold_rows(name: str) -> bool:
    return is_table(name) or name.lower().endswith(_OTHER_TABLES + _ARCHIVES)


def pass_over(file: File, header: Header | None, warn: Warn) -> None:
    """Name a file that is not loaded, if it may hold rows. Only a table has a `header`."""
    if header and header.has_rows:
        why = f"It is {header.other_kind}" if header.other_kind else "Its name is not that of the wanted file"
        warn(f"Passed over {file}, which has rows. {why}.")
    elif header and header.form == "json":
        warn(f"Passed over {file}: its name is not that of the wanted file.")
    elif not header and may_hold_rows(file.name):
        warn(f"Passed over {file}: it cannot be read as CSV or JSON.")

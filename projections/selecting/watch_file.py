"""A watch file: the awards and suppliers that someone follows, one on each line or in the columns of a CSV file."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from ledger.errors import Refused, WrongUsage, listed
from ledger.model.feeds.feed import Feed

MOST_ENTRIES = 10_000
_MOST_BYTES = 16 * 2**20

_HEADING = re.compile(
    r"((contract_|assistance_)?award|parent|supplier|recipient|vendor|contractor|company|contract)s?"
    r"(_(ids?|names?|uei|piid|fain|no|num|number|unique_key|id_piid|id_fain))?"
    r"|ids?|names?|piid|fain|uei|cage|watch(_?list)?"
)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SEPARATOR = re.compile(r'[,;](?! )|\t|"')  # in a name, a comma has a space after it
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_PADDING = " \t,;"  # what a spreadsheet writes for empty cells


def read_watch_file(path: Path, feed: Feed) -> tuple[str, ...]:
    lines = ["" if line.lstrip().startswith("#") else line for line in _text(path).split("\n")]
    entries = _entries(lines, path, feed)
    distinct = tuple(dict.fromkeys(entry.strip() for entry in entries if _LETTER_OR_DIGIT.search(entry)))
    if not distinct:
        raise Refused(f"The watch file {path} names no award or supplier.")
    if len(distinct) > MOST_ENTRIES:
        raise Refused(f"The watch file {path} has {len(distinct):,} entries. The limit is {MOST_ENTRIES:,}.")
    return distinct


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise WrongUsage(f"Cannot read the watch file {path}: {error.strerror}.") from None
    if len(data) > _MOST_BYTES:
        raise Refused(f"The watch file {path} is over the limit of {_MOST_BYTES // 2**20} MiB.")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:  # UTF-16 may decode, but is full of NULs
        raise Refused(f"The watch file {path} is not UTF-8 text. Save it as UTF-8.")
    return text


def _entries(lines: list[str], path: Path, feed: Feed) -> list[str]:
    """Under a header of several columns, the cells of those that name awards or suppliers. Otherwise, the lines."""
    first = next((at for at, line in enumerate(lines) if line.strip(_PADDING)), 0)
    delimiter = max(",;\t", key=lines[first].count)
    rows = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    try:
        header = next(rows, [])
        wanted = _wanted_columns(header, path, feed)
        named = [cell for cell in header if cell.strip()]
        if wanted and len(named) > 1:
            return [_joined(row, places) for row in rows for places in wanted]
    except csv.Error as error:
        raise Refused(f"The watch file {path} cannot be read as CSV: {error}.") from None
    start = first + 1 if wanted else first
    return [_entry(line, number, path) for number, line in enumerate(lines[start:], start + 1)]


def _wanted_columns(header: Sequence[str], path: Path, feed: Feed) -> list[list[int]]:
    """The places of the cells that make each of a row's entries. Only a key of several columns has more than one."""
    headings = [_plain(name) for name in feed.our_names(header)]
    key = [_plain(name) for name in feed.key_columns]
    roles = feed.columns
    own = [roles.piid, roles.supplier_id, roles.supplier_name, *(each.column for each in feed.supplier_ids)]
    own += [roles.supplier_parent_name, roles.supplier_parent_uei]
    known = {"award_id", *(_plain(name) for name in own if name)}
    has_key = set(key) <= set(headings)
    wanted = [[headings.index(name) for name in key]] if has_key else []
    for place, heading in enumerate(headings):
        if has_key and heading in key:  # alone, a part of the key would fit other awards too
            continue
        if heading in known or (heading not in key and _HEADING.fullmatch(heading)):
            wanted.append([place])
        elif heading in key:
            raise Refused(
                f"The watch file {path} has the column {header[place]!r}, which is only part of this ledger's key. "
                f"Give all of {listed(feed.key_columns)}, or leave it out."
            )
    return wanted


def _plain(heading: str) -> str:
    """Whatever its letter case, and whatever stands between its words."""
    return re.sub(r"[\s_.-]+", "_", heading.casefold()).strip("_")


def _joined(row: Sequence[str], places: Sequence[int]) -> str:
    """One cell, or those of a key, joined as in the ledger's award ids."""
    cells = [row[place].strip() if place < len(row) else "" for place in places]
    return cells[0] if len(cells) == 1 else "|".join(re.sub(r"[|\\]", r"\\\g<0>", cell) for cell in cells)


def _entry(line: str, number: int, path: Path) -> str:
    line = line.strip(_PADDING)
    if quoted := _QUOTED.fullmatch(line):
        return quoted[1].replace('""', '"')
    if _SEPARATOR.search(line):
        raise Refused(
            f"Line {number} of the watch file {path} has several columns, or a stray quote. Give one award or supplier "
            "on each line, or start with a header that names the columns, such as award_id or supplier."
        )
    return line

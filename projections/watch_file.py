"""A watch file: the awards and suppliers that someone follows, one on each line or in the columns of a CSV file."""

import csv
import io
import re
from pathlib import Path

from ledger.errors import Refused, WrongUsage

MOST_ENTRIES = 10_000
_MOST_BYTES = 16 * 2**20

_HEADING = re.compile(
    r"((contract_|assistance_)?award|supplier|recipient|vendor|contractor|company|contract)s?"
    r"(_(ids?|names?|uei|piid|fain|number|unique_key|id_piid|id_fain))?|ids?|names?|piid|fain|uei|cage|watch(_?list)?"
)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SEPARATOR = re.compile(r'[,;](?! )|\t|"')  # in a name, a comma has a space after it
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_PADDING = " \t,;"  # what a spreadsheet writes for empty cells


def read_watch_file(path: Path) -> tuple[str, ...]:
    lines = ["" if line.lstrip().startswith("#") else line for line in _text(path).split("\n")]
    entries = _entries(lines, path)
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


def _entries(lines: list[str], path: Path) -> list[str]:
    """Under a header of several columns, the cells of those that name awards or suppliers. Otherwise, the lines."""
    first = next((at for at, line in enumerate(lines) if line.strip(_PADDING)), 0)
    delimiter = max(",;\t", key=lines[first].count)
    rows = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    try:
        header = next(rows, [])
        wanted = [place for place, cell in enumerate(header) if _is_heading(cell)]
        named = [cell for cell in header if cell.strip()]
        if wanted and len(named) > 1:
            return [row[place] for row in rows for place in wanted if place < len(row)]
    except csv.Error as error:
        raise Refused(f"The watch file {path} cannot be read as CSV: {error}.") from None
    start = first + 1 if wanted else first
    return [_entry(line, number, path) for number, line in enumerate(lines[start:], start + 1)]


def _is_heading(cell: str) -> bool:
    return bool(_HEADING.fullmatch(re.sub(r"[\s-]+", "_", cell.strip().lower())))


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

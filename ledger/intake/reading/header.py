"""Whether a file's header is that of the feed's award file, and if not, what the file is."""

import codecs
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from ledger.errors import listed
from ledger.faults import Unfit, clipped
from ledger.intake.reading.table import CsvFile
from ledger.model import limits
from ledger.model.columns import fold
from ledger.model.feeds.feed import Feed

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes"}
_SIGNATURES = {
    codecs.BOM_UTF16_LE: "UTF-16 text. Save it in the UTF-8 encoding",
    codecs.BOM_UTF16_BE: "UTF-16 text. Save it in the UTF-8 encoding",
    b"PK\x03\x04": "a zip or a spreadsheet workbook, not CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook, not CSV",
    b"PAR1": "Parquet, not CSV",
    b"%PDF": "a PDF, not CSV",
    b"\x1f\x8b": "gzip-compressed. Unpack it first",
    b"<": "an HTML or XML page, not CSV: probably a server's error page. Download it again",
    b"{": "JSON, not CSV: probably a server's error reply. Download it again",
}


def check_header(file: CsvFile, feed: Feed) -> None:
    names = [*map(fold, file.header)]
    if what := _other_kind(file, feed):
        raise Unfit("wrong-file", f"{file.name} is {what}.")
    if len(names) > limits.COLUMNS:
        raise Unfit("limit", f"{file.name} has {len(names):,} columns, past the limit of {limits.COLUMNS:,}.")
    if fold(feed.columns.award_id) not in names and (unfit := _misplaced_header(file, feed)):
        raise unfit
    for name in names:
        if "\N{REPLACEMENT CHARACTER}" in name or not name.isprintable():
            problem = f"is not plain UTF-8 text: it has {clipped(name)!r}. Save it in the UTF-8 encoding"
            raise Unfit("encoding", f"The header of {file.name} {problem}.")
    file.check_header_ends()
    if file.ends_in_header and not feed.manifest:
        raise Unfit("cut-short", f"{file.name} ends in its header, with no line end, so it was probably cut short.")
    if names[0] in ("", "...1", "unnamed: 0"):
        raise Unfit(
            "rewritten",
            f"{file.name} was rewritten by R or pandas: its first column has no name, as their row numbers do. "
            "Load the file as it was downloaded.",
        )
    if len(names) > 1 and not any(names[1:]):
        raise Unfit(
            "header", f"The first row of {file.name} is a title, not a header. Remove the rows above the header."
        )
    if "" in names:
        raise Unfit(
            "header",
            f"Column {names.index('') + 1} of {file.name} has no name, as when a spreadsheet adds empty columns.",
        )
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise Unfit(
            "header", f"The header of {file.name} repeats {listed(map(repr, twice))}, ignoring case and spacing."
        )
    _check_roles(file, feed, names)


def kind_of(stream: IO[bytes], feed: Feed) -> str | None:
    """What a file is, if its first bytes show that it is no award file."""
    with TemporaryDirectory(prefix="award-ledger-") as folder:
        start = Path(folder, "start")
        start.write_bytes(stream.read(limits.HEADER_BYTES))
        return _other_kind(CsvFile("", start, feed.files.delimiter), feed)


def _other_kind(file: CsvFile, feed: Feed) -> str | None:
    names = {*map(fold, file.header)}
    for column, kind in feed.files.wrong_files.items():
        if fold(column) in names:
            return f"{kind}, not the award file: it has the column {column!r}"
    if fold(feed.columns.award_id) in names:
        return None
    start = file.start.removeprefix(codecs.BOM_UTF8).lstrip()
    if not file.header:
        return "empty. Download it again"
    return next((what for signature, what in _SIGNATURES.items() if start.startswith(signature)), None)


def _check_roles(file: CsvFile, feed: Feed, names: list[str]) -> None:
    missing = {setting: column for setting, column in feed.required_columns.items() if fold(column) not in names}
    if missing:
        wanted = listed(f"{column!r} (feed setting `{setting}`)" for setting, column in missing.items())
        near = {match for column in missing.values() for match in get_close_matches(fold(column), names, 2)}
        present = sorted(file.header, key=lambda name: fold(name) not in near)
        raise Unfit(
            "missing-role",
            f"{file.name} lacks the column {wanted}. It has: {listed((repr(clipped(name)) for name in present), 15)}.",
        )


def _misplaced_header(file: CsvFile, feed: Feed) -> Unfit | None:
    """Why the first row does not name the award key, where something other than the feed is to blame."""
    start = file.start.removeprefix(codecs.BOM_UTF8)
    if b"\0" in start[:1024]:
        return Unfit("encoding", f"{file.name} is not UTF-8 text: it has zero bytes. Save it as CSV, in UTF-8.")
    key = fold(feed.columns.award_id)
    lines = [line.decode(errors="replace") for line in start.splitlines()[:50]]
    for number, line in enumerate(lines):
        for delimiter, plural in _DELIMITERS.items():
            if key not in (fold(name.strip(' "')) for name in line.split(delimiter)):
                continue
            if "".join(lines[:number]).strip():
                return Unfit(
                    "header",
                    f"{file.name} has a title or other lines above its header, which is on "
                    f"line {number + 1}. Remove them.",
                )
            if delimiter != feed.files.delimiter:
                return Unfit(
                    "delimiter",
                    f"{file.name} is separated by {plural}, where the feed expects "
                    f"{_DELIMITERS[feed.files.delimiter]}. "
                    "Load the file as it was downloaded; if this is how the source delivers it, set `files.delimiter`.",
                )
    return None

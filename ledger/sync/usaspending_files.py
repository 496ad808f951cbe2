"""Which awards a download from USAspending names, and the file for days that need no download."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO, StringIO, TextIOWrapper
from typing import IO

from ledger.errors import Refused, Unavailable
from ledger.intake.finding import archives
from ledger.intake.finding.locations import Location
from ledger.model.feeds.feed import Feed

# An award's key, and then its numbers.
_CONTRACTS = ("contract_award_unique_key", "award_id_piid")
_ASSISTANCE = ("assistance_award_unique_key", "award_id_fain", "award_id_uri")


@dataclass
class Contents:
    rows: int = 0
    awards: dict[str, set[str]] = field(default_factory=dict)  # the numbers of each key


class NoAwards(Location):
    """What a download would hold where the count is 0: the header alone."""

    def __init__(self, header: Iterable[str]) -> None:
        self._header = header

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return "no-awards-counted.csv"

    def _open(self) -> IO[bytes]:
        text = StringIO()
        csv.writer(text).writerow(self._header)
        return BytesIO(text.getvalue().encode())


def naming_columns(award_types: Iterable[str]) -> list[str]:
    """The columns that name awards of these types. To ask for one that no file has would fail the job."""
    kinds = {
        _CONTRACTS if code in ("A", "B", "C", "D") or code.startswith("IDV") else _ASSISTANCE for code in award_types
    }
    return [column for kind in sorted(kinds) for column in kind]


def contents(file: Location, feed: Feed | None) -> Contents:
    """What the feed's members of a zip hold, or with no feed all of them. An unsound zip is worth another run."""
    found = Contents()
    try:
        for member in archives.award_members(file, feed) if feed else archives.members(file):
            with member.open() as part:
                _read(TextIOWrapper(part, encoding="utf-8-sig", errors="replace", newline=""), found)
    except Refused as error:
        raise Unavailable(str(error)) from None
    except csv.Error as error:
        raise Unavailable(f"{file} is damaged ({error}). It was not loaded.") from None
    return found


def _read(lines: Iterable[str], found: Contents) -> None:
    table = csv.reader(lines)
    header = next(table, [])
    kind = next((each for each in (_CONTRACTS, _ASSISTANCE) if each[0] in header), ())
    places = [header.index(column) for column in kind if column in header]
    for row in filter(None, table):
        found.rows += 1
        if places and len(row) == len(header):
            key, *numbers = (row[at] for at in places)
            found.awards.setdefault(key, set()).update(filter(None, numbers))

"""Which awards a download from USAspending names, read before anything is loaded."""

import csv
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import TextIOWrapper
from zipfile import BadZipFile, ZipFile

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
        with file.open() as stream:
            members = archives.award_members(stream, str(file), feed) if feed else None
            with ZipFile(stream) as archive:
                for member in members or archives.members_of(archive):
                    with archive.open(member) as part:
                        _read(TextIOWrapper(part, encoding="utf-8-sig", errors="replace", newline=""), found)
    except Refused as error:
        raise Unavailable(str(error)) from None
    except (BadZipFile, EOFError, zlib.error, csv.Error) as error:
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

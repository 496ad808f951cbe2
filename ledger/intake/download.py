"""A USAspending download of contract transactions on its way to segments: the zip, or its CSV parts."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ledger.errors import WrongUsage, clipped, listed
from ledger.intake.checking.actions import SOURCE_COLUMNS, ActionChecker
from ledger.intake.checking.gathering import Faults
from ledger.intake.checking.rows import read_rows
from ledger.intake.finding import archives, names
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import Location
from ledger.intake.finding.spool import Spool
from ledger.intake.reading.table import CsvFile
from ledger.model.columns import casefold
from ledger.model.events import Fault
from ledger.model.feeds.feed import Feed, FileLayout, Roles
from ledger.model.transactions import Staging
from ledger.observer import Observer

# The download, described as a feed so that it is found, read and checked as a release is.
_LAYOUT = Feed(
    editions="time",
    columns=Roles(award_id=SOURCE_COLUMNS["transaction_id"]),
    files=FileLayout(
        pattern="*Contracts_PrimeTransactions_{YYYY}-{MM}-{DD}_H{hh}M{mm}S{ss}_{part}*.csv",
        footer=("Total", "Totals", "Grand total"),
        wrong_files={
            "assistance_transaction_unique_key": "an assistance transactions file, whose actions come from the API",
            "assistance_award_unique_key": "an assistance file (grants and loans)",
            "subaward_number": "a subawards file",
            "total_obligated_amount": "an award summaries file, which `append` loads",
            "correction_delete_ind": "a monthly delta file, which holds only the actions that changed",
        },
    ),
)
_TIME_IN_NAME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}_H[0-9]{2}M[0-9]{2}S[0-9]{2}")
_DAY_IN_NAME = re.compile(r"(?<=_Full_)[0-9]{8}")  # of the monthly archive


class Download:
    """Holds private copies of its files, so that what is read is what was hashed."""

    def __init__(self, locations: Sequence[Location], folder: Path, observer: Observer) -> None:
        self._observer = observer
        self.spool = Spool.fetch(Delivery(edition="", locations=_in_order(locations)), _LAYOUT, folder)
        copies = self.spool.of_role("awards")
        self.name = copies[0].file.name
        self.digests = [copy.file.sha256 for copy in copies]
        self.zipped_at: datetime | None = None
        for archive in self.spool.of_role("zip"):
            with archive.path.open("rb") as stream, suppress(ValueError):
                stamp = archives.award_members(stream, archive.file.url, _LAYOUT, observer.warning)[0].date_time
                if stamp[0] >= 2000:  # a zip that has no time says 1980
                    self.zipped_at = datetime(*stamp, tzinfo=UTC)
        self._parts = [CsvFile(copy.file.name, copy.path, _LAYOUT) for copy in copies]

    @property
    def named_time(self) -> datetime | None:
        """By the name of the CSV, or else of its zip."""
        for spelling, layout in ((_TIME_IN_NAME, "%Y-%m-%d_H%HM%MS%S"), (_DAY_IN_NAME, "%Y%m%d")):
            for name in (self.name, self.spool.copies[0].file.name):
                with suppress(ValueError):
                    if found := spelling.search(name):
                        return datetime.strptime(found[0], layout).replace(tzinfo=UTC)
        return None

    def stage(self, *, is_stored: bool = False) -> Staging:
        """A download that `is_stored` passed the checks of its day, and need not pass those added since."""
        progress = partial(self._observer.progress, f"Reading {self.name}")
        Faults(fault for part in self._parts for fault in _faults_of_header(part)).check()
        checker = read_rows(self._parts, lambda: ActionChecker(_LAYOUT, Staging(self.spool.folder)), progress)
        if not is_stored:
            checker.check_unique()
            for row in checker.open_rows:
                if row.is_short:
                    problem = "and the file ends there with no line end, so it was probably cut short"
                    checker.faults.add(Fault("cut-short", f"{row.last_value}: shorter than all above it, {problem}."))
            checker.faults.check()
        return checker.staging


def _in_order(locations: Sequence[Location]) -> tuple[Location, ...]:
    """The files of one download: its zip, or its CSV parts by number."""
    for location in locations:
        if location.children() is not None:
            raise WrongUsage(f"{location} is a folder. Name the zip, or the Contracts_PrimeTransactions CSV.")
    has_zip = any(archives.is_zip(each.name) for each in locations)
    if has_zip and len(locations) == 1:
        return tuple(locations)
    pattern = names.pattern_of(_LAYOUT)
    parts = [names.numbered(each.name, pattern) for each in locations]
    if has_zip or not names.are_parts(parts):
        raise WrongUsage("Give one download: a zip, a CSV, or the numbered parts of one CSV.")
    if len(parts) > 1 or parts[0].edition:  # a renamed file may end in any number
        names.require_all_parts(parts, str(locations[0]))
    return tuple(sorted(locations, key=lambda each: names.numbered(each.name, pattern).part or 0))


def _faults_of_header(file: CsvFile) -> list[Fault]:
    faults = [each for each in file.faults_of_header() if each.cause != "missing-role"]
    present = set(map(casefold, file.header.names))
    missing = [repr(column) for column in SOURCE_COLUMNS.values() if column not in present]
    if missing and not file.header.other_kind:
        message = (
            f"{file.name} is not a contract transactions file as USAspending gives it: it lacks {listed(missing)}. "
            f"It has: {listed(repr(clipped(name)) for name in file.header.names)}."
        )
        faults.append(Fault("missing-role", message))
    return faults

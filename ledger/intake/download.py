"""A USAspending download of contract transactions on its way to segments: the zip, or its CSV parts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import WrongUsage, clipped, listed
from ledger.intake.checking.rows import RowChecker, check_filled, read_rows
from ledger.intake.finding import archives, names
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import Location
from ledger.intake.finding.spool import Spool
from ledger.intake.reading.chunk import Chunk
from ledger.intake.reading.table import Table
from ledger.model.content_hash import joined_rows
from ledger.model.events import Fault
from ledger.model.feeds.feed import Feed, FileLayout, Roles
from ledger.model.formats import AMOUNT, matches, parse_dates
from ledger.model.transactions import SCHEMA, Staging
from ledger.observer import Observer

_COLUMNS = {
    "award_id": "contract_award_unique_key",
    "transaction_id": "contract_transaction_unique_key",
    "action_date": "action_date",
    "modification": "modification_number",
    "action_type_code": "action_type_code",
    "action_type": "action_type",
    "description": "transaction_description",
    "amount": "federal_action_obligation",
}
_ID_PREFIX = "CONT_TX_"  # the API has it, and most downloads do not
# The download, described as a feed so that it is found, read and checked as a release is.
_LAYOUT = Feed(
    editions="time",
    columns=Roles(award_id=_COLUMNS["transaction_id"]),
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
        self.name = copies[0].name
        self.digests = [copy.file.sha256 for copy in copies]
        self.zipped_at: datetime | None = None
        for archive in self.spool.of_role("zip"):
            stamp = archives.award_members(archive, _LAYOUT, observer.warning)[0].info.date_time
            with suppress(ValueError):
                if stamp[0] >= 2000:  # a zip that has no time says 1980
                    self.zipped_at = datetime(*stamp, tzinfo=UTC)
        self._parts = self.spool.tables(_LAYOUT)

    @property
    def named_time(self) -> datetime | None:
        """By the name of the CSV, or else of its zip."""
        for spelling, layout in ((_TIME_IN_NAME, "%Y-%m-%d_H%HM%MS%S"), (_DAY_IN_NAME, "%Y%m%d")):
            for name in (self.name, self.spool.copies[0].name):
                with suppress(ValueError):
                    if found := spelling.search(name):
                        return datetime.strptime(found[0], layout).replace(tzinfo=UTC)
        return None

    def stage(self, *, as_stored: bool = False) -> Staging:
        """With `as_stored`, the checks that were added since a download was stored do not apply."""
        progress = partial(self._observer.progress, f"Reading {self.name}")
        for part in self._parts:
            part.check_header(_missing_columns(part))
        checker = read_rows(self._parts, lambda: _ActionChecker(Staging(self.spool.folder)), progress)
        if not as_stored:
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
    return tuple(names.in_part_order(locations, pattern))


def _missing_columns(table: Table) -> Iterator[Fault]:
    if missing := [repr(column) for column in _COLUMNS.values() if not table.header.has(column)]:
        message = (
            f"{table.name} is not a contract transactions file as USAspending gives it: it lacks {listed(missing)}. "
            f"It has: {listed(repr(clipped(name)) for name in table.header.names)}."
        )
        yield Fault("missing-role", message)


class _ActionChecker(RowChecker):
    key_name = "transaction key"

    def __init__(self, staging: Staging) -> None:
        super().__init__(_LAYOUT)
        self.staging = staging

    def hashes_of(self, chunk: Chunk) -> pa.Array:
        return joined_rows([chunk.column(name) for ours, name in _COLUMNS.items() if ours != "transaction_id"])

    def keys_of(self, chunk: Chunk) -> pa.Array:
        return pc.replace_substring_regex(super().keys_of(chunk), f"^(?:{_ID_PREFIX})?(.)", rf"{_ID_PREFIX}\1")

    def take(self, chunk: Chunk, ids: pa.Array, hashes: pa.Array) -> None:
        values = {ours: chunk.column(theirs) for ours, theirs in _COLUMNS.items()}
        check_filled(chunk, _COLUMNS["award_id"], "award key", "award-id", self.faults)
        days, modifications = values["action_date"], values["modification"]
        self.faults.flag(chunk, _COLUMNS["action_date"], pc.is_null(days), "transactions", "the date is blank.")
        is_day = pc.and_(pc.is_valid(parse_dates(days)), pc.equal(pc.utf8_length(days), len("2026-01-31")))
        # The id's fourth part is the modification, which no spreadsheet touches there.
        unpadded = pc.struct_field(pc.extract_regex(ids, f"^{_ID_PREFIX}(?:[^_]*_){{3}}0+(?P<n>[0-9]+)_"), "n")
        for column, faulty, sign in (
            ("action_date", pc.invert(is_day), "not a date written YYYY-MM-DD"),
            ("amount", pc.invert(matches(values["amount"], AMOUNT)), "not plain digits with at most two decimals"),
            ("modification", pc.equal(modifications, unpadded), "a number that has lost its leading zeros"),
            ("modification", matches(modifications, r"[0-9.]+[Ee]\+[0-9]+"), "a number in scientific notation"),
            ("action_type_code", pc.equal(values["action_type_code"], "NA"), "R's NA for a blank"),
        ):
            problem = f"{sign}. A spreadsheet or R has rewritten this file. Load it as it was downloaded."
            self.faults.flag(chunk, _COLUMNS[column], faulty, "rewritten", problem)
        self.staging.add(pa.table(values | {"transaction_id": ids}, SCHEMA))

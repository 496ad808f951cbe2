"""Reading a USAspending download of contract transactions: the zip, or its CSV parts."""

from collections.abc import Sequence
from datetime import datetime
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import Refused, WrongUsage, counted, listed
from ledger.faults import Unfit, clipped
from ledger.intake.finding import archives
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.locations import Location
from ledger.intake.finding.spool import Spool
from ledger.intake.reading.header import check_header
from ledger.intake.reading.table import Chunk, CsvFile
from ledger.model.amounts import AMOUNT, matches
from ledger.model.columns import fold
from ledger.model.editions import parse_moment
from ledger.model.feeds.feed import Feed, FileLayout, Roles
from ledger.model.feeds.patterns import NamePattern
from ledger.observer import Observer
from ledger.transactions.staging import SCHEMA, Staging

CUT_AT = 500_000  # the site cuts a download here, and says nothing
PART_ROWS = 1_000_000  # a bulk download is not cut, but starts a new part here

_SOURCE = {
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
_PATTERN = "*Contracts_PrimeTransactions_{YYYY}-{MM}-{DD}_H{hh}M{mm}S{ss}_{part}*.csv"
_NAMES = NamePattern(_PATTERN, "time")
# The download, described as a feed so that it is unzipped and checked as a release is.
_LAYOUT = Feed(editions="time", files=FileLayout(pattern=_PATTERN), columns=Roles(award_id=_SOURCE["transaction_id"]))
_WRONG_FILES = {
    "assistance_transaction_unique_key": "an assistance transactions file (grants and loans)",
    "assistance_award_unique_key": "an assistance file (grants and loans)",
    "subaward_number": "a subawards file",
    "total_obligated_amount": "an award summaries file, which `append` loads",
    "correction_delete_ind": "a monthly delta file, which holds only the actions that changed",
}
_REWRITTEN = "A spreadsheet or R has rewritten this file. Load it as it was downloaded."


class Download:
    """Private copies of its files."""

    def __init__(self, locations: Sequence[Location], folder: Path) -> None:
        self.spool = Spool.fetch(Delivery(edition="", locations=_in_order(locations)), _LAYOUT, folder)
        copies = self.spool.of_role("awards")
        self.digests = [copy.file.sha256 for copy in copies]
        self._bytes = sum(copy.file.bytes for copy in copies)
        self._parts = [CsvFile(copy.file.name, copy.path, ",") for copy in copies]
        self.name = self._parts[0].name
        for part in self._parts:
            _check_header(part)

    @property
    def named_time(self) -> datetime | None:
        named = _NAMES.read(self.name.rpartition("/")[2])
        return parse_moment(named.edition) if named else None

    def stage(self, observer: Observer) -> Staging:
        staging, task = Staging(self.spool.folder), f"Reading {self.name}"
        ids, numbers, done = [], [], 0
        try:
            for chunk in (chunk for part in self._parts for chunk in part.chunks()):
                done += chunk.bytes
                chunk = _narrowed(chunk)
                if len(chunk.table):
                    rows = _actions(chunk)
                    staging.add(rows)
                    ids += rows["transaction_id"].chunks
                    numbers.append(chunk.rows)
                observer.progress(task, done, self._bytes)
        except Unfit as unfit:
            raise Refused(unfit.fault.message) from None
        finally:
            observer.progress(task, self._bytes, self._bytes)
        if ids:
            _check_unique(self.name, pa.chunked_array(ids), np.concatenate(numbers))
        return staging


def _in_order(locations: Sequence[Location]) -> tuple[Location, ...]:
    if folder := next((each for each in locations if each.children() is not None), None):
        raise WrongUsage(f"{folder} is a folder. Name the zip, or the Contracts_PrimeTransactions CSV.")
    parts = [(named, each) for each in locations if (named := _NAMES.read(each.name))]
    if len(locations) != 1 and (len(parts) < len(locations) or len({named.stem for named, _ in parts}) != 1):
        raise WrongUsage("Give one download: a zip, a CSV, or the numbered parts of one CSV.")
    parts.sort(key=lambda pair: pair[0].part or 0)
    archives.require_all_parts([named for named, _ in parts], str(locations[0]))
    return tuple(each for _, each in parts) or tuple(locations)


def _check_header(file: CsvFile) -> None:
    names = {*map(fold, file.header)}
    for column, kind in _WRONG_FILES.items():
        if column in names:
            raise Refused(f"{file.name} is {kind}, not a contract transactions file: it has the column {column!r}.")
    try:
        check_header(file, _LAYOUT)
    except Unfit as unfit:
        # The advice for these two is about feed settings, which have no say here.
        if unfit.fault.cause == "delimiter":
            raise Refused(f"{file.name} is not separated by commas. {_REWRITTEN}") from None
        if unfit.fault.cause != "missing-role":
            raise Refused(unfit.fault.message) from None
    if missing := [repr(column) for column in _SOURCE.values() if column not in names]:
        raise Refused(
            f"{file.name} is not a contract transactions file as USAspending gives it: it lacks {listed(missing)}. "
            f"It has: {listed(repr(clipped(name)) for name in file.header)}."
        )


def _narrowed(chunk: Chunk) -> Chunk:
    """The columns that are kept, without a spreadsheet's empty rows."""
    names = {fold(name): name for name in chunk.table.column_names}
    table = pa.table({column: chunk.table[names[column]] for column in _SOURCE.values()})
    narrow = Chunk(chunk.file, table, chunk.rows, chunk.bytes)
    return narrow.filter(reduce(pc.or_, map(pc.is_valid, chunk.table.columns)))


def _actions(chunk: Chunk) -> pa.Table:
    values = {ours: chunk.table[theirs].combine_chunks() for ours, theirs in _SOURCE.items()}

    def refuse(column: str, faulty: pa.Array, problem: str) -> None:
        if pc.any(faulty).as_py():
            raise chunk.unfit("transactions", problem, _SOURCE[column], faulty)

    for column in ("award_id", "transaction_id", "action_date"):
        refuse(column, pc.is_null(values[column]), "it is blank, and every action needs one.")
    for column in ("award_id", "transaction_id"):
        refuse(column, matches(values[column], r"(?s)\s.*|.*\s"), "it has spaces around it, so it would match nothing.")
    ids, modifications = values["transaction_id"], values["modification"]
    # An id's fourth part is the modification, which no spreadsheet touches there.
    ids = pc.replace_substring_regex(ids, f"^{_ID_PREFIX}", "")
    unpadded = pc.struct_field(pc.extract_regex(ids, "^(?:[^_]*_){3}0+(?P<number>[0-9]+)_"), "number")
    for column, faulty, sign in (
        ("action_date", pc.invert(_is_day(values["action_date"])), "not a date written YYYY-MM-DD"),
        ("amount", pc.invert(matches(values["amount"], AMOUNT)), "not plain digits with at most two decimals"),
        ("modification", pc.equal(modifications, unpadded), "a number that has lost its leading zeros"),
        ("modification", matches(modifications, r"[0-9.]+[Ee]\+[0-9]+"), "a number in scientific notation"),
        ("action_type_code", pc.equal(values["action_type_code"], "NA"), "R's NA for a blank"),
    ):
        refuse(column, faulty, f"{sign}. {_REWRITTEN}")
    return pa.table(values | {"transaction_id": pc.binary_join_element_wise(_ID_PREFIX, ids, "")}, SCHEMA)


def _is_day(text: pa.Array) -> pa.Array:
    """By writing it out again, since strptime takes 30 February for a day in March."""
    days = pc.strptime(text, "%Y-%m-%d", "s", error_is_null=True).cast(pa.date32()).cast(pa.string())
    return pc.and_(matches(text, "[12].*"), pc.fill_null(pc.equal(days, text), False))


def _check_unique(name: str, ids: pa.ChunkedArray, rows: np.ndarray) -> None:
    order = pc.sort_indices(ids)
    ids, rows = ids.take(order), rows[np.asarray(order)]
    repeats = np.flatnonzero(np.asarray(pc.equal(ids[1:], ids[:-1])))
    if len(repeats):
        at = int(repeats[0])
        raise Refused(
            f"{name} has {counted(len(repeats), 'duplicate transaction')}: {clipped(ids[at].as_py())!r} occurs twice, "
            f"in rows {rows[at]:,} and {rows[at + 1]:,}. Download it again."
        )

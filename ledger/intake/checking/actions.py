"""The checks on the rows of a USAspending download of transactions."""

import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.checking.keys import check_filled
from ledger.intake.checking.rows import RowChecker
from ledger.intake.reading.chunk import Chunk
from ledger.model.amounts import AMOUNT, matches
from ledger.model.feeds.feed import Feed
from ledger.model.formats import parse_dates
from ledger.model.transactions import SCHEMA, Staging

SOURCE_COLUMNS = {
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


class ActionChecker(RowChecker):
    key_name = "transaction key"

    def __init__(self, feed: Feed, staging: Staging) -> None:
        super().__init__(feed)
        self.staging = staging

    def ids_of(self, chunk: Chunk) -> pa.Array:
        return pc.replace_substring_regex(super().ids_of(chunk), f"^(?:{_ID_PREFIX})?(.)", rf"{_ID_PREFIX}\1")

    def take(self, chunk: Chunk, ids: pa.Array) -> pa.Array:
        values = {ours: chunk.column(theirs) for ours, theirs in SOURCE_COLUMNS.items()}
        check_filled(chunk, (SOURCE_COLUMNS["award_id"],), "award key", "award-id", self.faults)
        days, modifications = values["action_date"], values["modification"]
        self.faults.flag(chunk, SOURCE_COLUMNS["action_date"], pc.is_null(days), "transactions", "the date is blank.")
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
            self.faults.flag(chunk, SOURCE_COLUMNS[column], faulty, "rewritten", problem)
        self.staging.add(pa.table(values | {"transaction_id": ids}, SCHEMA))
        return ids  # an action has no content hash, as nothing compares one

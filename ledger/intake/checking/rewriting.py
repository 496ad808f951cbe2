"""Signs in one file alone that a spreadsheet or R has rewritten it, which would make every award look updated."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.faults import Unfit
from ledger.intake.reading.table import Chunk
from ledger.model.amounts import AMOUNT, matches
from ledger.model.columns import fold
from ledger.model.feeds.feed import Feed
from ledger.model.formats import rewritten
from ledger.rules.spellings import LOCAL_DATE

_SERIAL_DATE = r"[1-9]\d{4}(\.\d+)?"
EXPONENT = r"-?\d([.,]\d+)?[Ee]\+\d{2,3}"  # with its plus: `7E21` and `140E01` are real codes

_NUMBER = r"\d[\d,.]*"
_UNIT = r"([A-Z]{0,2}\p{Sc}|\pL{1,3})"
# Each way to format an amount, and the plain amounts that it would not have left as they are.
_FORMATS = {
    "spaces around it": (rf"[\s\pZ]+-?{_NUMBER}[\s\pZ]*|-?{_NUMBER}[\s\pZ]+", ".*"),
    "a currency sign or a unit": (rf"\s*[-(]?({_UNIT}\pZ*[-(]?{_NUMBER}|{_NUMBER}\pZ*{_UNIT})\)?\s*", ".*[1-9].*"),
    "thousands separators": (
        r"[-(]?\d{1,3}(([,'\pZ]\d{3})+(\.\d+)?|([.\pZ]\d{3})+,\d+|(\.\d{3}){2,})\)?",
        r".?\d{4}.*",
    ),
    "a decimal comma": (r"-?\d+,\d\d?", r".*\..*"),
    "an accountant's minus": (rf"\({_NUMBER}\)|{_NUMBER}-|\x{{2212}}{_NUMBER}", "-.*"),
}


def check_not_rewritten(chunk: Chunk, feed: Feed) -> None:
    dates = {*map(fold, (*feed.values.dates, *feed.values.date_only))}
    widths = {fold(name): width for name, width in feed.values.code_widths.items()}
    amounts = feed.amount_columns
    for name, values in _checked_columns(chunk, feed):
        column = fold(name)
        signs: dict[str, pa.Array] = {}
        if column in dates:
            signs["a date in a local spelling"] = matches(rewritten(values, feed.date_rewrites), LOCAL_DATE)
            signs["a date as a serial number"] = matches(values, _SERIAL_DATE)
        if widths.get(column, 0) > 1:
            signs["a code that has lost its leading zeros"] = matches(values, rf"\d{{1,{widths[column] - 1}}}(\.0)?")
        if (column in dates or column in amounts) and not values.null_count:
            missing = pc.equal(values, "NA")
            if column in dates or missing.true_count > 1:  # one is an odd amount, and unparsed
                signs["R's NA for a blank"] = missing
        if _may_hold(values, "+"):
            signs["a number in scientific notation"] = matches(values, EXPONENT)
        for sign, faulty in signs.items():
            if faulty.true_count:
                raise _rewritten(chunk, name, faulty, sign)


def check_amounts(chunk: Chunk, feed: Feed) -> None:
    """An odd amount is unparsed. A format that is the column's rule would leave its totals wrong."""
    amounts = feed.amount_columns
    for name, values in _checked_columns(chunk, feed):
        if fold(name) not in amounts:
            continue
        values = rewritten(values, feed.amount_rewrites)
        if (parses := matches(values, AMOUNT)).false_count < 2:
            continue
        plain = values.filter(parses)
        for sign, (formatted, spared) in _FORMATS.items():
            faulty = matches(values, formatted)
            if faulty.true_count > max(1, matches(plain, spared).true_count):
                raise _rewritten(chunk, name, faulty, f"an amount with {sign}, like {faulty.true_count - 1:,} more")


def _checked_columns(chunk: Chunk, feed: Feed) -> Iterator[tuple[str, pa.Array]]:
    verbatim = {*map(fold, feed.values.verbatim)}
    for name, values in zip(chunk.table.column_names, chunk.table.columns, strict=True):
        if fold(name) not in verbatim:
            yield name, values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def _may_hold(values: pa.Array, character: str) -> bool:
    """One pass over a column's bytes spares nearly every column a pattern."""
    return bool((np.frombuffer(values.buffers()[2] or b"", np.uint8) == ord(character)).any())


def _rewritten(chunk: Chunk, column: str, faulty: pa.Array, sign: str) -> Unfit:
    problem = (
        f"{sign}. A spreadsheet or R has rewritten this file, and its awards would show as updated. "
        "Load the file as it was downloaded; if the source writes it so, list the column in the feed's "
        "`values.verbatim`, with `feed correct`."
    )
    return chunk.unfit("rewritten", problem, column, faulty)

"""Signs in one file alone that a spreadsheet or R has rewritten it, which would make every award look updated."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.reading.chunk import Chunk
from ledger.intake.reading.faults import Faults
from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.formats import AMOUNT, SCIENTIFIC, SCIENTIFIC_FORMAT, matches, may_hold, rewritten
from ledger.rules.spellings import LOCAL_DATE

_SERIAL_DATE = r"[1-9]\d{4}(\.\d+)?"
EXPONENT = r"-?\d([.,]\d+)?[Ee]\+\d{2,3}"  # with its plus: `7E21` and `140E01` are real codes

_DECLARE_AMOUNTS = "give the feed a `values.amount_format`, such as '$1,234.56'"
_DECLARE_VERBATIM = "list the column in the feed's `values.verbatim`"
_DECLARE_EXPONENTS = f"{_DECLARE_VERBATIM} and set `values.amount_format` to {SCIENTIFIC_FORMAT!r}"
_DECLARE_DATES = "give the feed a `values.date_format`, such as '%m/%d/%Y'"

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
    "three digits after a point, which may mark thousands": (r"-?[1-9]\d{0,2}\.\d{3}", r".*\..*|.?\d{4}.*"),
    "a decimal comma": (r"-?\d+,\d\d?", r".*\..*"),
    "an accountant's minus": (rf"\({_NUMBER}\)|{_NUMBER}-|\x{{2212}}{_NUMBER}", "-.*"),
}


def check_not_rewritten(chunk: Chunk, feed: Feed, faults: Faults) -> None:
    dates = set(map(casefold, feed.values.dates + feed.values.date_only))
    widths = {casefold(name): width for name, width in feed.values.code_widths.items()}
    amounts = feed.amount_columns
    for column, values in _checked_columns(chunk, feed):
        signs: list[tuple[pa.Array, str]] = []
        if column in dates:
            plain = rewritten(values, feed.date_rewrites)
            signs.append((matches(plain, LOCAL_DATE), _problem("a date in a local spelling", _DECLARE_DATES)))
            signs.append((matches(values, _SERIAL_DATE), _problem("a date as a serial number")))
        if widths.get(column, 0) > 1:
            short = matches(values, rf"\d{{1,{widths[column] - 1}}}(\.0)?")
            signs.append((short, _problem("a code that has lost its leading zeros")))
        if (column in dates or column in amounts) and not values.null_count:
            missing = pc.equal(values, "NA")
            if column in dates or missing.true_count > 1:  # one is an odd amount, and unparsed
                signs.append((missing, _problem("R's NA for a blank")))
        if chunk.form == "csv" and may_hold(values, r"\+"):  # JSON has exponents of its own
            setting = _DECLARE_EXPONENTS if column in amounts else _DECLARE_VERBATIM
            signs.append((matches(values, EXPONENT), _problem("a number in scientific notation", setting)))
        for faulty, problem in signs:
            faults.flag(chunk, column, faulty, "rewritten", problem)


def check_amounts(chunk: Chunk, feed: Feed, faults: Faults) -> None:
    """A few odd amounts are only unparsed. A format that most of a column has is a fault, as totals would be wrong."""
    amounts = feed.amount_columns
    for name, values in _checked_columns(chunk, feed):
        if name not in amounts:
            continue
        values = rewritten(values, feed.amount_rewrites)
        parses = matches(values, AMOUNT)
        if parses.false_count and chunk.form == "json" and not feed.values.amount_format:
            setting = f"give the feed the `values.amount_format` {SCIENTIFIC_FORMAT!r}, with `correct_feed`"
            problem = f"an amount with an exponent. To count such amounts, {setting}."
            faults.flag(chunk, name, matches(values, SCIENTIFIC), "rewritten", problem)
        if parses.false_count < 2:
            continue
        plain = values.filter(parses)
        for sign, (formatted, spared) in _FORMATS.items():
            faulty = matches(values, formatted)
            if faulty.true_count > max(1, matches(plain, spared).true_count):
                faults.flag(chunk, name, faulty, "rewritten", _problem(f"an amount with {sign}", _DECLARE_AMOUNTS))


def _checked_columns(chunk: Chunk, feed: Feed) -> Iterator[tuple[str, pa.Array]]:
    """Each column that the feed does not take verbatim, by its folded name."""
    verbatim = set(map(casefold, feed.values.verbatim))
    return ((name, chunk.column(name)) for name in chunk.names if name not in verbatim)


def _problem(sign: str, setting: str = _DECLARE_VERBATIM) -> str:
    return (
        f"{sign}. A spreadsheet or R seems to have rewritten this file: load it as it was downloaded. "
        f"If the source writes it so, {setting}, with `correct_feed`."
    )

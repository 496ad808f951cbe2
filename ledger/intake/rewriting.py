"""Signs that a spreadsheet or R has rewritten a file, which would make every award look updated."""

import pyarrow as pa
import pyarrow.compute as pc

from ledger.amounts import matches
from ledger.columns import fold
from ledger.feeds.feed import Feed
from ledger.intake.table import Chunk

_LOCAL_DATE = r"[0-9]{1,4}[/.][0-9]{1,2}[/.][0-9]{2,4}( .*)?|[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2,4}"
_EXPONENT = r"-?[0-9](\.[0-9]+)?[Ee]\+[0-9]{2,3}"  # with its plus: `7E21` and `140E01` are real codes


def check_not_rewritten(chunk: Chunk, feed: Feed) -> None:
    dates = {*map(fold, (*feed.values.dates, *feed.values.date_only))}
    widths = {fold(name): width for name, width in feed.values.code_widths.items()}
    verbatim = {*map(fold, feed.values.verbatim)}
    for name in chunk.table.column_names:
        column, values = fold(name), chunk.table[name]
        if column in verbatim:
            continue
        signs: dict[str, pa.Array] = {}
        if column in dates:
            signs["a date in a local spelling"] = matches(values, _LOCAL_DATE)
        if column in widths:
            signs["a code that has lost its leading zeros"] = matches(values, f"[0-9]{{1,{widths[column] - 1}}}")
        if (column in dates or column in feed.amount_columns) and not values.null_count:
            signs["R's NA for a blank"] = pc.equal(values, "NA")
        signs["a number in scientific notation"] = matches(values, _EXPONENT)
        for sign, faulty in signs.items():
            if pc.any(faulty).as_py():
                problem = (
                    f"{sign}. A spreadsheet or R has rewritten this file, and its awards would show as updated. "
                    "Load the file as it was downloaded; if the source writes it so, list "
                    "the column in `values.verbatim`."
                )
                raise chunk.unfit("rewritten", problem, name, faulty)

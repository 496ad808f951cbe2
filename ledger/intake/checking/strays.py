"""Rows that are not awards, in a file that no manifest vouches for."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.checking.gathering import Faults
from ledger.intake.reading.chunk import Chunk, is_blank
from ledger.intake.reading.table import FOOTER_ADVICE
from ledger.model.amounts import MONEY, matches, parse_amounts
from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed

TOTAL = r"(?i)\s*((grand |sub-?)?totals?|sum)\s*(:.*|\(.*)?"

_TOTALS_ROW = f"a totals row, not an award. {FOOTER_ADVICE}."
_NOTE = f"a note or a footer, not an award. {FOOTER_ADVICE}."
_HEADER_AGAIN = "the header again, as when files are joined. Remove the row, or load the files as they were downloaded."
_TOO_MANY_FOR_CHANCE = 10  # no award equals the sum of so many amounts by chance


def without_strays(chunk: Chunk, key: Sequence[str], faults: Faults) -> Chunk:
    """A spreadsheet's empty rows just go. Any other stray row is a fault, as it would become an award."""
    if chunk.is_open_ended:
        _check_last_value(chunk, faults)
    if is_blank(chunk.column(key[0])).true_count:
        chunk = chunk.without_empty_rows()
    is_stray = pa.repeat(False, len(chunk.table))
    for column, faulty, problem in _strays(chunk, key):
        faults.flag(chunk, column, faulty, "stray-row", problem)
        is_stray = pc.or_(is_stray, pc.fill_null(faulty, False))
    return chunk.filter(pc.invert(is_stray)) if is_stray.true_count else chunk


def _strays(chunk: Chunk, key: Sequence[str]) -> Iterator[tuple[str, pa.Array, str]]:
    """For each kind: the column that shows it, the rows, and the problem."""
    keys, first = chunk.column(key[0]), chunk.table.column_names[0]
    yield key[0], matches(keys, rf'(?i)\x{{FEFF}}?[\s"]*{_literal(key[0])}[\s"]*'), _HEADER_AGAIN
    for name in key:
        yield name, matches(chunk.column(name), TOTAL), _TOTALS_ROW
    keyless = is_blank(keys)
    if keyless.true_count:  # a total's label may be in the first column, with no key beside it
        yield first, pc.and_(keyless, matches(chunk.column(first), TOTAL)), _TOTALS_ROW
    is_prose = matches(keys, r"(?s).*\S \S.*")
    if len(chunk.names) > 1 and is_prose.true_count:
        others = (chunk.column(name) for name in chunk.names if name != casefold(key[0]))
        yield key[0], reduce(pc.and_, map(pc.is_null, others), is_prose), _NOTE


class RunningTotal:
    """Totals rows have all sorts of labels, but each has the sum of the amounts above it."""

    def __init__(self, feed: Feed) -> None:
        self._column = next(iter(feed.measure_columns.values()), None)
        self._rewrites = feed.measure_rewrites
        self._sum = Decimal()
        self._amounts = 0  # in the sum, zeros apart

    def check_last_row(self, chunk: Chunk, faults: Faults) -> None:
        if self._column is None or not len(chunk.table):
            return
        amounts = parse_amounts(chunk.column(self._column), self._rewrites)
        self._sum += pc.sum(amounts, min_count=0).as_py()
        self._amounts += pc.not_equal(amounts, pa.scalar(Decimal(), MONEY)).true_count
        last = amounts[-1].as_py()
        if not last or last != self._sum - last:
            return
        text = " ".join(values[-1].as_py() or "" for values in chunk.table.columns)
        says_total = re.search(r"(?i)\b(sub)?totals?\b", text)
        if self._amounts > _TOO_MANY_FOR_CHANCE or (self._amounts > 2 and says_total):
            is_last = pa.array(chunk.rows == chunk.rows[-1])
            faults.flag(chunk, self._column, is_last, "stray-row", f"the sum of all above it, so {_TOTALS_ROW}")


def _check_last_value(chunk: Chunk, faults: Faults) -> None:
    """A cut in the very last value shows only where the column has one length, as dates do."""
    column = chunk.table.column_names[-1]
    lengths = pc.fill_null(pc.binary_length(chunk.table[column]), 0).to_numpy()
    above = lengths[:-1]
    if len(above) >= 4 and above.min() == above.max() >= 8:
        problem = (
            "shorter than all above it, and the file ends there with no line end, so it was probably cut short. "
            "If it is whole, add a line end."
        )
        faults.flag(chunk, column, pa.array(lengths < above[0]), "cut-short", problem)


def _literal(name: str) -> str:
    return r"\s+".join(map(re.escape, name.split()))

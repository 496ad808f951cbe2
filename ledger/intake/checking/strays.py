"""Rows that are not awards, in a file that no manifest vouches for."""

import re
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.reading.table import Chunk
from ledger.model.amounts import matches

_TOTAL = r"(?i)\s*((grand |sub-?)?totals?|sum)\s*(:.*|\(.*)?"


def award_rows(chunk: Chunk, key: str) -> Chunk:
    """The chunk without a spreadsheet's empty rows. Any other stray row is refused, as it would become an award."""
    if chunk.is_open_ended:
        _check_last_value(chunk)
    if (keyless := _is_blank(chunk.table[key])).true_count:
        chunk = chunk.filter(pc.invert(reduce(pc.and_, map(_is_blank, chunk.table.columns))))
    table = chunk.table
    again = matches(table[key], rf'(?i)\x{{FEFF}}?[\s"]*{_literal(key)}[\s"]*')
    _refuse(chunk, key, again, "the header again, as when files are joined")
    # A total's label is in the key column, or in the first with no key beside it.
    label = "a totals row, not an award"
    _refuse(chunk, key, matches(table[key], _TOTAL), label)
    if keyless.true_count:
        _refuse(chunk, table.column_names[0], pc.and_(_is_blank(table[key]), matches(table[0], _TOTAL)), label)
    if table.num_columns > 1 and pc.any(is_prose := matches(table[key], r"(?s).*\S \S.*")).as_py():
        is_alone = reduce(pc.and_, map(pc.is_null, table.drop_columns(key).columns))
        _refuse(chunk, key, pc.and_(is_prose, is_alone), "a note or a footer, not an award")
    return chunk


def _check_last_value(chunk: Chunk) -> None:
    """A cut in the very last value shows only where the column has one length, as dates do."""
    column = chunk.table.column_names[-1]
    lengths = pc.fill_null(pc.binary_length(chunk.table[column]), 0).to_numpy()
    above = lengths[:-1]
    if len(above) >= 4 and above.min() == above.max() >= 8 and lengths[-1] < above[0]:
        problem = (
            "shorter than all above it, and the file ends there with no line end, so it was probably cut short. "
            "If it is whole, add a line end."
        )
        raise chunk.unfit("cut-short", problem, column, pa.array(lengths < above[0]))


def _is_blank(values: pa.ChunkedArray) -> pa.Array:
    return pc.fill_null(pc.utf8_is_space(values), True).combine_chunks()


def _literal(name: str) -> str:
    return r"\s+".join(map(re.escape, name.split()))


def _refuse(chunk: Chunk, column: str, faulty: pa.Array, what: str) -> None:
    if pc.any(faulty).as_py():
        raise chunk.unfit(
            "stray-row", f"{what}. Remove the row, or load the file as it was downloaded.", column, faulty
        )

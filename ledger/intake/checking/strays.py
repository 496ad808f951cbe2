"""Rows that are not awards, in a file that no manifest vouches for."""

import re
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.checking.faults import Faults
from ledger.intake.reading.table import FOOTER_ADVICE, Chunk
from ledger.model.amounts import matches
from ledger.model.columns import fold

TOTAL = r"(?i)\s*((grand |sub-?)?totals?|sum)\s*(:.*|\(.*)?"


def without_strays(chunk: Chunk, key: str, faults: Faults) -> Chunk:
    """A spreadsheet's empty rows just go. Any other stray row is a fault, as it would become an award."""
    if chunk.is_open_ended:
        _check_last_value(chunk, faults)
    if (keyless := is_blank(chunk.column(key))).true_count:
        chunk = chunk.filter(pc.invert(reduce(pc.and_, (is_blank(chunk.column(name)) for name in chunk.names))))
    table, keys = chunk.table, chunk.column(key)
    again = "the header again, as when files are joined. Remove the row, or load the files as they were downloaded."
    total, note = (f"{what}, not an award. {FOOTER_ADVICE}." for what in ("a totals row", "a note or a footer"))
    strays = [
        (key, matches(keys, rf'(?i)\x{{FEFF}}?[\s"]*{_literal(key)}[\s"]*'), again),
        (key, matches(keys, TOTAL), total),
    ]
    if keyless.true_count:  # a total's label may be in the first column, with no key beside it
        first = table.column_names[0]
        strays.append((first, pc.and_(is_blank(keys), matches(chunk.column(first), TOTAL)), total))
    if table.num_columns > 1 and (is_prose := matches(keys, r"(?s).*\S \S.*")).true_count:
        is_alone = reduce(pc.and_, (pc.is_null(chunk.column(name)) for name in chunk.names if name != fold(key)))
        strays.append((key, pc.and_(is_prose, is_alone), note))
    for column, faulty, problem in strays:
        faults.flag(chunk, column, faulty, "stray-row", problem)
    is_stray = pc.fill_null(reduce(pc.or_kleene, (faulty for _, faulty, _ in strays)), False)
    return chunk.filter(pc.invert(is_stray)) if is_stray.true_count else chunk


def is_blank(values: pa.Array) -> pa.Array:
    return pc.fill_null(pc.utf8_is_space(values), True)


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

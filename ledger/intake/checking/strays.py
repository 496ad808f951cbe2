"""Rows that are not awards, in a file that no manifest vouches for."""

import re
from collections.abc import Iterator
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.checking.gathering import Faults
from ledger.intake.reading.chunk import Chunk, is_blank
from ledger.intake.reading.table import FOOTER_ADVICE
from ledger.model.amounts import matches
from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed

TOTAL = r"(?i)\s*((grand |sub-?)?totals?|sum)\s*(:.*|\(.*)?"

TOTALS_ROW = f"a totals row, not an award. {FOOTER_ADVICE}."
_NOTE = f"a note or a footer, not an award. {FOOTER_ADVICE}."
_HEADER_AGAIN = "the header again, as when files are joined. Remove the row, or load the files as they were downloaded."


def without_strays(chunk: Chunk, feed: Feed, faults: Faults) -> Chunk:
    """A spreadsheet's empty rows just go. Any other stray row is a fault, as it would become an award."""
    if is_blank(chunk.column(feed.key_columns[0])).true_count:
        chunk = chunk.without_empty_rows()
    is_stray = pa.repeat(False, len(chunk.table))
    for column, faulty, problem in _strays(chunk, feed):
        faults.flag(chunk, column, faulty, "stray-row", problem)
        is_stray = pc.or_(is_stray, pc.fill_null(faulty, False))
    return chunk.filter(pc.invert(is_stray)) if is_stray.true_count else chunk


def _strays(chunk: Chunk, feed: Feed) -> Iterator[tuple[str, pa.Array, str]]:
    """For each kind: the column that shows it, the rows, and the problem."""
    key = feed.key_columns
    keys = chunk.column(key[0])
    yield key[0], matches(keys, rf'(?i)\x{{FEFF}}?[\s"]*{_literal(key[0])}[\s"]*'), _HEADER_AGAIN
    for name in key:
        if casefold(name) not in supplier_columns(feed):
            yield name, matches(chunk.column(name), TOTAL), TOTALS_ROW
    keyless = is_blank(keys)
    if keyless.true_count:  # a total's label may be in any column, with no key beside it
        for name in chunk.names:
            yield name, pc.and_(keyless, matches(chunk.column(name), TOTAL)), TOTALS_ROW
    is_prose = matches(keys, r"(?s).*\S \S.*")
    if len(chunk.names) > 1 and is_prose.true_count:
        others = (chunk.column(name) for name in chunk.names if name != casefold(key[0]))
        yield key[0], reduce(pc.and_, map(pc.is_null, others), is_prose), _NOTE


def supplier_columns(feed: Feed) -> set[str]:
    """In these, Total may be a name."""
    settings = ("columns.supplier_", "supplier_ids")
    return {casefold(column) for setting, column in feed.named_columns.items() if setting.startswith(settings)}


def _literal(name: str) -> str:
    return r"\s+".join(map(re.escape, name.split()))

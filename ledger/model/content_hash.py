"""The ledger's own content hash, recipe 1. `docs/format.md` states it for other implementations."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.amounts import parse_amounts
from ledger.model.columns import casefold
from ledger.model.events import Recipe
from ledger.model.feeds.feed import Feed

DATE_AND_TIME = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ].*$"
_SEPARATOR = b"\xff"  # never part of UTF-8, so no field can hold it


def recipe_for(header: Sequence[str], feed: Feed) -> Recipe:
    return Recipe(columns=tuple(sorted(set(map(casefold, header)) - feed.bookkeeping_columns)))


def content_hashes(table: pa.Table, recipe: Recipe, feed: Feed) -> pa.Array:
    columns = {casefold(name): table[name] for name in table.column_names}
    blank = pa.nulls(len(table), pa.string())
    fields = [normalised(columns.get(name, blank), name, feed).cast(pa.binary()) for name in recipe.columns]
    rows = pc.binary_join_element_wise(*fields or [blank.cast(pa.binary())], _SEPARATOR, null_handling="replace")
    rows = pc.replace_substring_regex(rows, "\r\n?", "\n")
    # Arrow has no SHA-256, and hashlib's is quicker than DuckDB's even by way of Python objects.
    return pa.array([hashlib.sha256(row).hexdigest() for row in rows.to_pylist()], pa.string())


def normalised(values: pa.Array, column: str, feed: Feed) -> pa.Array:
    """One spelling for values that mean the same."""
    if column in feed.amount_columns:
        return pc.coalesce(parse_amounts(values, feed.amount_rewrites).cast(pa.string()), values)
    if column in map(casefold, feed.values.date_only):
        return pc.replace_substring_regex(values, DATE_AND_TIME, r"\1")
    return values

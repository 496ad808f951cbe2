"""From a row's key columns to its id."""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.checking.gathering import Faults
from ledger.intake.reading.chunk import Chunk, is_blank
from ledger.model.feeds.feed import Feed


def check_filled(chunk: Chunk, columns: tuple[str, ...], role: str, cause: str, faults: Faults) -> pa.Array:
    """Flag rows that are blank in all the columns, and values with spaces around them. Returns the blank rows."""
    blank = reduce(pc.and_, (is_blank(chunk.column(name)) for name in columns))
    faults.flag(chunk, columns[0], blank, f"blank-{cause}", f"the {role} is blank.")
    for name in columns:
        values = chunk.column(name)
        padded = pc.and_not(pc.not_equal(pc.utf8_trim_whitespace(values), values), blank)
        problem = f"the {role} has spaces around it, so it would not match itself."
        faults.flag(chunk, name, padded, f"padded-{cause}", problem)
    return blank


def award_ids(chunk: Chunk, feed: Feed) -> pa.Array:
    parts = [chunk.column(name) for name in feed.key_columns]
    if len(parts) > 1:
        # Escaped, so that no two keys give one id.
        escaped = [pc.replace_substring_regex(part, r"[|\\]", r"\\\0") for part in parts]
        return pc.binary_join_element_wise(*escaped, "|", null_handling="replace")
    if feed.rekeying:
        return _rekeyed(parts[0], chunk.column(feed.rekeying.old_suffix), chunk.column(feed.rekeying.new_suffix))
    return parts[0]


def _rekeyed(keys: pa.Array, old_suffix: pa.Array, new_suffix: pa.Array) -> pa.Array:
    """Each key that ends in its row's old suffix, with the new one in its place."""
    stem = pc.replace_substring_regex(keys, "_[^_]*$", "")
    is_old = pc.equal(keys, pc.binary_join_element_wise(stem, old_suffix, "_"))
    return pc.coalesce(pc.if_else(is_old, pc.binary_join_element_wise(stem, new_suffix, "_"), None), keys)

"""From a row's key columns to its `award_id`."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.columns import fold
from ledger.model.feeds.feed import Feed


def award_ids(columns: Mapping[str, pa.Array], feed: Feed) -> pa.Array:
    """`columns` go by their folded names."""
    parts = [columns[fold(name)] for name in feed.key_columns]
    if len(parts) > 1:
        # Escaped, so that no two keys give one id.
        escaped = [pc.replace_substring_regex(part, r"[|\\]", r"\\\0") for part in parts]
        return pc.binary_join_element_wise(*escaped, "|", null_handling="replace")
    if feed.rekeying:
        return _rekeyed(parts[0], columns[fold(feed.rekeying.old_suffix)], columns[fold(feed.rekeying.new_suffix)])
    return parts[0]


def _rekeyed(keys: pa.Array, old_suffix: pa.Array, new_suffix: pa.Array) -> pa.Array:
    stem = pc.replace_substring_regex(keys, "_[^_]*$", "")
    is_old = pc.equal(keys, pc.binary_join_element_wise(stem, old_suffix, "_"))
    return pc.coalesce(pc.if_else(is_old, pc.binary_join_element_wise(stem, new_suffix, "_"), None), keys)

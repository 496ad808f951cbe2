"""An award's id: its key, or for an unmatched row, one that comes from that release alone."""

import hashlib
from collections.abc import Callable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.feeds.feed import Feed

# How the id of an unmatched row ends: its content's digest, and its number among equals. No real key may end so.
UNMATCHED = r" ?\(unmatched [0-9a-f]{16}-[0-9]+\)$"

Columns = Callable[[str], pa.Array]  # the values of some rows, by a column's name


def award_keys(column: Columns, feed: Feed) -> pa.Array:
    """Each row's key as one text, which is empty if all its parts are blank."""
    parts = _key_parts(column, feed)
    keys = parts[0]
    if len(parts) > 1:
        # Escaped, so that no two keys give one text.
        escaped = [pc.replace_substring_regex(part, r"[|\\]", r"\\\0") for part in parts]
        keys = pc.replace_substring_regex(pc.binary_join_element_wise(*escaped, "|"), r"^\|+$", "")
    elif feed.rekeying:
        keys = _rekeyed(keys, column(feed.rekeying.old_suffix), column(feed.rekeying.new_suffix))
    return normalised_keys(keys) if feed.keys.normalise else keys


def has_placeholder(column: Columns, feed: Feed) -> pa.Array:
    """Whether any part of a row's key is a placeholder, in whatever letter case."""
    if not feed.keys.placeholders:
        return pa.repeat(False, len(column(feed.key_columns[0])))
    placeholders = pc.utf8_lower(pa.array([each.strip() for each in feed.keys.placeholders], pa.string()))
    return reduce(pc.or_, (pc.is_in(pc.utf8_lower(part), placeholders) for part in _key_parts(column, feed)))


def normalised_keys(keys: pa.Array) -> pa.Array:
    """In upper case, and without the `.0` of a part that is a whole number."""
    for _ in range(2):  # two parts in a row share the bar between them, so one pass takes every other part
        keys = pc.replace_substring_regex(keys, r"(^|\|)([0-9]+)\.0+(\||$)", r"\1\2\3")
    return pc.utf8_upper(keys)


def unmatched_id(key: str, content_hash: str, number: int) -> str:
    digest = hashlib.sha256(content_hash.encode()).hexdigest()[:16]
    return f"{key} (unmatched {digest}-{number})".lstrip()


def are_unmatched(ids: pa.Array) -> pa.Array:
    return pc.match_substring_regex(ids, UNMATCHED)


def keys_of(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, UNMATCHED, "")


def _key_parts(column: Columns, feed: Feed) -> list[pa.Array]:
    return [pc.fill_null(pc.utf8_trim_whitespace(column(name)), "") for name in feed.key_columns]


def _rekeyed(keys: pa.Array, old_suffix: pa.Array, new_suffix: pa.Array) -> pa.Array:
    """Each key that ends in its row's old suffix, with the new one in its place."""
    stem = pc.replace_substring_regex(keys, "_[^_]*$", "")
    is_old = pc.equal(keys, pc.binary_join_element_wise(stem, old_suffix, "_"))
    return pc.coalesce(pc.if_else(is_old, pc.binary_join_element_wise(stem, new_suffix, "_"), None), keys)

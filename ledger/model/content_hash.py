"""When two observations of an award say the same: the ledger's own content hash, and comparing across headers.

`docs/format.md` states both recipes of the hash for other implementations.
"""

import hashlib
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.columns import casefold
from ledger.model.events import Recipe, Release
from ledger.model.feeds.feed import Feed
from ledger.model.formats import may_hold, parse_amounts

DATE_AND_TIME = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ].*$"
# Each rewrite, after the bytes of which a column must have one to need it. RE2 is far quicker with no alternatives.
_RECIPE_2 = (
    ((*"\t\n\v\f\r", r"\xc2[\x85\xa0]", r"\xe1", r"\xe2[\x80\x81]", r"\xe3"), r"[\t-\r\x{85}\pZ]+", ""),
    ((r"\.0",), r"^([+-]?[0-9]+)\.0+$", r"\1"),
)
_SEPARATOR = b"\xff"  # never part of UTF-8, so no field can hold it


def recipe_for(header: Sequence[str], feed: Feed, *, sparse: bool = False) -> Recipe:
    columns = set(map(casefold, header)) - feed.bookkeeping_columns
    return Recipe(version=feed.hash_recipe, columns=tuple(sorted(columns)), sparse=sparse)


def joined_rows(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row as bytes. Two are equal only if the rows are identical in every column."""
    fields = [column.cast(pa.binary()) for column in columns]
    return pc.binary_join_element_wise(*fields, _SEPARATOR, null_handling="replace")


def content_hashes(table: pa.Table, recipe: Recipe, feed: Feed) -> pa.Array:
    columns = {casefold(name): table[name] for name in table.column_names}
    blank = pa.nulls(len(table), pa.string())
    fields = [normalised(columns.get(name, blank), name, feed) for name in recipe.columns]
    joined = _named_fields(recipe.columns, fields) if recipe.sparse and fields else joined_rows(fields or [blank])
    rows = _replaced(joined, ["\r"], "\r\n?", "\n")
    # Arrow has no SHA-256, and hashlib's is quicker than DuckDB's even by way of Python objects.
    return pa.array([hashlib.sha256(row).hexdigest() for row in rows.to_pylist()], pa.string())


def _named_fields(names: Sequence[str], fields: Sequence[pa.Array]) -> pa.Array:
    """Each field that is not blank, after its name. So a row's hash does not depend on the keys of other rows."""
    named = []
    for name, values in zip(names, fields, strict=True):
        filled = pc.if_else(pc.equal(values, ""), None, values).cast(pa.binary())
        named.append(pc.binary_join_element_wise(name.encode(), filled, b"", _SEPARATOR))
    return pc.binary_join_element_wise(*named, b"", null_handling="replace")


def normalised(values: pa.Array, column: str, feed: Feed) -> pa.Array:
    """One spelling for values that mean the same."""
    if column in feed.amount_columns:
        return pc.coalesce(parse_amounts(values, feed.amount_rewrites).cast(pa.string()), values)
    if column in map(casefold, feed.values.date_only):
        values = pc.replace_substring_regex(values, DATE_AND_TIME, r"\1")
    if feed.hash_recipe == 1:
        return values
    values = pc.replace_substring(values, " ", "")
    for telltales, pattern, replacement in _RECIPE_2:
        values = _replaced(values, telltales, pattern, replacement)
    return values


def _replaced(values: pa.Array, telltales: Sequence[str], pattern: str, replacement: str) -> pa.Array:
    """A pattern is slow to replace, and few columns need one."""
    if any(may_hold(part, each) for part in getattr(values, "chunks", [values]) for each in telltales):
        return pc.replace_substring_regex(values, pattern, replacement)
    return values


class SharedRecipe(Recipe, frozen=True, kw_only=True):
    """The one recipe of all releases of format 1, which hashed a column that a release lacks as blank.

    It equals no release's own recipe, so only two releases of format 1 are compared in that way.
    """


def columns_to_compare(feed: Feed, old: Release, new: Release) -> tuple[str, ...] | None:
    """The folded names of the columns in which a difference is an update. None if the two hashes settle it.

    Under one recipe, equal hashes always mean unchanged.
    """
    if old.recipe is None or new.recipe is None:
        return None
    hashed = {*old.recipe.columns, *new.recipe.columns}
    columns = hashed - feed.bookkeeping_columns
    if old.recipe != new.recipe:
        for release, recipe in ((old, old.recipe), (new, new.recipe)):
            columns -= set(map(casefold, release.header)) - set(recipe.columns)
            columns = stated_columns(release, columns)  # a release of format 1 may lack a column of its recipe
    return None if columns == hashed and old.recipe.sparse == new.recipe.sparse else tuple(sorted(columns))


def stated_columns(release: Release, columns: Iterable[str]) -> set[str]:
    """Those of some folded names whose values a release gives. JSON gives a blank by leaving the key out."""
    return set(columns) if release.form == "json" else set(columns).intersection(map(casefold, release.header))


def differ(old: pa.Array, new: pa.Array, column: str, feed: Feed) -> pa.Array:
    """Row by row, whether two texts of a column differ by more than the content hash would overlook."""

    def as_hashed(text: pa.Array) -> pa.Array:
        return pc.fill_null(pc.replace_substring_regex(normalised(text, column, feed), "\r\n?", "\n"), "")

    return pc.not_equal(as_hashed(old), as_hashed(new))

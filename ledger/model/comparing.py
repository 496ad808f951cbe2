"""When two observations of an award say the same, although their releases have different headers."""

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.columns import casefold
from ledger.model.content_hash import normalised
from ledger.model.events import Recipe, Release
from ledger.model.feeds.feed import Feed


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
    columns = set(old.recipe.columns) - feed.bookkeeping_columns
    if old.recipe != new.recipe:
        # A release of format 1 may lack a column of its recipe.
        columns.intersection_update(new.recipe.columns, map(casefold, old.header), map(casefold, new.header))
    is_all_that_was_hashed = len(columns) == len(old.recipe.columns) == len(new.recipe.columns)
    return None if is_all_that_was_hashed else tuple(sorted(columns))


def differ(old: pa.Array, new: pa.Array, column: str, feed: Feed) -> pa.Array:
    """Row by row, whether two texts of a column differ by more than the content hash would overlook."""

    def as_hashed(text: pa.Array) -> pa.Array:
        return pc.fill_null(pc.replace_substring_regex(normalised(text, column, feed), "\r\n?", "\n"), "")

    return pc.not_equal(as_hashed(old), as_hashed(new))

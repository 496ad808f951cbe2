"""What counts as an amount. No float touches money."""

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.formats import Rewrites, rewritten

# Tested before any cast, since engines round `1.005` and expand `1e3`.
AMOUNT = r"[+-]?0*[0-9]{1,36}(\.[0-9]{1,2})?"
SHORT_AMOUNT = r"-?[0-9]{1,16}(?:\.[0-9][0-9]?)?"  # nearly all are, and no rewrite changes one
MONEY = pa.decimal128(38, 2)


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Whether each whole value fits the pattern; NULL for a blank."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def parse_amounts(text: pa.Array, rewrites: Rewrites = ()) -> pa.Array:
    """Decimals, with NULL for whatever is blank or unparsed."""
    return plain_amounts(text, rewrites).cast(MONEY)


def plain_amounts(text: pa.Array, rewrites: Rewrites = ()) -> pa.Array:
    """The same as text in the plain form."""
    if pc.all(matches(text, SHORT_AMOUNT), min_count=0).as_py():
        return text
    plain = rewritten(text, rewrites)
    return pc.if_else(matches(plain, AMOUNT), plain, None)


def count_unparsed(text: pa.Array) -> int:
    return int(matches(text, AMOUNT).false_count)

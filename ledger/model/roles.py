"""Whether the value of a role is known. One that is blank or unparsed is not."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.formats import matches, parse_dates, plain_amounts

Kind = Literal["amount", "date", "text"]

DATE_ROLES = ("end_date", "modified")
_PUNCTUATION = r"[[:punct:]\s\xa0\x{2010}-\x{2026}]*"
# What sources write for no value: only punctuation, a spreadsheet's error such as `#VALUE!`, or one of these words.
NOTHING = (
    rf"(?i){_PUNCTUATION}(#[a-z/0]+[!?]|n[./ ]?a|nan|nil|none|null|undefined|tb[acd]|unknown|unavailable|unspecified"
    rf"|missing|redacted|withheld|not (available|applicable|known|provided|specified|disclosed))?{_PUNCTUATION}"
)


def role_kinds(feed: Feed) -> dict[str, Kind]:
    """What each role's column holds, by its folded name. The key, the hash and the label have checks of their own."""
    roles = feed.columns.filled()
    kinds: dict[str, Kind] = {casefold(column): "text" for column in feed.named_columns.values()}
    for column in (*feed.key_columns, roles.get("content_hash", ""), roles.get("change_type", "")):
        kinds.pop(casefold(column), None)
    kinds |= {casefold(roles[role]): "date" for role in DATE_ROLES if role in roles}
    kinds |= {casefold(column): "amount" for column in feed.measure_columns.values()}
    return kinds


def are_known(values: pa.Array, kind: Kind, feed: Feed) -> pa.Array:
    if kind == "amount":
        return plain_amounts(values, feed.measure_rewrites).is_valid()
    if kind == "date":
        return parse_dates(values, feed.date_rewrites).is_valid()
    return pc.invert(pc.fill_null(matches(values, NOTHING), True))

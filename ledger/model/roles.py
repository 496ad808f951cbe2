"""Whether the value of a role is known. One that is blank or unparsed is not."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.formats import parse_dates, plain_amounts

Kind = Literal["amount", "date", "text"]

DATE_ROLES = ("end_date", "modified")
_NOTHING = ["", "-", "--", "?", "n/a", "N/A", "NA", "#N/A", "#REF!", "nan", "None", "null", "NULL", "TBD", "Unknown"]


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
    if kind == "date":  # dates repeat, so each is parsed once
        distinct = pc.unique(values)
        return pc.is_in(values, distinct.filter(parse_dates(distinct, feed.date_rewrites).is_valid()))
    return pc.invert(pc.is_in(pc.ascii_trim_whitespace(values), pa.array([None, *_NOTHING])))

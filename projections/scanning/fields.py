"""The source columns that describe an award, and their groups."""

from collections import defaultdict

from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from projections.scanning import sql
from projections.scanning.scan import Scan


def comparing_settings(feed: Feed) -> object:
    """All of a feed that can change the result of a comparison."""
    kinds = feed.bookkeeping_columns, feed.amount_columns, map(casefold, feed.values.date_only)
    return [sorted(columns) for columns in kinds], feed.amount_rewrites, feed.date_rewrites, feed.hash_recipe


def content_fields(scan: Scan) -> dict[str, str]:
    """The source columns that describe an award: each one's spelling, by its folded name."""
    bookkeeping = scan.feed.bookkeeping_columns
    return {folded: name for folded, name in scan.source_names.items() if folded not in bookkeeping}


def field_groups(scan: Scan) -> dict[str, str]:
    """The group of each of those, by its spelling, in the header's order."""
    groups = {casefold(name): group for group, names in scan.feed.groups.items() for name in names}
    return {name: groups.get(folded, "other") for folded, name in content_fields(scan).items()}


def field_group(scan: Scan) -> str:
    """SQL for the group of a `field`."""
    members = defaultdict(list)
    for name, group in field_groups(scan).items():
        members[group].append(sql.literal(name))
    cases = [f"WHEN field IN ({', '.join(names)}) THEN {sql.literal(group)}" for group, names in members.items()]
    return f"CASE {' '.join(cases)} END" if cases else sql.literal(None)

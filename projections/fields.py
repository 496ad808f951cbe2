"""Comparing two memberships of one award, field by field."""

from ledger.columns import fold
from ledger.intake.content_hash import DATE_AND_TIME
from projections import sql
from projections.scan import Scan


def content_fields(scan: Scan) -> list[str]:
    """The source columns that describe the award, as the source spells them."""
    return [name for folded, name in scan.source_names.items() if folded not in scan.feed.bookkeeping_columns]


def changed_fields(scan: Scan, before: str, after: str) -> str:
    """SQL for a list of {field, field_group, before, after}, between two rows of observations.

    Blank to value and value to blank are changes. Spelling that makes no update is none.
    """
    groups = {fold(name): group for group, names in scan.feed.groups.items() for name in names}
    changes = []
    for name in content_fields(scan):
        old, new = scan.column(name, before), scan.column(name, after)
        changes.append(
            f"CASE WHEN {old} IS DISTINCT FROM {new} THEN "
            f"CASE WHEN {_meaning(scan, name, old)} IS DISTINCT FROM {_meaning(scan, name, new)} THEN "
            f"{{field: {sql.literal(name)}, field_group: {sql.literal(groups.get(fold(name), 'other'))}, "
            f"before: {old}, after: {new}}} END END"
        )
    kind = 'STRUCT(field VARCHAR, field_group VARCHAR, "before" VARCHAR, "after" VARCHAR)[]'
    return f"list_filter([{', '.join(changes)}]::{kind}, lambda change: change IS NOT NULL)"


def _meaning(scan: Scan, name: str, text: str) -> str:
    """The SQL twin of the content hash's normalisation."""
    if fold(name) in scan.feed.amount_columns:
        return sql.amount_or_text(text)
    if fold(name) in map(fold, scan.feed.values.date_only):
        return rf"regexp_replace({text}, '{DATE_AND_TIME}', '\1')"
    return rf"regexp_replace({text}, '\r\n?', chr(10), 'g')"

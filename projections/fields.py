"""Comparing two memberships of one award, field by field."""

from collections.abc import Callable
from os.path import commonprefix

from msgspec import Struct

from ledger.columns import fold
from ledger.intake.content_hash import DATE_AND_TIME
from projections import sql
from projections.scan import Scan

# The SQL twin of the content hash's normalisation, for each kind of field.
_MEANINGS: dict[str, Callable[[str], str]] = {
    "amount": sql.amount_or_text,
    "date": lambda text: rf"regexp_replace({text}, '{DATE_AND_TIME}', '\1')",
    "text": lambda text: rf"regexp_replace({text}, '\r\n?', chr(10), 'g')",
}
_NO_FIELD = "(0, '', '', '')"


class FieldChange(Struct, frozen=True):
    field: str
    field_group: str
    before: str | None
    after: str | None

    def excerpt(self, most: int) -> "FieldChange":
        """Long values cut down to where they differ, with a little of what they share on either side."""
        before, after = self.before or "", self.after or ""
        if max(len(before), len(after)) <= most:
            return self
        head = _shared(before, after)
        tail = _shared(before[head:][::-1], after[head:][::-1])
        start, spare = (max(0, shared - most // 5) for shared in (head, tail))

        def cut(text: str | None) -> str | None:
            if text is None:
                return None
            end = min(len(text) - spare, start + most)
            return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))

        return FieldChange(self.field, self.field_group, cut(self.before), cut(self.after))


def content_fields(scan: Scan) -> list[str]:
    """The source columns that describe the award, as the source spells them."""
    return [name for folded, name in scan.source_names.items() if folded not in scan.feed.bookkeeping_columns]


def changed_fields(scan: Scan, before: str, after: str) -> str:
    """SQL for a list of {field, field_group, before, after}, between two rows of observations.

    Blank to value and value to blank are changes. Spelling that makes no update is none.
    """
    changes = []
    for name, group, kind in _described(scan):
        old, new = scan.column(name, before), scan.column(name, after)
        changes.append(
            f"CASE WHEN {old} IS DISTINCT FROM {new} THEN "
            f"CASE WHEN {_MEANINGS[kind](old)} IS DISTINCT FROM {_MEANINGS[kind](new)} THEN "
            f"{{field: {sql.literal(name)}, field_group: {sql.literal(group)}, before: {old}, after: {new}}} END END"
        )
    kind = 'STRUCT(field VARCHAR, field_group VARCHAR, "before" VARCHAR, "after" VARCHAR)[]'
    return f"list_filter([{', '.join(changes)}]::{kind}, lambda change: change IS NOT NULL)"


def field_table(scan: Scan) -> str:
    """SQL for each content field's `place`, from 1, with its `field`, `field_group` and `kind`."""
    rows = [f"({place}, {', '.join(map(sql.literal, row))})" for place, row in enumerate(_described(scan), 1)]
    return f"FROM (VALUES {', '.join(rows) or _NO_FIELD}) AS fields(place, field, field_group, kind)"


def differ_in_meaning(kind: str, before: str, after: str) -> str:
    """SQL for whether two texts differ by more than spelling, given SQL for their field's kind."""
    cases = (f"WHEN '{name}' THEN {of(before)} IS DISTINCT FROM {of(after)}" for name, of in _MEANINGS.items())
    return f"CASE {kind} {' '.join(cases)} END"


def _described(scan: Scan) -> list[tuple[str, str, str]]:
    """Each content field's name, group and kind."""
    feed = scan.feed
    groups = {fold(name): group for group, names in feed.groups.items() for name in names}
    kinds = dict.fromkeys(map(fold, feed.values.date_only), "date") | dict.fromkeys(feed.amount_columns, "amount")
    return [(name, groups.get(fold(name), "other"), kinds.get(fold(name), "text")) for name in content_fields(scan)]


def _shared(one: str, other: str) -> int:
    """The length of the start that two texts share."""
    return len(commonprefix([one, other]))  # noqa: RUF071 (these are not paths)

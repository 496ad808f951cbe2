"""Comparing two memberships of one award, field by field."""

from collections.abc import Callable
from os.path import commonprefix

from msgspec import Struct

from ledger.model.columns import fold
from ledger.model.content_hash import DATE_AND_TIME
from projections.engine import sql
from projections.engine.scan import Scan

# The SQL twin of the content hash's normalisation, for each kind of field.
_MEANINGS: dict[str, Callable[[str], str]] = {
    "amount": sql.amount_or_text,
    "date": lambda text: rf"regexp_replace({text}, '{DATE_AND_TIME}', '\1')",
    "text": lambda text: rf"regexp_replace({text}, '\r\n?', chr(10), 'g')",
}
_ESCAPE, _SEPARATOR = "chr(30)", "chr(31)"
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


def content_columns(scan: Scan) -> list[str]:
    """SQL for each source column that describes the award."""
    return [scan.column(name) for name, _, _ in _described(scan)]


def changes(scan: Scan, pairs: str, rows: str | None = None) -> str:
    """SQL for each field that differs within some pairs of `previous_position` and `_position`.

    Blank to value and value to blank are changes; spelling that makes no update is none. Only the pairs' own wide
    rows are ever held. They are looked for in `rows`, by default all observations.
    """
    columns = content_columns(scan) or ["award_id"]  # an empty history has none
    return f"""
        WITH pairs AS MATERIALIZED ({pairs}),
        wide AS MATERIALIZED (
            SELECT _position, award_id, edition, {_packed(columns)} AS packed FROM {rows or scan.observations}
            SEMI JOIN (SELECT unnest([previous_position, _position]) AS _position FROM pairs) USING (_position)
        ),
        joined AS (
            SELECT new.award_id, new.edition, old.edition AS previous_edition,
                   string_split(old.packed, {_SEPARATOR}) AS old_texts,
                   string_split(new.packed, {_SEPARATOR}) AS new_texts
            FROM pairs
            JOIN wide AS old ON old._position = pairs.previous_position
            JOIN wide AS new ON new._position = pairs._position
        ),
        differing AS (
            SELECT award_id, edition, previous_edition, place,
                   {_unpacked("old_texts[place]")} AS "before", {_unpacked("new_texts[place]")} AS "after"
            FROM (
                SELECT *, unnest(
                    list_filter(range(1, {len(columns) + 1}), lambda n: old_texts[n] <> new_texts[n])
                ) AS place FROM joined
            )
        )
        SELECT award_id, edition, left(edition, 10)::DATE AS edition_date,
               previous_edition, left(previous_edition, 10)::DATE AS previous_edition_date,
               field, field_group, "before", "after"
        FROM differing JOIN ({field_table(scan)}) USING (place)
        WHERE {_differ_in_meaning("kind", '"before"', '"after"')}
        ORDER BY edition, award_id, place
    """


def field_table(scan: Scan) -> str:
    """SQL for each content field's `place`, from 1, with its `field`, `field_group` and `kind`."""
    rows = [f"({place}, {', '.join(map(sql.literal, row))})" for place, row in enumerate(_described(scan), 1)]
    return f"FROM (VALUES {', '.join(rows) or _NO_FIELD}) AS fields(place, field, field_group, kind)"


def _differ_in_meaning(kind: str, before: str, after: str) -> str:
    """SQL for whether two texts differ by more than spelling, given SQL for their field's kind."""
    cases = (f"WHEN '{name}' THEN {of(before)} IS DISTINCT FROM {of(after)}" for name, of in _MEANINGS.items())
    return f"CASE {kind} {' '.join(cases)} END"


def _described(scan: Scan) -> list[tuple[str, str, str]]:
    """Each content field's name, group and kind."""
    feed = scan.feed
    groups = {fold(name): group for group, names in feed.groups.items() for name in names}
    kinds = dict.fromkeys(map(fold, feed.values.date_only), "date") | dict.fromkeys(feed.amount_columns, "amount")
    content = scan.source_names.keys() - feed.bookkeeping_columns
    return [
        (name, groups.get(folded, "other"), kinds.get(folded, "text"))
        for folded, name in scan.source_names.items()
        if folded in content
    ]


def _packed(columns: list[str]) -> str:
    """A row as one text. DuckDB spills a join of those, but runs out of memory on hundreds of columns."""
    escaped = (
        f"replace(replace({column}, {_ESCAPE}, {_ESCAPE} || 'e'), {_SEPARATOR}, {_ESCAPE} || 's')" for column in columns
    )
    return f"concat({f', {_SEPARATOR}, '.join(escaped)})"


def _unpacked(text: str) -> str:
    return f"nullif(replace(replace({text}, {_ESCAPE} || 's', {_SEPARATOR}), {_ESCAPE} || 'e', {_ESCAPE}), '')"


def _shared(one: str, other: str) -> int:
    """The length of the start that two texts share."""
    return len(commonprefix([one, other]))  # noqa: RUF071 (these are not paths)

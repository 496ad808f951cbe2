"""One row per changed field, between a membership and the one before it, however many editions back.

`field_changes` explains the updates. `unhashed_changes` has what changed while the content hash did not.
"""

from projections.fields import content_fields, differ_in_meaning, field_table
from projections.fragments import BY_AWARD, repeats
from projections.projector import Projector
from projections.scan import Scan

_ESCAPE, _SEPARATOR = "chr(30)", "chr(31)"


def _changes(scan: Scan, pairs: str) -> str:
    """Pairs are found on narrow columns, so that only their own wide rows are ever held."""
    columns = _content(scan) or ["award_id"]  # an empty history has none
    return f"""
        WITH pairs AS MATERIALIZED ({pairs}),
        wide AS MATERIALIZED (
            SELECT _position, award_id, edition, {_packed(columns)} AS packed FROM {scan.observations}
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
        WHERE {differ_in_meaning("kind", '"before"', '"after"')}
        ORDER BY edition, award_id, place
    """


def _packed(columns: list[str]) -> str:
    """A row as one text. DuckDB spills a join of those, but runs out of memory on hundreds of columns."""
    escaped = (
        f"replace(replace({column}, {_ESCAPE}, {_ESCAPE} || 'e'), {_SEPARATOR}, {_ESCAPE} || 's')" for column in columns
    )
    return f"concat({f', {_SEPARATOR}, '.join(escaped)})"


def _unpacked(text: str) -> str:
    return f"nullif(replace(replace({text}, {_ESCAPE} || 's', {_SEPARATOR}), {_ESCAPE} || 'e', {_ESCAPE}), '')"


def _content(scan: Scan) -> list[str]:
    return [scan.column(name) for name in content_fields(scan)]


def _field_changes(scan: Scan) -> str:
    return _changes(scan, f"SELECT _position, previous_position FROM ({repeats(scan)}) WHERE is_update")


def _unhashed_changes(scan: Scan) -> str:
    """Most repeats are the same to the letter. A checksum of their text spares comparing them by field."""
    return _changes(
        scan,
        f"""
        SELECT _position, lag(_position) OVER award AS previous_position
        FROM (
            SELECT _position, award_id, content_hash, hash({", ".join(["award_id", *_content(scan)])}) AS checksum
            FROM {scan.observations}
        )
        WINDOW award AS {BY_AWARD}
        QUALIFY content_hash = lag(content_hash) OVER award AND checksum <> lag(checksum) OVER award
        """,
    )


FIELD_CHANGES = Projector("field_changes", 1, _field_changes, is_running=True)
UNHASHED_CHANGES = Projector("unhashed_changes", 1, _unhashed_changes, is_running=True)
PROJECTORS = (FIELD_CHANGES, UNHASHED_CHANGES)

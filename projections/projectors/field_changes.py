"""One row per changed field, between a membership and the one before it, however many editions back.

`field_changes` explains the updates. `unhashed_changes` has what changed while the content hash did not.
"""

from projections.fields import changed_fields, content_fields
from projections.fragments import BY_AWARD, repeats
from projections.projector import Projector
from projections.scan import Scan


def _changes(scan: Scan, pairs: str) -> str:
    """Pairs are found on narrow columns, so that only their own wide rows are ever held."""
    return f"""
        WITH pairs AS MATERIALIZED ({pairs}),
        wide AS MATERIALIZED (
            SELECT {", ".join(dict.fromkeys(["_position", '"award_id"', "edition", *_content(scan)]))}
            FROM {scan.observations}
            SEMI JOIN (SELECT unnest([previous_position, _position]) AS _position FROM pairs) USING (_position)
        )
        FROM (
            SELECT new.award_id, new.edition, left(new.edition, 10)::DATE AS edition_date,
                   old.edition AS previous_edition, left(old.edition, 10)::DATE AS previous_edition_date,
                   unnest({changed_fields(scan, "old", "new")}, recursive := true)
            FROM pairs
            JOIN wide AS old ON old._position = pairs.previous_position
            JOIN wide AS new ON new._position = pairs._position
        )
        ORDER BY edition, award_id, field
    """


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

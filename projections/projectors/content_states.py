"""One row per award and content hash, with the text of the first membership that had it."""

from projections.engine.fragments import edition_columns
from projections.engine.scan import Scan
from projections.projector import Projector


def _project(scan: Scan) -> str:
    """Only the states seen more than once need a row here."""
    return f"""
        SELECT _position, _position = min(_position) OVER state AS is_first,
               max(_release) OVER state AS last_release, count(*) OVER state AS membership_count
        FROM {scan.keys} WINDOW state AS (PARTITION BY award_id, content_hash) QUALIFY membership_count > 1
    """


def _present(scan: Scan, repeated: str) -> str:
    own = {
        **edition_columns("seen", "first_"),
        **edition_columns("last_seen", "last_"),
        "first_generated_at": "first_seen.generated_at",
        "last_generated_at": "last_seen.generated_at",
        "membership_count": "coalesce(repeated.membership_count, 1)",
    }
    return f"""
        SELECT {scan.award_columns("seen", own)}
        FROM {scan.observations} AS seen
        LEFT JOIN {repeated} AS repeated ON repeated._position = seen._position
        LEFT JOIN {scan.editions} AS first_seen ON first_seen._release = seen._release
        LEFT JOIN {scan.editions} AS last_seen ON last_seen._release = coalesce(repeated.last_release, seen._release)
        WHERE repeated.is_first IS NOT false
    """


CONTENT_STATES = Projector("content_states", 1, _project, _present)

"""One row per award: its membership in the newest edition that has it."""

from projections.engine.fragments import BY_AWARD, edition_columns
from projections.engine.scan import Scan
from projections.projector import Projector


def _project(scan: Scan) -> str:
    """Only the awards seen more than once need a row here."""
    return f"""
        SELECT _position, first(_release) OVER award AS first_release, lead(_position) OVER award IS NULL AS is_latest
        FROM {scan.keys} WINDOW award AS {BY_AWARD} QUALIFY first_release < _release OR NOT is_latest
    """


def _present(scan: Scan, repeated: str) -> str:
    own = edition_columns("seen") | edition_columns("first_seen", "first_") | {"release_id": "seen.release_id"}
    return f"""
        SELECT {scan.award_columns("seen", own)}
        FROM {scan.observations} AS seen
        LEFT JOIN {repeated} AS repeated ON repeated._position = seen._position
        LEFT JOIN {scan.editions} AS first_seen ON first_seen._release = coalesce(repeated.first_release, seen._release)
        WHERE repeated.is_latest IS NOT false
    """


LATEST_OBSERVED = Projector("latest_observed", 1, _project, _present)

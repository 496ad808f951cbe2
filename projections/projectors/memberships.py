"""One row per edition and award, with the published label and the reconstructed one."""

from projections.engine.fragments import edition_columns, label, repeats
from projections.engine.scan import Scan
from projections.projector import Projector


def _project(scan: Scan) -> str:
    return f"SELECT _position, (previous_position >> 32)::INTEGER AS previous_release, is_update FROM ({repeats(scan)})"


def _present(scan: Scan, repeated: str) -> str:
    own = {
        **edition_columns("seen"),
        "change_type": "seen.change_type",
        "reconstructed_change": label("repeated.is_update"),
        **edition_columns("previous", "previous_"),
        "release_id": "seen.release_id",
    }
    return f"""
        SELECT {scan.award_columns("seen", own)}
        FROM {scan.observations} AS seen
        LEFT JOIN {repeated} AS repeated ON repeated._position = seen._position
        LEFT JOIN {scan.editions} AS previous ON previous._release = repeated.previous_release
    """


MEMBERSHIPS = Projector("memberships", 1, _project, _present)

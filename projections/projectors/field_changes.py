"""One row per changed field, between a membership and the one before it, however many editions back.

`field_changes` explains the updates. `unhashed_changes` has what changed while the content hash did not.
"""

from projections.engine.fields import changes, content_columns
from projections.engine.fragments import BY_AWARD, repeats
from projections.engine.scan import Scan
from projections.projector import Projector


def _field_changes(scan: Scan) -> str:
    return changes(scan, f"SELECT _position, previous_position FROM ({repeats(scan)}) WHERE is_update")


def _unhashed_changes(scan: Scan) -> str:
    """Most repeats are the same to the letter. A checksum of their text spares comparing them by field."""
    checksum = f"hash({', '.join(['award_id', *content_columns(scan)])})"
    pairs = f"""
        SELECT _position, lag(_position) OVER award AS previous_position
        FROM (SELECT _position, award_id, content_hash, {checksum} AS checksum FROM {scan.observations})
        WINDOW award AS {BY_AWARD}
        QUALIFY content_hash = lag(content_hash) OVER award AND checksum <> lag(checksum) OVER award
    """
    return changes(scan, pairs)


FIELD_CHANGES = Projector("field_changes", 1, _field_changes, is_running=True)
UNHASHED_CHANGES = Projector("unhashed_changes", 1, _unhashed_changes, is_running=True)

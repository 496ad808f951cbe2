"""What the log says of each release in a history, as a table."""

import msgspec

from ledger.log.history import History
from ledger.model.events import Release
from projections.scanning import sql

# The log's times are all in UTC. Here they have no zone, so that every client can fetch them.
_ROW = """STRUCT(
    _release INTEGER, edition VARCHAR, edition_date DATE, release_id VARCHAR, tag VARCHAR,
    window_start DATE, window_end DATE, generated_at TIMESTAMP, downloaded_at TIMESTAMP, loaded_at TIMESTAMP,
    checkpoint BIGINT, action VARCHAR, trust VARCHAR, source_health VARCHAR, schema_version VARCHAR,
    files STRUCT(role VARCHAR, name VARCHAR, url VARCHAR, bytes BIGINT, sha256 VARCHAR)[],
    memberships BIGINT, truncation_reason VARCHAR
)"""
_FILE_FIELDS = ("role", "name", "url", "bytes", "sha256")


def select_editions(history: History) -> str:
    """The rows go through JSON, since Arrow would import pandas to convert them, which takes longer than most reads."""
    rows = [_row(history, number, release) for number, release in enumerate(history.releases)]
    return f"SELECT unnest({sql.literal(msgspec.json.encode(rows).decode())}::JSON::{_ROW}[], max_depth := 2)"


def _row(history: History, number: int, release: Release) -> dict[str, object]:
    entry, event, _ = history.loads[release.id]
    return {
        "_release": number,
        "edition": release.edition,
        "edition_date": release.edition[:10],
        "release_id": release.id,
        "tag": release.tag,
        "window_start": release.window and release.window.start,
        "window_end": release.window and release.window.end,
        "generated_at": release.generated_at,
        "downloaded_at": release.downloaded_at,
        "loaded_at": entry.time,
        "checkpoint": entry.number,
        "action": event.action,
        "trust": release.trust,
        "source_health": release.source_health,
        "schema_version": release.schema_version,
        "files": [{name: getattr(file, name) for name in _FILE_FIELDS} for file in release.files],
        "memberships": release.rows,
        "truncation_reason": event.truncation_reason,
    }

"""What the log says of each release in a history, as a table."""

from datetime import date

import pyarrow as pa

from ledger.log.history import History
from ledger.model.events import Release

# UTC without a zone, which every client can fetch.
_TIME = pa.timestamp("us")
_FILE = pa.struct(
    {"role": pa.string(), "name": pa.string(), "url": pa.string(), "bytes": pa.int64(), "sha256": pa.string()}
)
_SCHEMA = pa.schema(
    {
        "_release": pa.int32(),
        "edition": pa.string(),
        "edition_date": pa.date32(),
        "release_id": pa.string(),
        "tag": pa.string(),
        "window_start": pa.date32(),
        "window_end": pa.date32(),
        "generated_at": _TIME,
        "downloaded_at": _TIME,
        "loaded_at": _TIME,
        "checkpoint": pa.int64(),
        "action": pa.string(),
        "trust": pa.string(),
        "source_health": pa.string(),
        "schema_version": pa.string(),
        "files": pa.list_(_FILE),
        "memberships": pa.int64(),
        "truncation_reason": pa.string(),
    }
)


def editions_table(history: History) -> pa.Table:
    rows = [_row(history, number, release) for number, release in enumerate(history.releases)]
    return pa.Table.from_pylist(rows, _SCHEMA)


def _row(history: History, number: int, release: Release) -> dict[str, object]:
    entry, event = history.loads[release.id]
    return {
        "_release": number,
        "edition": release.edition,
        "edition_date": date.fromisoformat(release.edition[:10]),
        "release_id": release.id,
        "tag": release.tag,
        "window_start": release.window and date.fromisoformat(release.window.start),
        "window_end": release.window and date.fromisoformat(release.window.end),
        "generated_at": release.generated_at,
        "downloaded_at": release.downloaded_at,
        "loaded_at": entry.time,
        "checkpoint": entry.number,
        "action": event.action,
        "trust": release.trust,
        "source_health": release.source_health,
        "schema_version": release.schema_version,
        "files": [{field.name: getattr(file, field.name) for field in _FILE} for file in release.files],
        "memberships": release.rows,
        "truncation_reason": event.truncation_reason,
    }

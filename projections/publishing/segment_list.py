"""The segments that make up a history. A glob of `events/` would add replaced and withdrawn releases."""

from datetime import datetime

from msgspec import Struct

from ledger.model.columns import fold
from ledger.model.segments import stored_names
from projections.engine.scan import Scan


class ListedSegment(Struct, frozen=True, kw_only=True):
    key: str  # within the ledger
    edition: str
    generated_at: datetime | None
    layout: int
    rows: int
    bytes: int
    sha256: str


class SegmentList(Struct, frozen=True, kw_only=True):
    """With enough of the feed to rebuild the views. Every column goes by its name in the views."""

    checkpoint: int
    head: str
    edition: str | None
    columns: list[str]
    roles: dict[str, str]
    measures: dict[str, str | None]  # each one's column, if the history has it
    amount_rewrites: list[tuple[str, str]]  # patterns and replacements that turn the source's amounts into plain ones
    supplier_ids: list[dict[str, str]]  # the first that is filled gives `scheme:value`
    layouts: list[dict[str, str]]  # the columns that a segment has, and what it calls them
    segments: list[ListedSegment]


def segment_list(scan: Scan) -> SegmentList:
    history, feed, names = scan.history, scan.feed, scan.source_columns
    by_header = {release.header: release for release in history.releases}
    numbers = {header: number for number, header in enumerate(by_header)}
    return SegmentList(
        checkpoint=history.checkpoint,
        head=history.head,
        edition=history.edition,
        columns=[*names.values()],
        roles={role: names[fold(column)] for role, column in feed.columns.filled().items() if fold(column) in names},
        measures={measure: names.get(fold(feed.measure_columns.get(measure, ""))) for measure in feed.measures},
        amount_rewrites=[*feed.amount_rewrites],
        supplier_ids=[
            {"scheme": each.scheme, "column": names[fold(each.column)]}
            for each in feed.supplier_ids
            if fold(each.column) in names
        ],
        layouts=[
            {names[folded]: stored for folded, stored in stored_names(release).items()}
            for release in by_header.values()
        ],
        segments=[
            ListedSegment(
                key=segment.key,
                edition=release.edition,
                generated_at=release.generated_at,
                layout=numbers[release.header],
                rows=segment.rows,
                bytes=segment.bytes,
                sha256=segment.sha256,
            )
            for release in history.releases
            for segment in release.segments
        ],
    )

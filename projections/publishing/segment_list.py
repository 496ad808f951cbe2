"""The segments that make up a history. A glob of `events/` would add replaced and withdrawn releases."""

from collections.abc import Iterable
from datetime import datetime
from itertools import product

from msgspec import Struct

from ledger.model.columns import casefold
from ledger.model.content_hash import columns_to_compare
from ledger.model.segments import stored_names
from projections.scanning.scan import Scan


class ListedSegment(Struct, frozen=True, kw_only=True):
    key: str  # within the ledger
    edition: str
    generated_at: datetime | None
    layout: int
    rows: int
    bytes: int
    sha256: str


class ComparedLayouts(Struct, frozen=True):
    """Two layouts whose content hashes do not settle what is an update, and the columns that do."""

    earlier: int
    later: int
    columns: list[str]


class SegmentList(Struct, frozen=True, kw_only=True):
    """With enough of the feed to rebuild the views. Every column goes by its name in the views."""

    checkpoint: int
    head: str
    edition: str | None
    is_snapshot: bool  # the latest rows are then those of `edition`
    columns: list[str]
    roles: dict[str, str]
    measures: dict[str, str | None]  # each one's column, if the history has it
    amount_rewrites: list[tuple[str, str]]  # patterns and replacements that turn the source's amounts into plain ones
    supplier_ids: list[dict[str, str | bool]]  # the first that is filled gives `scheme:value`
    layouts: list[dict[str, str]]  # the columns that a segment has, and what it calls them
    compared: list[ComparedLayouts]
    compared_amount_rewrites: list[tuple[str, str]]  # as the content hash reads amounts
    amount_columns: list[str]  # compared as amounts
    date_only_columns: list[str]  # compared by their day
    hash_recipe: int
    segments: list[ListedSegment]


def segment_list(scan: Scan) -> SegmentList:
    history, feed = scan.history, scan.feed
    names = scan.source_columns  # in the views, by folded name
    # Releases with the same header and recipe share a layout, and any one of them stands for it.
    by_layout = {(release.header, release.recipe): release for release in history.releases}
    numbers = {layout: number for number, layout in enumerate(by_layout)}

    def in_views(columns: Iterable[str]) -> list[str]:
        return sorted(names[casefold(column)] for column in columns if casefold(column) in names)

    compared = []
    for (earlier, old), (later, new) in product(enumerate(by_layout.values()), repeat=2):
        columns = columns_to_compare(feed, old, new)
        if columns is not None:
            compared.append(ComparedLayouts(earlier, later, in_views(columns)))

    return SegmentList(
        checkpoint=history.checkpoint,
        head=history.head,
        edition=history.edition,
        is_snapshot=feed.is_snapshot,
        columns=list(names.values()),
        roles={
            role: names[casefold(column)] for role, column in feed.columns.filled().items() if casefold(column) in names
        },
        measures={measure: names.get(casefold(feed.measure_columns.get(measure, ""))) for measure in feed.measures},
        amount_rewrites=list(feed.measure_rewrites),
        supplier_ids=[
            {"scheme": each.scheme, "column": names[casefold(each.column)], "normalise": each.normalise}
            for each in feed.supplier_ids
            if casefold(each.column) in names
        ],
        layouts=[
            {names[folded]: stored for folded, stored in stored_names(release).items()}
            for release in by_layout.values()
        ],
        compared=compared,
        compared_amount_rewrites=list(feed.amount_rewrites),
        amount_columns=in_views(feed.amount_columns),
        date_only_columns=in_views(feed.values.date_only),
        hash_recipe=feed.hash_recipe,
        segments=[
            ListedSegment(
                key=segment.key,
                edition=release.edition,
                generated_at=release.generated_at,
                layout=numbers[release.header, release.recipe],
                rows=segment.rows,
                bytes=segment.bytes,
                sha256=segment.sha256,
            )
            for release in history.releases
            for segment in release.segments
        ],
    )

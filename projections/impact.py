"""What a revision did: to the editions that it touched, to every edition's totals, and to the latest view.

The latest view alone says little of an old edition, whose awards later editions may all have seen again.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec import Struct, structs

from ledger.model.columns import fold
from ledger.model.events import Release
from projections.base import BaseViews
from projections.figures import Figures, figures_by_edition, totals_by_file
from projections.net_diff import Difference, Movement, NetDiff, movements
from projections.spans import Span
from projections.summary import Total

_NO_FIGURES = Figures(0, 0, {})


class EditionChange(Struct, frozen=True, kw_only=True):
    """An edition's old file against its new one, whatever other editions hold. None means that it has no file."""

    edition: str
    release_before: str | None
    release_after: str | None
    rows_before: int | None
    rows_after: int | None
    added: int
    dropped: int
    altered: int = 0
    columns_added: list[str] = []
    columns_dropped: list[str] = []
    totals: dict[str, Movement]  # of the file's own rows
    fields: list[dict[str, Any]] = []  # as in `Difference`, as is the next, where there are two files
    awards: list[dict[str, Any]] = []


class MovedEdition(Struct, frozen=True, kw_only=True):
    """What reading an edition gave, and gives now."""

    edition: str
    awards_before: int
    awards_after: int
    suppliers_before: int
    suppliers_after: int
    totals: dict[str, Movement]


class Impact(Difference, frozen=True, kw_only=True):
    """What it has of `Difference` is about the latest view."""

    editions: list[EditionChange]
    moved_editions: list[MovedEdition]


def impact_across(span: Span, limit: int | None) -> Impact:
    """`limit` is of the awards that are listed: for the latest view, and for all the editions together."""
    before, views = span.before.scan.history, span.views
    latest = NetDiff(span).difference(limit)
    # Another writer may have appended between a folder's commits.
    appended = {
        event.release.edition
        for entry, event in views.history.loads.values()
        if event.action == "append" and entry.number > before.checkpoint
    }
    old, new = ({each.edition: each for each in side.releases} for side in (before, views.history))
    with views.working("Comparing totals"):
        moved = [each for each in _moved_editions(span) if each.edition not in appended]
        old_totals, new_totals = totals_by_file(span.before), totals_by_file(span.after)
    editions = []
    for edition in sorted((old | new).keys() - appended):
        if _id(old.get(edition)) != _id(new.get(edition)):
            totals = movements(old_totals.get(edition, {}), new_totals.get(edition, {}))
            editions.append(_edition_change(views, edition, old.get(edition), new.get(edition), totals, limit))
            limit = None if limit is None else limit - len(editions[-1].awards)
    return Impact(**structs.asdict(latest), editions=editions, moved_editions=moved)


def _edition_change(
    views: BaseViews,
    edition: str,
    old: Release | None,
    new: Release | None,
    totals: dict[str, Movement],
    limit: int | None,
) -> EditionChange:
    """A file that only came or went is not read: all its awards did."""
    whole = EditionChange(
        edition=edition,
        release_before=_id(old),
        release_after=_id(new),
        rows_before=old.rows if old else None,
        rows_after=new.rows if new else None,
        added=new.rows if new else 0,
        dropped=old.rows if old else 0,
        totals=totals,
    )
    if not (old and new):
        return whole
    difference = _compare_files(views, old, new, limit)
    return structs.replace(
        whole,
        added=difference.added,
        dropped=difference.dropped,
        altered=difference.altered,
        columns_added=_columns_only_in(new, old),
        columns_dropped=_columns_only_in(old, new),
        fields=difference.fields,
        awards=difference.awards,
    )


def _compare_files(views: BaseViews, old: Release, new: Release, limit: int | None) -> Difference:
    """Two histories of one release each, under one feed. Their connection closes, so memory is that of one edition."""
    before, after = (replace(views.history, releases=(each,), gaps=(), retrievals=()) for each in (old, new))
    with views.apart(after) as apart:
        return NetDiff(Span(before, apart)).difference(limit)


def _moved_editions(span: Span) -> Iterator[MovedEdition]:
    """A side that lacks an edition answers for it with the one before, as a read does."""
    before, after = figures_by_edition(span.before), figures_by_edition(span.after)
    old = new = _NO_FIGURES
    for edition in sorted(before | after):
        old, new = before.get(edition, old), after.get(edition, new)
        if (old.awards, old.suppliers, _filled(old)) != (new.awards, new.suppliers, _filled(new)):
            yield MovedEdition(
                edition=edition,
                awards_before=old.awards,
                awards_after=new.awards,
                suppliers_before=old.suppliers,
                suppliers_after=new.suppliers,
                totals=movements(old.totals, new.totals),
            )


def _filled(figures: Figures) -> dict[str, Total]:
    return {name: total for name, total in figures.totals.items() if total.nonblank}


def _columns_only_in(one: Release, other: Release) -> list[str]:
    theirs = {*map(fold, other.header)}
    return [name for name in one.header if fold(name) not in theirs]


def _id(release: Release | None) -> str | None:
    return release.id if release else None

"""What a revision did: to the editions that it touched, to every edition's totals, and to the latest view.

The latest view alone says little of an old edition, whose awards later editions may all have seen again.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import duckdb
from msgspec import Struct, structs

from ledger.errors import counted, listed
from ledger.model.columns import casefold
from ledger.model.events import Release
from ledger.model.formats import MONEY
from projections.engine.engine import Engine
from projections.results.display import Tabular, columns_of, relation_of
from projections.scanning.scan import Scan
from projections.spans.net_diff import Difference, Movement, NetDiff, movements
from projections.spans.span import Span
from projections.summary import Figures, Total, figures_by_edition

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
    # As in `Difference`. They are empty unless there are two files.
    fields: list[dict[str, Any]] = []
    awards: list[dict[str, Any]] = []


class MovedEdition(Struct, frozen=True, kw_only=True):
    """What reading an edition gave, and gives now."""

    edition: str
    awards_before: int
    awards_after: int
    suppliers_before: int
    suppliers_after: int
    totals: dict[str, Movement]

    def as_row(self) -> dict[str, object]:
        row = structs.asdict(self)
        for measure, movement in self.totals.items():
            row[f"{measure}_before"], row[f"{measure}_after"] = movement.before.total, movement.after.total
            row[f"{measure}_net_change"] = movement.net_change
        return row


class Impact(Tabular, Difference, frozen=True, kw_only=True):
    """The fields that it inherits are about the latest view."""

    editions: list[EditionChange]
    moved_editions: list[MovedEdition]
    ids_changed: int  # of the awards that were in the latest view, because their files are read with another key

    main_columns = "edition", "awards_before", "awards_after", "obligated_after", "obligated_net_change"

    def caption(self) -> str:
        return (
            f"Editions revised: {listed(each.edition for each in self.editions)}\n"
            f"Latest observed awards: {self.added:,} added, {self.dropped:,} dropped, {self.altered:,} altered\n"
            f"The figures of {counted(len(self.moved_editions), 'edition')} move:"
        )

    def relation(self) -> duckdb.DuckDBPyRelation:
        """A row for each edition whose figures moved."""
        counts = {name: kind for name, kind in columns_of(MovedEdition).items() if name != "totals"}
        amounts = [f"{measure}_{which}" for measure in self.totals for which in ("before", "after", "net_change")]
        return relation_of((each.as_row() for each in self.moved_editions), counts | dict.fromkeys(amounts, MONEY))


def impact_across(span: Span, limit: int | None) -> Impact:
    """`limit` is of the awards that are listed: for the latest view, and for all the editions together."""
    before, engine = span.before.history, span.engine
    latest = NetDiff(span).difference(limit)
    old = {release.edition: release for release in before.releases}
    new = {release.edition: release for release in engine.history.releases}
    with engine.working("Comparing totals"):
        moved = list(_moved_editions(span))
        ids_changed = _count_changed_ids(span)
        old_totals, new_totals = _totals_by_file(engine, span.before), _totals_by_file(engine, span.after)
    editions = []
    for edition in sorted(old | new):
        old_file, new_file = old.get(edition), new.get(edition)
        if _id(old_file) == _id(new_file):
            continue
        totals = movements(old_totals.get(edition, {}), new_totals.get(edition, {}))
        change = _file_change(edition, old_file, new_file, totals)
        if old_file and new_file:
            change = _with_comparison(change, span, old_file, new_file, limit)
        editions.append(change)
        if limit is not None:
            limit -= len(change.awards)
    return Impact(**structs.asdict(latest), editions=editions, moved_editions=moved, ids_changed=ids_changed)


def _count_changed_ids(span: Span) -> int:
    """Awards whose file no longer gives their id. Unless it gives a new id for each, their rows have merely gone."""
    before, after = span.before, span.after
    numbers = {release.id: number for number, release in enumerate(after.history.releases)}
    pairs = {
        number: numbers[release.id]
        for number, release in enumerate(before.history.releases)
        if release.id in numbers and release.segments != after.history.releases[numbers[release.id]].segments
    }
    if not pairs:
        return 0
    old, new = before.narrow(pairs), after.narrow(pairs.values())
    count = span.engine.value(f"""
        WITH gone AS (
            SELECT edition, count(*) AS awards FROM {old} AS old
            SEMI JOIN {span.comparison.moves} AS move ON move.position_before = old._position
            ANTI JOIN {new} AS new USING (edition, award_id) GROUP BY edition
        ), come AS (
            SELECT edition, count(*) AS awards FROM {new} AS new
            ANTI JOIN {old} AS old USING (edition, award_id) GROUP BY edition
        )
        SELECT coalesce(sum(least(gone.awards, come.awards)), 0) FROM gone JOIN come USING (edition)
    """)
    return int(count)


def _file_change(edition: str, old: Release | None, new: Release | None, totals: dict[str, Movement]) -> EditionChange:
    """From the log alone: all the old file's awards count as dropped, and all the new one's as added."""
    return EditionChange(
        edition=edition,
        release_before=_id(old),
        release_after=_id(new),
        rows_before=old.rows if old else None,
        rows_after=new.rows if new else None,
        added=new.rows if new else 0,
        dropped=old.rows if old else 0,
        totals=totals,
    )


def _with_comparison(change: EditionChange, span: Span, old: Release, new: Release, limit: int | None) -> EditionChange:
    """Compares two histories of one release each. Their connection closes, so memory is that of one edition."""
    engine = span.engine
    before = replace(span.before.history, releases=(old,), gaps=(), retrievals=())
    history = replace(engine.history, releases=(new,), gaps=(), retrievals=())
    with closing(Engine(engine.ledger, history, engine.projectors)) as after:
        difference = NetDiff(Span(before, after)).difference(limit)
    return structs.replace(
        change,
        added=difference.added,
        dropped=difference.dropped,
        altered=difference.altered,
        columns_added=_columns_only_in(new, old),
        columns_dropped=_columns_only_in(old, new),
        fields=difference.fields,
        awards=difference.awards,
    )


def _moved_editions(span: Span) -> Iterator[MovedEdition]:
    """A side that lacks an edition answers for it with the one before, as a read does."""
    before, after = figures_by_edition(span.engine, span.before), figures_by_edition(span.engine, span.after)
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


def _totals_by_file(engine: Engine, scan: Scan) -> dict[str, dict[str, Total]]:
    """Each measure over each edition's own rows. An edition with none may be absent."""
    rows = engine.rows(f"FROM {scan.table('running_totals', scan.releases)}")

    def total(row: dict[str, Any], measure: str) -> Total:
        parsed = row[f"{measure}_parsed"]
        return Total(row[measure], row["memberships"], parsed + row[f"{measure}_unparsed"], parsed)

    return {row["edition"]: {measure: total(row, measure) for measure in scan.feed.measures} for row in rows}


def _filled(figures: Figures) -> dict[str, Total]:
    return {name: total for name, total in figures.totals.items() if total.nonblank}


def _columns_only_in(one: Release, other: Release) -> list[str]:
    theirs = {casefold(name) for name in other.header}
    return [name for name in one.header if casefold(name) not in theirs]


def _id(release: Release | None) -> str | None:
    return release.id if release else None

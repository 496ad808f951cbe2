"""Steps: what each release of a run changed in the history before it. Projectors are SQL over these."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from ledger.errors import WrongUsage
from ledger.log.history import History
from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from projections.engine import sql
from projections.engine.differences import Differences
from projections.engine.fold import DIGEST, Fold, carried
from projections.engine.parts import Shelf
from projections.engine.positions import release_of
from projections.engine.scan import Scan

_NO_EDITIONS = "(SELECT 0 AS _release, '' AS edition, NULL::DATE AS edition_date LIMIT 0)"
_OWN_NAMES = re.compile(
    "_.*|.*_before|edition|award_id|content_hash|published_label|label|sign|replaces"
    "|is_return|is_first_update|is_disagreement"
)


class Projections(Protocol):
    """What the engine needs of a `Projecting`, which it cannot import. Other projectors go by their names."""

    scan: Scan
    shelf: Shelf
    fold: Fold
    differences: Differences

    def beside(self, history: History) -> "Projections": ...

    def kept(self, name: str, run: range) -> str: ...

    def added_to(self, name: str, run: range) -> str: ...


@dataclass(frozen=True)
class Steps:
    """Each method gives SQL for a table. Its keywords add source columns, as in `agency="awarding_agency_name"`.

    What is not asked for is neither fetched nor built.
    """

    projections: Projections
    run: range
    awards: str | None = None  # SQL for the ids of the only awards that are wanted

    @property
    def scan(self) -> Scan:
        return self.projections.scan

    @property
    def feed(self) -> Feed:
        return self.scan.feed

    def seen(self, **columns: str | None) -> str:
        """The run's memberships: `edition`, `award_id`, the supplier and the measures."""
        return self.scan.narrow(self.run, self.awards, self._checked(columns))

    def rows(self, **columns: str | None) -> str:
        """The memberships with what they followed, and a row for each award that left.

        `label` is new, unchanged, updated or left. The supplier, the measures and the further columns each have a twin
        that ends in `_before`, from the award's last observation. `replaces` says that it was in the latest view.
        """
        rows = step_rows(self.feed, self.seen(**columns), self.links, self.awards)
        if not columns:
            return rows
        values, joins = [], []
        for number, (name, source_name) in enumerate(columns.items()):
            cases = []
            if self.feed.is_snapshot:
                cases.append(f"WHEN label = 'left' THEN last_seen.{sql.name(name)}")
            folded = casefold(source_name or "")
            if folded not in self.feed.bookkeeping_columns:  # the earlier text is the new one, unless it differs
                field, old = sql.literal(self.scan.source_names.get(folded)), f"old_{number}"
                joins.append(f"LEFT JOIN (FROM {self.differences} WHERE field = {field}) AS {old} USING (_position)")
                cases.append(f"WHEN {old}.field IS NOT NULL THEN {old}.before")
                cases.append(f"WHEN step._previous IS NOT NULL THEN step.{sql.name(name)}")
            before = f"CASE {' '.join(cases)} END" if cases else sql.literal(None)
            values.append(f"{before} AS {sql.name(f'{name}_before')}")
        if self.feed.is_snapshot:  # an award that left was in the release before
            releases_before = range(max(self.run.start - 1, 0), self.run.stop - 1)
            last_seen = self.scan.narrow(releases_before, self.awards, columns)
            left = "CASE WHEN label = 'left' THEN step._previous END"
            joins.append(f"LEFT JOIN {last_seen} AS last_seen ON last_seen._position = {left}")
        return f"(SELECT step.*, {', '.join(values)} FROM {rows} AS step {' '.join(joins)})"

    def signed(self, **columns: str | None) -> str:
        """What the run did to `latest_observed`: `sign` is 1 for a row that came, and -1 for one that went."""
        for source_name in filter(None, columns.values()):
            if casefold(source_name) in self.feed.bookkeeping_columns:
                raise WrongUsage(f"{source_name!r} is bookkeeping, whose earlier values the steps do not have.")
        values = {"_position": "_previous"} | {name: f"{name}_before" for name in (*carried(self.feed), *columns)}
        either = (
            f"CASE sign WHEN 1 THEN {sql.name(now)} ELSE {sql.name(before)} END AS {sql.name(now)}"
            for now, before in values.items()
        )
        return f"""(
            SELECT sign, edition, _release, award_id, {", ".join(either)}
            FROM (
                SELECT *, unnest(CASE WHEN label = 'left' THEN [-1] WHEN replaces THEN [-1, 1] ELSE [1] END) AS sign
                FROM {self.rows(**columns)}
            )
        )"""

    def balances(self) -> str:
        """Like `signed`, but quicker, and with only the supplier and the measures.

        An award that was seen again with the same ones has one row, whose `sign` is 0. A row that went has no
        `award_id` or `_position`.
        """
        replaces = f"NOT {is_return(self.feed)}"
        names = carried(self.feed)
        return f"""(
            SELECT CASE WHEN link._position IS NULL THEN 1 ELSE 0 END AS sign,
                   seen.edition, seen.award_id, seen._position,
                   {", ".join(f"seen.{name}" for name in names)}
            FROM {self.seen()} AS seen
            LEFT JOIN (SELECT _position FROM {self.links} AS link WHERE _is_alike AND {replaces}) AS link
                ON link._position = seen._position
            UNION ALL BY NAME
            SELECT -1 AS sign, edition, {", ".join(f"{name}_before AS {name}" for name in names)}
            FROM {self.links} AS link WHERE _is_alike IS NOT true AND {replaces}
        )"""

    def view(self, name: str) -> str:
        """The rows that the run adds to a view that only grows, such as `field_changes`."""
        return self.projections.added_to(name, self.run)

    def kept_before(self, name: str) -> str:
        """The rows of another projector, as they stood before the run."""
        return self.projections.kept(name, range(self.run.start))

    @property
    def wide(self) -> str:
        return self.scan.wide(self.run)

    @property
    def editions(self) -> str:
        """Each `_release` with its edition. SQL for no release seeds a projector, so it names no temporary table."""
        return self.scan.editions if self.run else _NO_EDITIONS

    @property
    def links(self) -> str:
        return self.projections.fold.links.rows(self.run)

    @property
    def differences(self) -> str:
        return self.projections.differences.rows(self.run)

    def _checked(self, columns: Mapping[str, str | None]) -> Mapping[str, str | None]:
        for name in columns:
            if _OWN_NAMES.fullmatch(name.lower()) or name.lower() in carried(self.feed):
                raise WrongUsage(f"The steps have a use for the name `{name}`. Give the source column another.")
        named = set(map(casefold, self.feed.named_columns.values()))
        for source_name in filter(None, columns.values()):
            if casefold(source_name) not in named:
                self.scan.require_column(source_name)
        return columns


def step_rows(feed: Feed, seen: str, links: str, awards: str | None = None) -> str:
    """Some memberships joined to their links, as `Steps.rows` describes them."""
    digest = DIGEST.format("seen.content_hash")
    label = "coalesce(link.label, 'new')"
    returned = is_return(feed)
    before = (
        f"CASE WHEN link._is_alike THEN seen.{name} ELSE link.{name}_before END AS {name}_before"
        for name in carried(feed)
    )
    memberships = f"""
        SELECT seen.*, {label} AS label, {returned} AS is_return,
               link._previous IS NOT NULL AND NOT {returned} AS replaces,
               coalesce(link.is_first_update, false) AS is_first_update,
               -- A publisher that forgets what left its list is right to call it new when it returns.
               published_label <> {label} AND NOT (published_label = 'new' AND {returned}) AS is_disagreement,
               link._previous, coalesce(link._first, seen._position) AS _first,
               coalesce(link._state, seen._position) AS _state, {digest} AS _digest,
               CASE WHEN link._previous IS NOT NULL THEN coalesce(link._digest_before, {digest}) END AS _digest_before,
               {", ".join(before)}
        FROM {seen} AS seen LEFT JOIN {links} AS link ON link._position = seen._position
    """
    if not feed.is_snapshot:
        return f"({memberships})"
    is_wanted = f"award_id IN ({awards})" if awards else "true"
    leavers = f"""
        SELECT edition, _release, award_id, label, false AS is_return, true AS replaces, false AS is_first_update,
               _previous, _first, _digest_before, {", ".join(f"{name}_before" for name in carried(feed))}
        FROM {links} WHERE label = 'left' AND {is_wanted}
    """
    return f"({memberships} UNION ALL BY NAME {leavers})"


def is_return(feed: Feed) -> str:
    """SQL for whether a `link` skips a release of a whole list."""
    if not feed.is_snapshot:
        return "false"
    return f"coalesce({release_of('link._previous')} < link._release - 1, false)"

"""Steps: what each of some releases changed in the history before it. Projectors are SQL over these."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ledger.errors import WrongUsage
from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from projections.scanning import sql
from projections.scanning.refs import DIFFERENCES, LAST_SEEN, LINKS, UNMATCHED_KEYS
from projections.scanning.scan import DIGEST, Scan, carried, is_unmatched_row, release_of

_NO_EDITIONS = sql.no_rows({"_release": "INTEGER", "edition": "VARCHAR", "edition_date": "DATE"})
_OWN_NAMES = re.compile(
    "_.*|.*_before|edition|award_id|content_hash|published_label|label|sign|replaces"
    "|is_return|is_first_update|is_disagreement|is_unmatched"
)


@dataclass(frozen=True)
class Steps:
    """Each method gives SQL for a table. Its keywords add source columns, as in `agency="awarding_agency_name"`."""

    scan: Scan
    releases: range
    awards: str | None = None  # SQL for the ids of the only awards that are wanted

    @property
    def feed(self) -> Feed:
        return self.scan.feed

    def seen(self, **columns: str | None) -> str:
        """The memberships: `edition`, `award_id`, the supplier and the measures."""
        return self.seen_in(self.releases, self._checked(columns))

    def rows(self, **columns: str | None) -> str:
        """The memberships with what they followed, and a row for each award that left.

        `label` is new, unchanged, updated or left. The supplier, the measures and the further columns each have a twin
        that ends in `_before`, from the award's last observation. `replaces` says that it was in the latest view.
        `is_unmatched` marks a row with no key of its own, and an award that gives way to such rows or follows them.
        """
        rows = self.linked(**columns)
        values: list[str] = []
        joins: list[str] = []
        for name, source_name in columns.items():
            folded, before = casefold(source_name or ""), sql.name(f"{name}_before")
            if folded in self.feed.bookkeeping_columns:
                continue
            field, old = sql.literal(self.scan.source_names.get(folded)), f"old_{len(joins)}"
            joins.append(f"LEFT JOIN (FROM {self.differences} WHERE field = {field}) AS {old} USING (_position)")
            values.append(f"""
                CASE WHEN label = 'left' THEN step.{before} WHEN {old}.field IS NOT NULL THEN {old}.before
                     WHEN step._previous IS NOT NULL THEN step.{sql.name(name)} END AS {before}
            """)
        if not values:
            return rows
        return f"(SELECT step.* REPLACE ({', '.join(values)}) FROM {rows} AS step {' '.join(joins)})"

    def linked(self, **columns: str | None) -> str:
        """Like `rows`, but a further column has its twin only where the award left. So it needs no differences."""
        rows = self._memberships_linked(columns)
        if self.feed.is_snapshot:
            rows += f" UNION ALL BY NAME {self._leavers(columns)}"
        if not self.feed.keeps_unmatched:
            return f"(SELECT *, false AS is_unmatched FROM ({rows}))"
        # An award that is absent only because several rows have its key has not left, and so does not return.
        keys = self.scan.table(UNMATCHED_KEYS, range(max(self.releases.start - 1, 0), self.releases.stop))
        absent_from = "CASE WHEN label = 'left' THEN step._release WHEN is_return THEN step._release - 1 END"
        return f"""(
            SELECT step.*, {is_unmatched_row(self.feed)} OR shared.key IS NOT NULL AS is_unmatched
            FROM ({rows}) AS step
            LEFT JOIN {keys} AS shared ON shared.key = step.award_id AND shared._release = {absent_from}
        )"""

    def signed(self, **columns: str | None) -> str:
        """What the releases did to `latest_observed`: `sign` is 1 for a row that came, and -1 for one that went."""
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

    def view(self, name: str) -> str:
        """The rows that the releases add to a view that only grows, such as `field_changes`."""
        return self.scan.added_to(name, self.releases)

    # The rest is for the built-in projectors.

    def seen_in(self, releases: Iterable[int], columns: Mapping[str, str | None]) -> str:
        return self.scan.narrow(releases, self.awards, columns)

    def last_seen(self, awards: str) -> str:
        """The last observation, as of these steps' end, of the awards whose ids some SQL gives."""
        return last_of_each(f"(FROM {self.scan.table(LAST_SEEN, self._so_far)} WHERE award_id IN ({awards}))")

    def links_in(self, releases: range) -> str:
        return self.scan.table(LINKS, releases)

    @property
    def current(self) -> "Steps":
        """The steps that can have a row of the latest view. Of whole lists, that is only the newest."""
        return Steps(self.scan, self.releases[-1:]) if self.feed.is_snapshot else self

    @property
    def wide(self) -> str:
        return self.scan.wide(self.releases)

    @property
    def editions(self) -> str:
        """Each `_release` with its edition. SQL for an empty range is hashed, so it names no working table."""
        return f"(SELECT _release, edition, edition_date FROM {self.scan.editions})" if self.releases else _NO_EDITIONS

    @property
    def links(self) -> str:
        return self.links_in(self.releases)

    @property
    def links_so_far(self) -> str:
        """Those of earlier releases too."""
        return self.links_in(self._so_far)

    @property
    def differences(self) -> str:
        return self.scan.table(DIFFERENCES, self.releases)

    @property
    def _so_far(self) -> range:
        return range(self.releases.stop)

    def _memberships_linked(self, columns: Mapping[str, str | None]) -> str:
        digest = DIGEST.format("seen.content_hash")
        label = "coalesce(link.label, 'new')"
        returned = is_return(self.feed)
        before = [
            f"CASE WHEN link._is_alike THEN seen.{sql.name(name)} ELSE link.{name}_before END AS {name}_before"
            for name in carried(self.feed)
        ]
        before += [f"NULL::VARCHAR AS {sql.name(f'{name}_before')}" for name in columns]
        return f"""
            SELECT seen.*, {label} AS label, {returned} AS is_return,
                   link._previous IS NOT NULL AND NOT {returned} AS replaces,
                   coalesce(link.is_first_update, false) AS is_first_update,
                   -- A publisher that forgets what left its list is right to call it new when it returns.
                   published_label <> {label} AND NOT (published_label = 'new' AND {returned}) AS is_disagreement,
                   link._previous, link._is_alike, coalesce(link._first, seen._position) AS _first,
                   coalesce(link._state, seen._position) AS _state, {digest} AS _digest,
                   CASE WHEN link._previous IS NOT NULL THEN coalesce(link._digest_before, {digest}) END
                       AS _digest_before,
                   {", ".join(before)}
            FROM {self.seen(**columns)} AS seen LEFT JOIN {self.links} AS link ON link._position = seen._position
        """

    def _leavers(self, columns: Mapping[str, str | None]) -> str:
        before = [f"link.{name}_before" for name in carried(self.feed)]
        tables = f"{self.links} AS link"
        if columns:  # an award that left was in the release before
            earlier = range(max(self.releases.start - 1, 0), self.releases.stop - 1)
            before += [f"seen.{sql.name(name)} AS {sql.name(f'{name}_before')}" for name in columns]
            tables += f" JOIN {self.seen_in(earlier, columns)} AS seen ON seen._position = link._previous"
        is_wanted = f"link.award_id IN ({self.awards})" if self.awards else "true"
        return f"""
            SELECT link.edition, link._release, link.award_id, link.label, false AS is_return, true AS replaces,
                   false AS is_first_update, link._previous, link._first, link._digest_before, {", ".join(before)}
            FROM {tables} WHERE link.label = 'left' AND {is_wanted}
        """

    def _checked(self, columns: Mapping[str, str | None]) -> Mapping[str, str | None]:
        for name in columns:
            if _OWN_NAMES.fullmatch(name.lower()) or name.lower() in carried(self.feed):
                raise WrongUsage(f"The steps have a use for the name `{name}`. Give the source column another.")
        named = set(map(casefold, self.feed.named_columns.values()))
        for source_name in filter(None, columns.values()):
            if casefold(source_name) not in named:
                self.scan.require_column(source_name)
        return columns


def last_of_each(observations: str) -> str:
    """SQL for each award's last row among some observations."""
    return f"(FROM {observations} QUALIFY _position = max(_position) OVER (PARTITION BY award_id))"


def is_return(feed: Feed) -> str:
    """SQL for whether a `link` skips a release of a whole list."""
    if not feed.is_snapshot:
        return "false"
    return f"coalesce({release_of('link._previous')} < link._release - 1, false)"

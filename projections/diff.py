"""What happened to awards in a span, and to whose."""

from collections.abc import Sequence
from contextlib import closing
from decimal import Decimal
from functools import cached_property
from typing import IO, Any, Literal, Self

import duckdb
from msgspec import Struct
from msgspec.structs import asdict

from ledger.api import Ledger
from ledger.arguments import checked
from ledger.log.point import AsOf, At
from ledger.observer import Outcome
from projections.engine.database import dictionaries, failing
from projections.filters import Filters, has_role, require_role, require_suppliers
from projections.projectors.changes import described
from projections.projectors.signals import SIGNALS, in_order
from projections.results import formats
from projections.results.display import Tabular, money
from projections.scanning.steps import Steps
from projections.selecting.point import open_engine
from projections.spans.impact import Impact, impact_across
from projections.spans.net_diff import CHANGE_COUNTS, Difference, NetDiff
from projections.spans.span import Span
from projections.summary import Point

Grouping = Literal["agency", "supplier"]

_DESCRIBING = ("piid", "supplier_id", "supplier_name", "agency", "url")
_NO_FILTERS = Filters()

# What a group's net change is made of.
_PARTS = {
    "added": "change = 'added'",
    "rises": "change = 'altered' AND listed.obligated_net_change > 0",
    "falls": "change = 'altered' AND listed.obligated_net_change < 0",
    "dropped": "change = 'dropped'",
    "net_change": "true",
}


class Matching(Struct, frozen=True, kw_only=True):
    """The figures of only the awards that a diff lists, had it no limit."""

    filters: str | None  # in words
    unknown_entries: list[str]  # of the watch file: those that fit no award of the ledger
    awards: int
    added: int
    dropped: int
    altered: int
    unchanged: int  # the same at both ends, whatever happened between
    obligated_net_change: Decimal | None
    signals: dict[str, int]
    retracted: dict[str, int]


class SignalledDifference(Difference, frozen=True, kw_only=True):
    signals: dict[str, int]  # how many awards had each one in the span
    matching: Matching


class Diff(NetDiff, Tabular):
    """The net diff, with each award's supplier, agency and signals.

    It lists the awards that differ between the ends, or were terminated. Filters look at every change in the span
    instead, so they also find an award that changed and changed back.
    """

    def __init__(self, span: Span, filters: Filters = _NO_FILTERS) -> None:
        super().__init__(span)
        self.filters = filters.checked(span.engine)
        self.end = span.after.history

    @classmethod
    def between(
        cls,
        ledger: Ledger,
        start: str,
        end: str | None = None,
        *,
        filters: Filters = _NO_FILTERS,
        edition: str | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        as_of: AsOf | None = None,
    ) -> Self:
        """A point is an edition, `checkpoint:N` or `as-of:TIME`. The keywords give the axis that a point leaves open.

        `start` may also be a length, such as `7d` or `2w`. The diff opens views of its own, which `with` closes.
        """
        core = ledger.core.pinned()
        at = At(edition, core.state(At(None, checkpoint, history_version, as_of)).checkpoint)
        return cls(Span.since(open_engine(core, at.moved_to(end)), start, at, filters.lasted), filters)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the engine that it reads."""
        self._engine.close()

    def __len__(self) -> int:
        """How many awards it lists, so a diff with none is false."""
        return self.matching().awards

    def caption(self) -> str:
        before, after = (Point.of(end.history).in_words() for end in (self.span.before, self.span.after))
        found = self.matching()
        heading = f"Matching {found.filters}" if found.filters else "Awards"
        counts = f"{heading}: {found.added:,} added, {found.dropped:,} dropped, {found.altered:,} altered"
        if found.unchanged:
            counts += f", {found.unchanged:,} the same at both ends"
        if found.obligated_net_change is not None:
            counts += f". Net change in obligations: {money(found.obligated_net_change, signed=True)}"
        return f"From {before}\nto {after}\n{counts}"

    def main_columns(self) -> Sequence[str]:
        return "award_id", "supplier_name", "change", "signals", "obligated_net_change"

    def relation(self) -> duckdb.DuckDBPyRelation:
        return self.awards()

    @checked
    def difference(self, limit: int | None = 20) -> SignalledDifference:
        net = super().difference(limit)
        with self._engine.working("Comparing"):
            signals = self._signal_counts("signals", self._signalled)
        return SignalledDifference(**asdict(net), signals=signals, matching=self.matching())

    def matching(self) -> Matching:
        with self._engine.working("Comparing"):
            (counts,) = self._engine.rows(f"""
                SELECT count(*) AS awards, {CHANGE_COUNTS}, count(*) FILTER (change = 'unchanged') AS unchanged,
                       sum(obligated_net_change) AS obligated_net_change
                FROM {self._listed}
            """)
            return Matching(
                filters=str(self.filters) or None,
                unknown_entries=list(self.filters.unknown_entries),
                **counts,
                signals=self._signal_counts("signals", self._listed),
                retracted=self._signal_counts("retracted", self._listed),
            )

    @checked
    def groups(self, by: Grouping) -> duckdb.DuckDBPyRelation:
        """The listed awards, added up under the agency or supplier that each had last."""
        feed, url = self._engine.history.feed, self._engine.ledger.url
        if by == "agency":
            require_role(feed, url, "agency", "`by=agency`")
            names = ["agency"]
        else:
            require_suppliers(feed, url, "`by=supplier`")
            names = [name for name in ("supplier_id", "supplier_name") if has_role(feed, name)]
        key = names[0]
        values = [key]
        if len(names) > 1:
            values.append("arg_max(supplier_name, (coalesce(edition_after, ''), award_id)) AS supplier_name")
        values += ["count(*) AS awards", CHANGE_COUNTS]
        order = "awards"
        if has_role(feed, "obligated"):
            values += [
                f"sum(listed.obligated_net_change) FILTER ({kind}) AS obligated_{name}" for name, kind in _PARTS.items()
            ]
            order = "abs(sum(listed.obligated_net_change))"
        with self._engine.working("Comparing"):
            return self._engine.sql(f"""
                SELECT {", ".join(values)} FROM {self._listed} AS listed GROUP BY {key}
                ORDER BY {order} DESC NULLS LAST, {key}
            """)

    def group_rows(self, by: Grouping) -> list[dict[str, Any]]:
        """`groups`, as dictionaries."""
        with failing("Comparing"):
            return dictionaries(self.groups(by))

    def write_csv(self, file: IO[bytes], by: Grouping | None = None, limit: int | None = None) -> None:
        """For a spreadsheet: one row for each group or award, with lists as plain words."""
        with failing("Comparing"):
            rows = self.groups(by) if by else self._plain_awards()
            formats.write(rows.limit(limit) if limit else rows, "csv", file)

    def _plain_awards(self) -> duckdb.DuckDBPyRelation:
        lists = ", ".join(f"nullif(array_to_string({name}, ' '), '') AS {name}" for name in ("signals", "retracted"))
        has_amounts = self.end.feed.columns.obligated
        amounts = "" if has_amounts else "EXCLUDE (obligated_before, obligated_after, obligated_net_change)"
        return self.awards().select(f"* {amounts} REPLACE ({lists})")

    @property
    def _listed(self) -> str:
        is_notable = "change <> 'unchanged' OR list_contains(signals || retracted, 'terminated')"
        condition = "_fits" if self.filters else is_notable
        return f"(SELECT * EXCLUDE (_fits) FROM {self._signalled} WHERE {condition})"

    @cached_property
    def _signalled(self) -> str:
        """A table of each award that differs between the ends, or has a signal between them."""
        feed = self._engine.history.feed
        shown = [name for name in _DESCRIBING if has_role(feed, name)]
        own = ", ".join([*shown, "coalesce(news.signals, []) AS signals", "coalesce(news.retracted, []) AS retracted"])
        unmoved = """
            'unchanged' AS change, obligated AS obligated_before, obligated AS obligated_after,
            obligated * 0 AS obligated_net_change
        """
        if feed.is_snapshot:
            unmoved += ", left_in, returned_in"
        news = _by_award(self.span, self.filters, self._unexplained())
        select = f"""
            WITH news AS MATERIALIZED ({news}), moves AS MATERIALIZED (FROM {self._moves})
            FROM (
                SELECT moves.*, {own}, _fits FROM moves LEFT JOIN news USING (award_id)
                UNION ALL BY NAME
                SELECT award_id, {unmoved}, {own}, _fits FROM news ANTI JOIN moves USING (award_id)
            )
            WHERE change <> 'unchanged' OR len(signals || retracted) > 0
        """
        return self._engine.create_table(select)

    def _unexplained(self) -> str:
        """SQL for the memberships of the awards that differ between the ends, and yet have no change between them.

        That happens when a column is dropped from the source, and later comes back with another value.
        """
        span = self.span
        awards = f"""
            SELECT award_id FROM {self._comparison.moves} ANTI JOIN {span.changes} USING (award_id)
            ANTI JOIN {span.retracted} USING (award_id) WHERE change IS NOT NULL
        """
        if not self._engine.value(f"SELECT EXISTS ({awards})"):
            return f"(FROM {span.changes} LIMIT 0)"
        releases = span.after.releases if span.is_revised else self._comparison.new.releases
        steps = Steps(span.after, releases, awards)
        return f"(SELECT *, []::VARCHAR[] AS signals FROM {described(steps)})"

    def _signal_counts(self, column: str, awards: str) -> dict[str, int]:
        select = f"SELECT signal, count(*) FROM (SELECT unnest({column}) AS signal FROM {awards}) GROUP BY signal"
        counts = dict(self._engine.sql(select).fetchall())
        return {signal: counts[signal] for signal in SIGNALS if signal in counts}


def impact(ledger: Ledger, outcomes: Sequence[Outcome], limit: int | None = 20) -> Impact | None:
    """What a revising command's commits did. None if it made none."""
    commits = [outcome.checkpoint for outcome in outcomes if outcome.status == "committed"]
    if not commits:
        return None
    with closing(open_engine(ledger.core, At(checkpoint=commits[-1]))) as after:
        return impact_across(Span(after.ledger.history(At(checkpoint=commits[0] - 1)), after), limit)


def _by_award(span: Span, filters: Filters, unexplained: str) -> str:
    """A span's changes as one row for each award, which `_fits` the filters if any one of its changes does."""

    def last(name: str, earlier: str) -> str:
        """A column in the award's last change. If all its changes were taken back, `earlier` in the first."""
        at_end = f"arg_max_null({name}, edition) FILTER (is_current)"
        return f"CASE WHEN bool_or(is_current) THEN {at_end} ELSE arg_min_null({earlier}, edition) END AS {name}"

    def signals(condition: str) -> str:
        return in_order(f"flatten(list(signals) FILTER ({condition}))")

    def last_edition_with(signal: str) -> str:
        return f"max(edition) FILTER (is_current AND list_contains(changed.signals, '{signal}'))"

    values = [last(name, name) for name in ("piid", "url")]
    values += [last(name, f"coalesce({name}_before, {name})") for name in ("supplier_id", "supplier_name", "agency")]
    rows = f"""(
        SELECT *, true AS is_current FROM {span.changes}
        UNION ALL BY NAME
        SELECT *, false AS is_current FROM {span.retracted}
        UNION ALL BY NAME
        SELECT *, true AS is_current FROM {unexplained}
    )"""
    # Most awards of a long span were only added, and their one row needs no gathering.
    eventful = span.engine.create_table(
        f"SELECT DISTINCT award_id FROM {rows} WHERE NOT is_current OR signals <> ['added']"
    )
    judged = f"SELECT *, {filters.condition()} AS _fits FROM {rows}"
    return f"""
        SELECT award_id, {", ".join(_DESCRIBING)}, obligated, signals, _fits
        FROM ({judged} ANTI JOIN {eventful} USING (award_id))
        UNION ALL BY NAME
        SELECT award_id, {", ".join(values)}, arg_max_null(obligated, (is_current, edition)) AS obligated,
               {signals("is_current")} AS signals, {signals("NOT is_current")} AS retracted,
               {last_edition_with("left")} AS left_in, {last_edition_with("returned")} AS returned_in,
               bool_or(_fits) AS _fits
        FROM ({judged} SEMI JOIN {eventful} USING (award_id)) AS changed
        GROUP BY award_id
    """

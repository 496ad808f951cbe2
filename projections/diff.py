"""What happened to awards in a span, and to whose."""

import difflib
import re
from collections.abc import Sequence
from contextlib import closing
from decimal import Decimal
from functools import cached_property
from typing import IO, Any, Self

import duckdb
from msgspec import Struct
from msgspec.structs import asdict

from ledger.api import Ledger
from ledger.arguments import checked
from ledger.errors import WrongUsage, listed
from ledger.log.point import AsOf, At
from ledger.model.columns import casefold
from ledger.observer import Outcome
from projections.engine.database import dictionaries, failing
from projections.filters import Filters, has_role, has_suppliers, require_role
from projections.projectors.changes import described
from projections.projectors.signals import SIGNALS
from projections.results import formats
from projections.results.display import Tabular, money
from projections.scanning import sql
from projections.scanning.steps import Steps
from projections.selecting.point import open_engine
from projections.spans.by_award import DESCRIBING, settled_fields, settled_moves, signals_by_award
from projections.spans.impact import Impact, impact_across
from projections.spans.net_diff import CHANGE_COUNTS, Difference, NetDiff
from projections.spans.span import Span
from projections.summary import Point

_NO_FILTERS = Filters()

# The terms of a net change. A balance that is listed or known again comes in at what it was, then rises or falls.
_UNMOVED = "(obligated_net_change - coalesce(obligated_moved, 0))"
_NET_CHANGE_TERMS = f"""
    sum({_UNMOVED}) FILTER ({_UNMOVED} <> 0 AND obligated_after IS NOT NULL) AS obligated_added,
    sum(obligated_moved) FILTER (obligated_moved > 0) AS obligated_rises,
    sum(obligated_moved) FILTER (obligated_moved < 0) AS obligated_falls,
    sum({_UNMOVED}) FILTER ({_UNMOVED} <> 0 AND obligated_after IS NULL) AS obligated_dropped,
    sum(obligated_net_change) AS obligated_net_change
"""
_GROUP_FIGURES = re.compile("awards|added|dropped|altered|obligated_.*", re.IGNORECASE)


class Matching(Struct, frozen=True, kw_only=True):
    """The figures of only the awards that a diff lists, had it no limit."""

    filters: str | None  # in words
    unknown_entries: list[str]  # of the watch file: those that fit no award of the ledger
    awards: int
    added: int
    dropped: int
    altered: int
    unchanged: int  # the same at both ends, whatever happened between
    obligated_added: Decimal | None  # this and the next three add up to the net change
    obligated_rises: Decimal | None
    obligated_falls: Decimal | None
    obligated_dropped: Decimal | None
    obligated_net_change: Decimal | None
    signals: dict[str, int]
    retracted: dict[str, int]

    def net_change_in_words(self) -> str:
        """With its parts if it has several, since the balance that comes back with a cut would hide that cut."""
        parts = {name: getattr(self, f"obligated_{name}") for name in ("added", "rises", "falls", "dropped")}
        shown = [f"{name} {money(amount, signed=True)}" for name, amount in parts.items() if amount]
        net = money(self.obligated_net_change, signed=True)
        return f"{net} ({', '.join(shown)})" if len(shown) > 1 else net


class SignalledDifference(Difference, frozen=True, kw_only=True):
    signals: dict[str, int]  # how many awards had each one in the span
    matching: Matching


class Diff(NetDiff, Tabular):
    """The net diff, with each award's supplier, agency and signals.

    It lists the awards that differ between the ends, or were terminated. Filters look at every change in the span
    instead, so they also find an award that changed and changed back. With `lasted`, what it lists comes from the
    settled changes alone, while the figures of all awards are still those of the two ends.
    """

    main_columns = "award_id", "supplier_name", "change", "signals", "obligated_before", "obligated_after"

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
            counts += f". Net change in {self.end.feed.amount_words}: {found.net_change_in_words()}"
        return f"From {before}\nto {after}\n{counts}"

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
                       {_NET_CHANGE_TERMS}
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
    def groups(self, by: str) -> duckdb.DuckDBPyRelation:
        """The listed awards, added up under the agency, supplier, parent or source column's text that each had last."""
        feed = self.end.feed
        with self._engine.working("Comparing"):
            awards, values = self._listed, []
            if by == "agency" and has_role(feed, "agency"):
                key = "agency"
            elif by == "supplier" and has_suppliers(feed):
                key = "supplier_id" if has_role(feed, "supplier_id") else "supplier_name"
                if key == "supplier_id" and has_role(feed, "supplier_name"):
                    values.append("arg_max(supplier_name, (coalesce(edition_after, ''), award_id)) AS supplier_name")
            else:
                name, column = self._grouping_column(by)
                key, awards = f"_text AS {sql.name(name)}", self._with_last_text(column)
            values += ["count(*) AS awards", CHANGE_COUNTS]
            order = "awards"
            if has_role(feed, "obligated"):
                values.append(_NET_CHANGE_TERMS)
                order = "abs(sum(listed.obligated_net_change))"
            return self._engine.sql(f"""
                SELECT {key}, {", ".join(values)} FROM {awards} AS listed GROUP BY 1 ORDER BY {order} DESC NULLS LAST, 1
            """)

    def group_rows(self, by: str) -> list[dict[str, Any]]:
        """`groups`, as dictionaries."""
        with failing("Comparing"):
            return dictionaries(self.groups(by))

    def write_csv(self, file: IO[bytes], by: str | None = None, limit: int | None = None) -> None:
        """For a spreadsheet: one row for each group or award, with lists as plain words."""
        with failing("Comparing"):
            rows = self.groups(by) if by is not None else self._plain_awards()
            formats.write(rows.limit(limit) if limit else rows, "csv", file)

    def _plain_awards(self) -> duckdb.DuckDBPyRelation:
        lists = ", ".join(f"nullif(array_to_string({name}, ' '), '') AS {name}" for name in ("signals", "retracted"))
        has_amounts = self.end.feed.columns.obligated
        amounts = (
            "" if has_amounts else "EXCLUDE (obligated_before, obligated_after, obligated_net_change, obligated_moved)"
        )
        return self.awards().select(f"* {amounts} REPLACE ({lists})")

    def _grouping_column(self, by: str) -> tuple[str, str]:
        """The name of the groups' first column, and the source column that fills it."""
        feed, scan = self.end.feed, self.span.after
        parent = feed.columns.supplier_parent_name or feed.columns.supplier_parent_uei
        if by == "parent" and parent:
            return by, parent
        [column] = feed.our_names([by])
        if scan.known_columns and casefold(column) not in scan.known_columns:
            roles = {"agency": "agency", "supplier": "supplier_name", "parent": "supplier_parent_name"}
            if by in roles:
                require_role(feed, self._engine.ledger.url, roles[by], f"`by={by}`")
            close = difflib.get_close_matches(by, scan.source_names.values())
            raise WrongUsage(
                f"`by=` takes agency, supplier, parent or a source column, and no release has the column {by!r}. "
                f"The columns include: {listed(close or scan.source_names.values(), 20)}."
            )
        name = scan.source_names.get(casefold(column), column)
        return f"source_{name}" if _GROUP_FIGURES.fullmatch(name) else name, column

    def _with_last_text(self, column: str) -> str:
        """The listed awards, with a source column's `_text` in each one's last row. Only those rows' segments are read.

        An award whose rows a revision took away has them only at the start.
        """
        engine, awards = self._engine, f"SELECT award_id FROM {self._listed}"
        texts = []
        for scan in (self.span.after, self.span.before):
            last = engine.create_table(
                f"SELECT award_id, _position FROM {Steps(scan, scan.releases).last_seen(awards)}"
            )
            rows = scan.texts(scan.segments(engine.releases_at("_position", last)), {"_text": column})
            texts.append(f"SELECT award_id, _text FROM {rows} SEMI JOIN {last} USING (_position)")
            awards += f" EXCEPT SELECT award_id FROM {last}"
        return f"(FROM {self._listed} LEFT JOIN ({' UNION ALL '.join(texts)}) USING (award_id))"

    @property
    def _listed_fields(self) -> str:
        return settled_fields(self.span) if self.span.lasted else self._fields

    @property
    def _listed(self) -> str:
        is_notable = "change <> 'unchanged' OR list_contains(signals || retracted, 'terminated')"
        condition = "_fits" if self.filters else is_notable
        return f"(SELECT * EXCLUDE (_fits) FROM {self._signalled} WHERE {condition})"

    @cached_property
    def _signalled(self) -> str:
        """A table of each award that differs between the ends, or has a signal between them."""
        feed = self._engine.history.feed
        shown = [name for name in DESCRIBING if has_role(feed, name)]
        own = ", ".join([*shown, "coalesce(news.signals, []) AS signals", "coalesce(news.retracted, []) AS retracted"])
        unmoved = """
            'unchanged' AS change, obligated AS obligated_before, obligated AS obligated_after,
            obligated * 0 AS obligated_net_change
        """
        if feed.is_snapshot:
            unmoved += ", left_in, returned_in"
        news = signals_by_award(self.span, self.filters, self._unexplained())
        moves = settled_moves(self.span) if self.span.lasted else self._moves
        compared = "CASE WHEN _compared <> obligated_after THEN _compared END"
        select = f"""
            WITH news AS MATERIALIZED ({news}), moves AS MATERIALIZED (FROM {moves})
            SELECT *, obligated_after - obligated_before AS obligated_moved FROM (
                SELECT moves.* REPLACE (coalesce(obligated_before, {compared}) AS obligated_before), {own}, _fits
                FROM moves LEFT JOIN news USING (award_id)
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
        if span.lasted or not self._engine.value(f"SELECT EXISTS ({awards})"):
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

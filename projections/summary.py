"""The headline figures of a history."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

import duckdb
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict

from ledger.log.history import History, uncovered_days
from ledger.model.formats import MONEY
from ledger.model.roles import DATE_ROLES
from projections.engine.database import dictionaries
from projections.engine.engine import Engine
from projections.results.display import Rows, Tabular, relation_of
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.scanning.steps import Steps

if TYPE_CHECKING:
    from projections.views import Views

Population = Literal["latest", "newest", "all_memberships"]  # the rows that a total is over

_ROW_COUNTS = {"latest": "awards", "newest": "awards_newest", "all_memberships": "memberships"}
_HEADLINE = ("editions", "awards", "suppliers", "updated", "awards_left", "unparsed_dates")
_LISTS = ("open_gaps", "uncovered_days", "truncations")


class Point(Struct, frozen=True):
    """Where a result stands, on both time axes."""

    checkpoint: int
    head: str
    history_version: int
    edition: str | None

    @classmethod
    def of(cls, history: History) -> "Point":
        return cls(history.checkpoint, history.head, history.history_version, history.edition)

    def in_words(self) -> str:
        edition = self.edition or "no edition"
        return f"checkpoint {self.checkpoint}, history version {self.history_version}, through {edition}"


class Total(Struct, frozen=True):
    """A sum, with how many rows it covers. A total of nothing is None."""

    total: Decimal | None
    rows: int
    nonblank: int
    parsed: int

    @property
    def unparsed(self) -> int:
        return self.nonblank - self.parsed


def _totals(row: Mapping[str, Any], measures: Iterable[str], over: Population = "latest") -> dict[str, Total]:
    """From a row of `running_totals`, or a summary."""
    names = {measure: f"{measure}_{over}" for measure in measures}
    return {
        measure: Total(row[name], row[_ROW_COUNTS[over]], row[f"{name}_nonblank"], row[f"{name}_parsed"])
        for measure, name in names.items()
    }


class Figures(Struct, frozen=True):
    """The counts and totals of the latest observed awards, at one edition."""

    awards: int
    suppliers: int
    totals: dict[str, Total]


class Summary(Tabular, dict[str, Any]):
    """The figures by name. As a table it is one row, so that the summaries of several points can be stacked."""

    def __init__(self, figures: Mapping[str, Any]) -> None:
        super().__init__(figures)
        self.remarks: list[str] = []  # for the caption

    def totals(self, measures: Iterable[str], over: Population = "latest") -> dict[str, Total]:
        """Each measure's total, with its coverage. Only a summary that has `awards_newest` can give "newest"."""
        return _totals(self, measures, over)

    def caption(self) -> str:
        point = Point(*(self[name] for name in Point.__struct_fields__))
        return "\n".join([f"The {self['feed']} feed at {point.in_words()}", *self.remarks, *self["caveats"]])

    def relation(self) -> duckdb.DuckDBPyRelation:
        row = self._figures()
        return relation_of([row], {name: _type_of(name) for name in row})

    def _figures(self) -> dict[str, Any]:
        """With each list, such as `open_gaps`, as its length."""
        figures = {name: value for name, value in self.items() if name != "caveats"}
        return figures | {name: len(self[name]) for name in _LISTS}

    def _displayed(self) -> duckdb.DuckDBPyRelation:
        """The headline figures and whatever casts doubt on them, as there are too many to show all."""
        rows = []
        for name, value in self._figures().items():
            if name in _HEADLINE or name.endswith(("_latest", "_newest")) or (name in (*_LISTS, "unmatched") and value):
                text = "none" if value is None else f"{value:,}"
                if unparsed := self.get(f"{name}_nonblank", 0) - self.get(f"{name}_parsed", 0):
                    text += f", without {unparsed:,} unparsed"
                rows.append({"figure": name, "value": text})
        return relation_of(rows, {"figure": pa.string(), "value": pa.string()})


def summary(views: "Views") -> Summary:
    """The last row of `running_totals`, with what the log says of it."""
    engine = views.engine
    history, feed = engine.history, engine.history.feed
    with engine.working("Adding up balances"):
        figures = last_totals(engine, engine.scan)
        if not (feed.is_snapshot or feed.is_window):
            figures |= newest_edition_totals(engine, engine.scan)
        if dates := _unparsed_dates(engine):
            figures["unparsed_dates"] = dates
    truncations = ((release.edition, history.loads[release.id].event.truncation_reason) for release in history.releases)
    return Summary(
        {
            **asdict(Point.of(history)),
            "editions": len(history.releases),
            "feed": feed.name,
            **figures,
            "open_gaps": history.gaps,
            "uncovered_days": uncovered_days(history.releases),
            "truncations": [{"edition": edition, "reason": reason} for edition, reason in truncations if reason],
            "caveats": feed.caveats,
        }
    )


def _unparsed_dates(engine: Engine) -> int:
    """Among the latest observed awards. Releases whose load counted none are skipped, unless the feed has changed."""
    history, feed = engine.history, engine.history.feed
    steps = Steps(engine.scan, engine.scan.releases).current
    are_counts_stale = history.corrected_settings & {"columns.end_date", "columns.modified", "values.date_format"}
    releases = [number for number in steps.releases if are_counts_stale or history.releases[number].unparsed_dates]
    dates = [f"_{role}" for role in DATE_ROLES if role in feed.columns.filled()]
    if not (releases and dates):
        return 0
    counts = (f"count({text}) - count({sql.day(text, feed.date_rewrites)})" for text in dates)
    latest = (
        f"{steps.seen_in(releases, {})} AS seen ANTI JOIN {steps.links} AS later ON later._previous = seen._position"
    )
    return int(engine.value(f"SELECT {' + '.join(counts)} FROM {latest}"))


def latest_totals(engine: Engine, scan: Scan) -> dict[str, Total]:
    """Each measure over the latest observed awards."""
    return _totals(last_totals(engine, scan), scan.feed.measures)


def figures_by_edition(engine: Engine, scan: Scan) -> dict[str, Figures]:
    """What reading each edition gives, in edition order."""
    rows = engine.rows(f"FROM {scan.view('running_totals')} ORDER BY edition")
    return {row["edition"]: Figures(row["awards"], row["suppliers"], _totals(row, scan.feed.measures)) for row in rows}


def top_suppliers(views: "Views", top: int | None = 20) -> Rows:
    """By obligated balance. The awards with no supplier are one row among them."""
    engine = views.engine
    ranked = engine.query("FROM suppliers ORDER BY obligated DESC NULLS LAST, awards DESC, supplier_id LIMIT ?", [top])
    with engine.working("Ranking suppliers"):
        table = ranked.to_arrow_table()
    columns = {field.name: field.type for field in table.schema}
    caption = f"Suppliers by {engine.history.feed.amount_words}, at {Point.of(engine.history).in_words()}"
    return Rows(caption, table.to_pylist(), columns, ("supplier_id", "supplier_name", "awards", "obligated"))


def _type_of(figure: str) -> pa.DataType:
    if figure in ("head", "edition", "feed"):
        return pa.string()
    is_amount = figure.endswith(("_latest", "_newest", "_all_memberships", "_unmatched")) and figure != "awards_newest"
    return MONEY if is_amount else pa.int64()


def last_totals(engine: Engine, scan: Scan) -> dict[str, Any]:
    """The last row of `running_totals`. With no edition, its counts are 0 and its amounts None."""
    totals = scan.view("running_totals")
    last = engine.sql(f"SELECT * EXCLUDE (edition, edition_date) FROM {totals} ORDER BY edition DESC LIMIT 1")
    of_nothing = {name: 0 if kind == "BIGINT" else None for name, kind in zip(last.columns, last.types, strict=True)}
    rows = dictionaries(last)
    return rows[0] if rows else of_nothing


def newest_edition_totals(engine: Engine, scan: Scan) -> dict[str, Any]:
    """The totals of the last edition's own rows, which are the right ones if each release is the whole list."""
    figures = ["coalesce(sum(memberships), 0) AS awards_newest"]
    for each in scan.feed.measures:
        figures += [
            f"sum({sql.name(each)}) AS {each}_newest",
            f"coalesce(sum({each}_parsed + {each}_unparsed), 0) AS {each}_newest_nonblank",
            f"coalesce(sum({each}_parsed), 0) AS {each}_newest_parsed",
        ]
    step = scan.table("running_totals", scan.releases[-1:])
    return engine.rows(f"SELECT {', '.join(figures)} FROM {step}")[0]

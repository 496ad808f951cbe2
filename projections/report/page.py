"""Gathering the report's figures, and setting them on a page."""

import base64
import hashlib
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from ledger.errors import WrongUsage, clipped, counted, listed
from ledger.writing import notes
from projections.engine.engine import Engine
from projections.filters import Filters, has_suppliers
from projections.report import charts, wording
from projections.report.corrections import corrections_of
from projections.report.fields import fields_of
from projections.report.listing import listing_of
from projections.report.log import Log, log_of
from projections.report.period import Period, period_of
from projections.report.totals import totals_of
from projections.results.display import money
from projections.results.formats import replacing
from projections.spans.span import Span
from projections.summary import Point, summary

if TYPE_CHECKING:
    from projections.views import Views

LIMITS = {
    "plain_rows": 1000,  # of the list, for a reader without JavaScript
    "printed_rows": 100,  # as in print.css and list.js
    "editions": 400,
    "log": 50,  # corrections, quarantines, truncations, gaps and uncovered stretches, each
}
_TITLE = "What changed in the awards"
_STYLES = ("report.css", "phone.css", "print.css")
_SCRIPTS = ("filters.js", "rows.js", "csv.js", "list.js")


class Chart(NamedTuple):
    id: str
    heading: str
    plot: charts.Bars


def write_report(
    views: "Views",
    path: str | PathLike[str],
    *,
    title: str | None = None,
    start: str | None = None,
    filters: Filters | None = None,
) -> int:
    """Returns the file's size. The file appears whole or not at all.

    `start` is an edition, `checkpoint:N` or a length such as `7d`. By default it is the first edition.
    """
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise WrongUsage(f"A report's name must end in .html, and {path} does not.")
    with replacing(Path(path)) as file:
        return file.write(_page(views, title, start, filters or Filters()).encode())


def _page(views: "Views", title: str | None, start: str | None, filters: Filters) -> str:
    """The same page for the same point and options, whenever it is made."""
    engine, feed = views.engine, views.history.feed
    filters = filters.checked(engine)
    figures = summary(views)
    # A filtered page is sent to someone who is to see only those awards, so its templates get nothing of the others.
    totals = None if filters.is_narrowing else totals_of(views, figures)
    log = log_of(views, figures, is_filtered=filters.is_narrowing)
    changes = _period_context(views, start, filters, log) if engine.history.releases else {"period": None}
    style = _joined(_STYLES)
    script = '"use strict";\n' + _joined(_SCRIPTS)
    # Only our own style and script may run, and nothing may be fetched.
    policy = (
        f"default-src 'none'; style-src {_hash_source(style)}; script-src {_hash_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    template = _environment().get_template("report.html")
    return template.render(
        changes,
        title=title or _TITLE,
        only=wording.filters_in_words(filters),
        lasted=filters.lasted,
        picks_parts=filters.is_narrowing and bool(filters.signals or filters.min),
        starts_at_first=start is None and len(engine.history.releases) > 1,
        feed=feed,
        amount=feed.amount_name or f"money committed (“{feed.amount_words}”)",
        has_obligations=bool(feed.columns.obligated),
        has_suppliers=has_suppliers(feed),
        point=Point.of(engine.history),
        totals=totals,
        log=log,
        limits=LIMITS,
        style=style,
        script=script,
        policy=policy,
    )


def _period_context(views: "Views", start: str | None, filters: Filters, log: Log) -> dict[str, Any]:
    """The variables of the templates that describe the period."""

    def span_of(engine: Engine) -> Span:
        releases = engine.history.releases
        # A lone edition has nothing to be compared with, so a day before it is the start.
        first = releases[0].edition if len(releases) > 1 else "1d"
        return Span.since(engine, first if start is None else start, lasted=filters.lasted)

    engine = views.engine
    span = span_of(engine)
    with engine.working("Ranking changes"):
        period = period_of(span, filters)
        corrections = corrections_of(views, log, span, filters, span_of)
        fields = fields_of(span, period.rows, is_filtered=filters.is_narrowing)
        listing = listing_of(engine, period, fields.table)
    drawn = _charts(period)
    return {
        "period": period,
        "fields": fields,
        "listing": listing,
        "charts": drawn,
        "date_choices": _date_choices(period, drawn),
        "corrections": corrections,
    }


def _charts(period: Period) -> list[Chart]:
    """Those that have anything to show."""
    if len(period.editions) < 2:
        return []
    both = [
        Chart("money-chart", "Money moved", charts.money_bars(period.editions)),
        Chart("count-chart", "Number of changes", charts.count_bars(period.editions)),
    ]
    return [chart for chart in both if chart.plot.legend]


def _date_choices(period: Period, drawn: list[Chart]) -> dict[str, str]:
    """What the list can be narrowed to, newest first: each bar that has several editions, and each edition."""
    choices: dict[str, str] = {}
    for chart in drawn:
        if chart.plot.editions_each > 1:
            choices |= {bar.key: bar.dates for bar in reversed(chart.plot.bars)}
    return choices | {edition: wording.day(edition) for edition in reversed(period.editions)}


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        optimized=False,  # a template is rendered once, so optimizing it costs more than it saves
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "counted": counted,
        "clipped": clipped,
        "listed": listed,
        "outcome": wording.OUTCOME_WORDS.__getitem__,
        "span": notes.span,
        "money": money,
        "signed": partial(money, signed=True),
        "about": wording.about,
        "day": wording.day,
        "measure": wording.measure,
        "signal": wording.SIGNAL_WORDS.__getitem__,
        "embedded": _embedded,
    }
    return environment


def _embedded(data: object) -> str:
    """JSON for a script element, which only a `<` could end or disturb."""
    return msgspec.json.encode(data).decode().replace("<", r"\u003c")


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((files(__package__) / "templates" / name).read_text("utf-8") for name in names)


def _hash_source(text: str) -> str:
    """How a content security policy names the one inline text that it allows."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

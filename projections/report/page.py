"""Gathering the report's figures, and setting them on a page."""

import base64
import hashlib
from functools import partial
from importlib.resources import files
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ledger.errors import WrongUsage, counted
from ledger.faults import clipped
from ledger.writing.notes import span
from projections.formats import replacing
from projections.money import money
from projections.report import changes, charts
from projections.story import story
from projections.summary import Total, summary, top_suppliers
from projections.views import Views

LIMITS = {
    "suppliers": 10,
    "editions": 400,
    "log": 50,  # history versions, quarantines, gaps and uncovered stretches, each
    "fields": changes.FIELDS_EACH,
    "value": changes.VALUE_LENGTH,
}
_TITLE = "What changed in the awards"
_MEASURE_NAMES = {
    "obligated": "Obligated",
    "outlay": "Outlaid",
    "current_value": "Current value",
    "potential_value": "Potential value",
}
_EDITIONS = """
    SELECT edition, obligated_latest, awards,
           COLUMNS(['memberships', 'new', 'unchanged', 'updated'])
               - lag(COLUMNS(['memberships', 'new', 'unchanged', 'updated']), 1, 0) OVER (ORDER BY edition)
    FROM running_totals ORDER BY edition
"""


def write_report(views: Views, path: str | PathLike[str], *, title: str | None = None) -> int:
    """Returns the file's size. The file appears whole or not at all."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise WrongUsage(f"A report's name must end in .html, and {path} does not.")
    with replacing(Path(path)) as file:
        return file.write(render_report(views, title=title).encode())


def render_report(views: Views, *, title: str | None = None) -> str:
    """The same page for the same checkpoint and edition, whenever it is made."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "counted": counted,
        "clipped": clipped,
        "span": span,
        "money": money,
        "signed": partial(money, signed=True),
        "rounded_money": charts.rounded_money,
    }
    style, script = ((files(__package__) / "templates" / f"report.{kind}").read_text("utf-8") for kind in ("css", "js"))
    # Only our own style and script may run, and nothing may be fetched.
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    template = environment.get_template("report.html")
    return template.render(
        _figures(views) | _log(views), title=title or _TITLE, style=style, script=script, policy=policy, limits=LIMITS
    )


def _figures(views: Views) -> dict[str, Any]:
    figures, feed = summary(views), views.history.feed
    editions = views.rows(_EDITIONS)
    balances = {row["edition"]: row["obligated_latest"] for row in editions if row["obligated_latest"] is not None}
    has_suppliers = bool(feed.columns.supplier_id or feed.supplier_ids)
    return {
        "figures": figures,
        "has_obligations": bool(feed.columns.obligated),
        "has_suppliers": has_suppliers,
        "totals": {_MEASURE_NAMES[name]: Total.read(figures, f"{name}_latest") for name in feed.measure_columns},
        "naive": Total.read(figures, "obligated_all_memberships", "memberships"),
        "editions": editions,
        "bars": charts.label_bars(editions) if editions else None,
        "line": charts.total_line(balances) if balances else None,
        "changes": changes.changes(views),
        "suppliers": top_suppliers(views, LIMITS["suppliers"]) if has_suppliers else [],
    }


def _log(views: Views) -> dict[str, Any]:
    """All that the checkpoint knew: a revision of a later edition still made a history version."""
    steps = story(views.ledger, checkpoint=views.history.checkpoint)
    return {
        "versions": [next(run) for _, run in groupby(steps, lambda step: step.history_version)],
        "quarantines": [step for step in steps if step.action == "quarantine"],
    }


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

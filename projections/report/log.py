"""What the report tells of the log. The report is made to be sent on, so this says neither where nor by whom."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

from msgspec import Struct

from ledger.errors import clipped
from ledger.model.events import Quarantined
from projections.base import BaseViews
from projections.report.wording import day
from projections.revised import first_figures, since_first_reported
from projections.story import Step, story

_MOST_CHARACTERS = 600
_PATH_START = r"(?:s3://|file:/|~\w*/|\.\.?/|[A-Za-z]:[\\/]|\\\\|/)"
_PATH = re.compile(
    rf"""
        (?<=") {_PATH_START} [^"]+ (?=")  # between quotes, a path may have any spaces
      | (?<=') {_PATH_START} [^']+ (?=')
      | (?<![\w/.<]) (?<!:(?=//)) {_PATH_START} (?: [^\s/\\]+ (?:\ [^\s/\\:]+){{0,2}} [/\\] )* \S* [^\s.,;:)'"]
    """,
    re.VERBOSE,
)


class Note(NamedTuple):
    edition: str
    text: str


class Correction(NamedTuple):
    version: int
    checkpoint: int
    date: str
    message: str
    reason: str


class Quarantine(NamedTuple):
    is_held: bool
    edition: str
    outcome: str
    message: str


class FirstReported(NamedTuple):
    """Of an edition that has been revised since."""

    edition: str
    date: str
    checkpoint: int
    obligated: Decimal | None
    revised_on: str
    reason: str  # of the last revision


class Log(Struct, frozen=True, kw_only=True):
    first_reported: FirstReported | None
    corrections: list[Correction]
    quarantines: list[Quarantine]  # those still held, then the newest
    held: int  # editions
    gaps: list[Note]
    truncations: list[Note]


def log_of(views: BaseViews, figures: dict[str, Any]) -> Log:
    """All that the checkpoint knew: a revision of a later edition still made a history version."""
    steps = story(views.ledger, checkpoint=views.history.checkpoint)
    operators = {step.actor for step in steps} - {"unknown", ""}

    def told(text: str | None) -> str:
        return clipped(discreet(text or "", operators), _MOST_CHARACTERS)

    def correction(step: Step) -> Correction:
        date = step.time.date().isoformat()
        return Correction(step.history_version, step.checkpoint, date, told(step.message), told(step.reason))

    versions = [next(run) for _, run in groupby(steps, lambda step: step.history_version)]
    quarantines = [
        Quarantine(step.resolved_by is None, event.edition, step.notes[-1].rstrip("."), told(event.fault.message))
        for step in reversed(steps)
        if isinstance(event := step.event, Quarantined)
    ]
    return Log(
        first_reported=_first_reported(views, told),
        corrections=[*map(correction, versions[1:])],
        quarantines=sorted(quarantines, key=lambda each: not each.is_held),
        held=len({each.edition for each in quarantines if each.is_held}),
        gaps=[
            Note(gap.before, f"{'at' if gap.skipped else 'before'} {day(gap.before)}: {told(gap.reason)}")
            for gap in figures["open_gaps"]
        ],
        truncations=[Note(each["edition"], told(each["reason"])) for each in figures["truncations"]],
    )


def _first_reported(views: BaseViews, told: Callable[[str | None], str]) -> FirstReported | None:
    revised = since_first_reported(views)
    if not revised:
        return None
    first, last = first_figures(views, revised), revised.revisions[-1]
    total = first.totals.get("obligated") if first else None
    return FirstReported(
        edition=revised.edition,
        date=revised.time.date().isoformat(),
        checkpoint=revised.checkpoint,
        obligated=total.total if total else None,
        revised_on=last.time.date().isoformat(),
        reason=told(last.reason),
    )


def discreet(text: str, operators: Collection[str]) -> str:
    """Without the paths and the operators' names that someone may have typed into a reason."""
    text = _PATH.sub("[a path]", text)
    for name in sorted(operators, key=lambda name: (-len(name), name)):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "[an operator]", text, flags=re.IGNORECASE)
    return text

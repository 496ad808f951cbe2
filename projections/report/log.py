"""What the report tells of the log. The report is made to be sent on, so this says neither where nor by whom.

A reason or a refusal can name any award. So a filtered report tells only what happened to which edition.
"""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from ledger.errors import clipped
from ledger.model.events import Gap, Quarantined, Window
from projections.report.wording import day
from projections.revised import first_figures, since_first_reported
from projections.story import StoryEntry, story

if TYPE_CHECKING:
    from projections.views import Views

_MOST_CHARACTERS = 600
_REVISION_WORDS = {
    "replace": "Replaced",
    "backfill": "Backfilled",
    "withdraw": "Withdrew",
    "restore": "Restored an earlier version",
    "correct-feed": "Corrected the feed",
}
_PATH_START = r"(?:s3://|file:/|~\w*/|\.\.?/|[A-Za-z]:[\\/]|\\\\|/)"
_PATH = re.compile(
    rf"""
        (?<=") {_PATH_START} [^"]+ (?=")  # between quotes, a path may have any spaces
      | (?<=') {_PATH_START} [^']+ (?=')
      | (?<![\w/.<]) (?<!:(?=//))  # a bare path does not start inside a word, a tag or a web address
        {_PATH_START} (?: [^\s/\\]+ (?:\ [^\s/\\:]+){{0,2}} [/\\] )*  # folders, of up to three words
        \S* [^\s.,;:)'"]  # the last name, less the sentence's punctuation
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
    uncovered_days: list[Window]


def log_of(views: "Views", figures: dict[str, Any], *, is_filtered: bool) -> Log:
    """All that the checkpoint knew: a revision of a later edition still made a history version."""
    entries = story(views.ledger, checkpoint=views.history.checkpoint)
    operators = {entry.actor for entry in entries} - {"unknown", ""}

    def discreetly(text: str | None) -> str:
        return "" if is_filtered else clipped(discreet(text or "", operators), _MOST_CHARACTERS)

    def correction(entry: StoryEntry) -> Correction:
        date = entry.time.date().isoformat()
        message = discreetly(entry.message) or _briefly(entry)
        return Correction(entry.history_version, entry.checkpoint, date, message, discreetly(entry.reason))

    def gap_note(gap: Gap) -> Note:
        where, reason = f"{'at' if gap.skipped else 'before'} {day(gap.before)}", discreetly(gap.reason)
        return Note(gap.before, f"{where}: {reason}" if reason else f"{where}.")

    # The entry that began each history version.
    versions = [next(version) for _, version in groupby(entries, lambda entry: entry.history_version)]
    quarantines = [
        Quarantine(
            entry.resolved_by is None, event.edition, entry.notes[-1].rstrip("."), discreetly(event.fault.message)
        )
        for entry in reversed(entries)
        if isinstance(event := entry.event, Quarantined)
    ]
    return Log(
        first_reported=_first_reported(views, discreetly, with_total=not is_filtered),
        corrections=[correction(entry) for entry in versions[1:]],
        quarantines=sorted(quarantines, key=lambda each: not each.is_held),
        held=len({each.edition for each in quarantines if each.is_held}),
        gaps=[gap_note(gap) for gap in figures["open_gaps"]],
        truncations=[Note(each["edition"], discreetly(each["reason"])) for each in figures["truncations"]],
        uncovered_days=figures["uncovered_days"],
    )


def _briefly(entry: StoryEntry) -> str:
    words = _REVISION_WORDS.get(entry.action, "Corrected")
    return f"{words} {entry.edition}." if entry.edition else f"{words}."


def _first_reported(
    views: "Views", discreetly: Callable[[str | None], str], *, with_total: bool
) -> FirstReported | None:
    revised = since_first_reported(views)
    if not revised:
        return None
    first = first_figures(views.engine, revised) if with_total else None
    last = revised.revisions[-1]
    total = first.totals.get("obligated") if first else None
    return FirstReported(
        edition=revised.edition,
        date=revised.time.date().isoformat(),
        checkpoint=revised.checkpoint,
        obligated=total.total if total else None,
        revised_on=last.time.date().isoformat(),
        reason=discreetly(last.reason),
    )


def discreet(text: str, operators: Collection[str]) -> str:
    """Without the paths and the operators' names that someone may have typed into a reason."""
    text = _PATH.sub("[a path]", text)
    for name in sorted(operators, key=lambda name: (-len(name), name)):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "[an operator]", text, flags=re.IGNORECASE)
    return text

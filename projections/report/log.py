"""What the report tells of the log. The report is made to be sent on, so this says neither where nor by whom.

A reason or a refusal can name any award. So a filtered report tells only what happened to which edition.
"""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from ledger.errors import clipped, listed
from ledger.log.point import At
from ledger.log.revisions import Revision
from ledger.model.events import Gap, Window
from projections.report.wording import day

if TYPE_CHECKING:
    from projections.views import Views

_MOST_CHARACTERS = 600
_REVISION_WORDS = {"backfill": "added late", "replace": "replaced", "restore": "put back as before"}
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
    revision: Revision
    message: str
    reason: str


class Refusal(NamedTuple):
    edition: str
    is_held: bool
    is_replaced: bool  # whether another file stands for its edition
    message: str


class Log(Struct, frozen=True, kw_only=True):
    corrections: list[Correction]
    refusals: list[Refusal]  # those still held, then the newest
    gaps: list[Note]
    truncations: list[Note]
    uncovered_days: list[Window]


def log_of(views: "Views", figures: dict[str, Any], *, is_filtered: bool) -> Log:
    """All that the checkpoint knew: a revision of a later edition still made a history version."""
    ledger = views.engine.ledger
    state = ledger.state(At(checkpoint=views.history.checkpoint))
    operators = {ledger.entry(number).actor for number in range(state.checkpoint + 1)} - {"unknown", ""}

    def shown_text(text: str | None) -> str:
        return "" if is_filtered else clipped(redacted(text or "", operators), _MOST_CHARACTERS)

    def gap_note(gap: Gap) -> Note:
        where, reason = f"{'at' if gap.skipped else 'before'} {day(gap.before)}", shown_text(gap.reason)
        return Note(gap.before, f"{where}: {reason}" if reason else f"{where}.")

    refusals = [
        Refusal(event.edition, not each.resolved_by, event.edition in state.releases, shown_text(event.fault.message))
        for each in reversed(state.quarantines)
        for event in [each.event]
    ]
    return Log(
        corrections=[
            Correction(revision, _in_words(revision, event.editions), shown_text(revision.reason))
            for revision, event in state.revisions
        ],
        refusals=sorted(refusals, key=lambda each: not each.is_held),
        gaps=[gap_note(gap) for gap in figures["open_gaps"]],
        truncations=[Note(each["edition"], shown_text(each["reason"])) for each in figures["truncations"]],
        uncovered_days=figures["uncovered_days"],
    )


def _in_words(revision: Revision, releases: Mapping[str, object]) -> str:
    """`releases` has None for an edition that it took out."""
    verbs = {
        each: _REVISION_WORDS.get(revision.action, "replaced") if releases[each] else "withdrawn"
        for each in revision.editions
    }
    clauses = [
        f"the data for {listed(day(each) for each in verbs if verbs[each] == verb)} was {verb}"
        for verb in dict.fromkeys(verbs.values())
    ]
    if revision.settings or not clauses:
        clauses.append("the way that the source's files are read was corrected")
    return f"On {day(revision.time.date().isoformat())}, {', and '.join(clauses)}."


def redacted(text: str, operators: Collection[str]) -> str:
    """Without the paths and the operators' names that someone may have typed into a reason."""
    text = _PATH.sub("[a path]", text)
    for name in sorted(operators, key=lambda name: (-len(name), name)):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "[an operator]", text, flags=re.IGNORECASE)
    return text

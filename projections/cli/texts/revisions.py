"""What a reader is told of revisions, and an operator of the way back."""

from collections.abc import Sequence

from msgspec.structs import asdict

from ledger.errors import WHY, Call, counted, listed
from ledger.log.point import stamp
from ledger.log.revisions import Revision, Undo
from projections.cli.remedies import command_line
from projections.results.display import money
from projections.revised import Revised
from projections.summary import Figures

_REVISIONS_SHOWN = 5


def _reading_command(url: str, revised: Revised) -> str:
    return command_line(Call("summary", url, options={"edition": revised.edition, "checkpoint": revised.checkpoint}))


def first_reported_json(url: str, revised: Revised, figures: Figures | None) -> dict[str, object]:
    return {**asdict(revised), "first_reported": figures, "command": _reading_command(url, revised)}


def first_reported_text(url: str, revised: Revised, figures: Figures | None = None) -> str:
    lines = [
        f"{revised.edition} was first reported at {stamp(revised.time)}, and has since been revised:",
        *_revision_lines(revised.revisions),
    ]
    if figures:
        totals = [f"{name} {money(each.total)}" for name, each in figures.totals.items() if each.parsed]
        lines.append(f"First reported: {'; '.join([counted(figures.awards, 'award'), *totals])}.")
    return "\n".join([*lines, "To read it as first reported:", f"  {_reading_command(url, revised)}"])


def since_checkpoint_text(url: str, revised: Revised) -> str:
    lines = [f"{revised.edition} has been revised since the checkpoint that you are reading:"]
    lines += _revision_lines(revised.revisions)
    if not revised.is_readable:
        return "\n".join([*lines, "No edition up to it is left in the history."])
    return "\n".join([*lines, "To read it as it is now:", f"  {_reading_command(url, revised)}"])


def undo_command(url: str, undo: Undo) -> str:
    return command_line(Call("restore", url, options={"history_version": undo.history_version, "reason": WHY}))


def undo_text(url: str, undo: Undo) -> str:
    editions = [edition for each in undo.revisions for edition in each.editions]
    what = f"all {len(editions):,} backfills ({listed(editions, 4)})" if len(undo.revisions) > 1 else "this"
    lines = [f"To undo {what}, and keep whatever is appended meanwhile:", f"  {undo_command(url, undo)}"]
    if undo.others:
        lines += ["That also undoes these, which were made since it began:", *_revision_lines(undo.others)]
    return "\n".join(lines)


def _revision_lines(revisions: Sequence[Revision]) -> list[str]:
    lines = []
    for each in revisions[:_REVISIONS_SHOWN]:
        action = f"{each.action} of {listed(each.editions, 3)}" if each.editions else each.action
        lines.append(f"  {stamp(each.time)}, checkpoint {each.checkpoint}, {action} by {each.actor}: {each.reason}")
    if len(revisions) > _REVISIONS_SHOWN:
        lines.append(f"  ... and {len(revisions) - _REVISIONS_SHOWN:,} more; see `log`")
    return lines

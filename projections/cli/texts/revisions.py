"""Notices of revisions, and the commands that commit or undo one."""

from collections.abc import Sequence

from msgspec.structs import asdict

from ledger.errors import WHY, Call, counted, listed
from ledger.log.point import stamp
from ledger.log.revisions import Revision, Undo
from ledger.storage.urls import shown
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
    return command_line(Call("restore", url, options={"undo": undo.checkpoint, "reason": WHY}))


def commit_command(call: Call, checkpoint: int) -> str:
    """What commits a dry run of this call, unless the ledger has moved on from the checkpoint that it saw."""
    options = {**call.options, "if_checkpoint": str(checkpoint)}
    return command_line(call._replace(arguments=list(map(shown, call.arguments)), options=options))


def _revision_lines(revisions: Sequence[Revision]) -> list[str]:
    lines = []
    for each in revisions[:_REVISIONS_SHOWN]:
        action = f"{each.action} of {listed(each.editions, 3)}" if each.editions else each.action
        lines.append(f"  {stamp(each.time)}, checkpoint {each.checkpoint}, {action} by {each.actor}: {each.reason}")
    if len(revisions) > _REVISIONS_SHOWN:
        lines.append(f"  ... and {len(revisions) - _REVISIONS_SHOWN:,} more; see `log`")
    return lines

"""The command that compares two points."""

import subprocess
import sys
from contextlib import AbstractContextManager
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Literal

from msgspec.structs import asdict
from typer import Exit, Option

from ledger.errors import Unavailable, WrongUsage
from projections.cli import options
from projections.cli.running import chosen_format, destination, open_views, warn_of_revisions
from projections.cli.terminal import escaped, ignoring_broken_pipe, json_bytes, say

if TYPE_CHECKING:
    from projections.diff import Diff

FOUND = 4  # the exit code that says that something matches
_LIMIT = 20
_ALERT = "To set off an alert"


def diff(
    ledger: options.LedgerUrl,
    start: Annotated[str | None, options.FROM] = None,
    end: Annotated[str | None, Option("--to", metavar="POINT", help="The end. By default, the newest.")] = None,
    *,
    only: options.Filtering,
    by: Annotated[
        str | None, Option(metavar="WHAT", help="Add the awards up by agency, supplier, parent or a source column.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", min=0, help=f"How many to list; 0 for all. By default {_LIMIT}; all in CSV or an alert."),
    ] = None,
    format: Annotated[
        Literal["table", "csv", "json"] | None, Option(help="By default a table, or what --output ends in.")
    ] = None,
    output: options.Output = None,
    send: Annotated[
        str | None,
        Option(metavar="COMMAND", help="If any award matches, pipe the result to this.", rich_help_panel=_ALERT),
    ] = None,
    remember: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Start where this file says, or at --from until it exists. It moves unless sending fails.",
            rich_help_panel=_ALERT,
        ),
    ] = None,
    exit_code: Annotated[
        bool, Option("--exit-code", help=f"Exit with {FOUND} if any award matches.", rich_help_panel=_ALERT)
    ] = False,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Show what changed between two points, and for whom.

    The signals are added, left, returned, unmatched, raised, cut, ceiling_raised, ceiling_cut, extended, ended_earlier,
    blanked, supplier_changed, went_back, terminated and other.

    Examples:
        award-ledger diff my-ledger --from 7d --by agency
        award-ledger diff my-ledger --from 7d --signal cut --watch ours.txt --min 1000
        award-ledger diff my-ledger --from checkpoint:41 --remember told --send 'mail -s News me'
    """
    from projections import Views

    chosen = chosen_format(format, output, as_json)
    if chosen == "parquet":
        raise WrongUsage("`diff` writes a table, CSV or JSON. For Parquet, query the view `changes`.")
    if send is not None and not send.strip():
        raise WrongUsage("--send cannot be empty.")
    if remember and (end or not send):
        raise WrongUsage("--remember takes no --to, and needs --send to know that the alert was handed on.")
    if limit is None:
        limit = 0 if chosen == "csv" or exit_code or send else _LIMIT
    with open_views(ledger, at) as views:
        if remember:
            comparing: AbstractContextManager[Diff] = views.alert(remember, start, **only)
        elif start is not None:
            comparing = views.diff(start, end, **only)
        else:
            raise WrongUsage("Say where to start with --from, such as --from 7d.")
        with comparing as compared:
            with Views(views.ledger, edition=compared.end.asked_edition, checkpoint=compared.end.checkpoint) as at_end:
                warn_of_revisions(at_end)
            if output or (chosen != "table" and not send):
                with ignoring_broken_pipe(sys.stdout), destination(output, views.ledger) as file:
                    _write(compared, chosen, by, limit or None, file)
            elif not send:
                say(_text(compared, by, limit or None))
            if send:
                message = BytesIO()
                _write(compared, chosen, by, limit or None, message)  # on a quiet day too, so that a wrong --by shows
                if compared:
                    _send(send, message.getvalue())
            is_found = exit_code and bool(compared)
    if is_found:
        raise Exit(FOUND)


def _send(command: str, message: bytes) -> None:
    """The command is the user's own. What the ledger holds reaches it only on standard input."""
    code = subprocess.run(command, shell=True, input=message).returncode
    if code != 0:
        raise Unavailable(f"The command of --send failed with exit code {code}, so the alert does not count as sent.")


def _write(compared: "Diff", format: str, by: str | None, limit: int | None, file: IO[bytes]) -> None:
    if format == "csv":
        compared.write_csv(file, by, limit)
    elif format == "json":
        difference = compared.difference(limit)
        groups = {} if by is None else {"groups": compared.group_rows(by)[:limit]}
        file.write(json_bytes({"matching": difference.matching} | asdict(difference) | groups))
    else:
        file.write(escaped(_text(compared, by, limit), but="\t\n").encode() + b"\n")
    file.flush()


def _text(compared: "Diff", by: str | None, limit: int | None) -> str:
    from projections.cli.texts.difference import signalled_text

    groups = None if by is None else compared.group_rows(by)
    return signalled_text(compared.difference(limit), compared.end.feed, groups, limit)

"""The command that compares two points."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import asdict
from typer import Exit, Option

from ledger.errors import WrongUsage
from projections.cli import options
from projections.cli.running import chosen_format, destination, open_views, warn_of_revisions
from projections.cli.terminal import ignoring_broken_pipe, json_bytes, say

if TYPE_CHECKING:
    from projections.diff import Diff, Grouping

FOUND = 4  # the exit code that says that something matches
_LIMIT = 20


def diff(
    ledger: options.LedgerUrl,
    start: Annotated[str, options.FROM],
    end: Annotated[str | None, Option("--to", metavar="POINT", help="The end. By default, the newest.")] = None,
    *,
    only: options.Filtering,
    by: Annotated[Literal["agency", "supplier"] | None, Option(help="Add the awards up under each of these.")] = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", min=0, help=f"How many to list; 0 for all. By default {_LIMIT}; all in CSV or an alert."),
    ] = None,
    format: Annotated[
        Literal["table", "csv", "json"] | None, Option(help="By default a table, or what --output ends in.")
    ] = None,
    output: options.Output = None,
    exit_code: Annotated[
        bool, Option("--exit-code", help=f"Exit with {FOUND} if any award matches, to set off an alert.")
    ] = False,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Show what changed between two points, and for whom.

    The signals are added, left, returned, unmatched, raised, cut, ceiling_raised, ceiling_cut, extended, ended_earlier,
    blanked, supplier_changed, went_back, terminated and other.

    Examples:
        award-ledger diff my-ledger --from 7d --by agency
        award-ledger diff my-ledger --from checkpoint:41 --signal cut --watch ours.txt --exit-code
    """
    from projections import Views

    chosen = chosen_format(format, output, as_json)
    if chosen == "parquet":
        raise WrongUsage("`diff` writes a table, CSV or JSON. For Parquet, query the view `changes`.")
    if limit is None:
        limit = 0 if chosen == "csv" or exit_code else _LIMIT
    with open_views(ledger, at) as views, views.diff(start, end, **only) as compared:
        with Views(views.ledger, edition=compared.end.asked_edition, checkpoint=compared.end.checkpoint) as at_end:
            warn_of_revisions(at_end)
        with ignoring_broken_pipe(sys.stdout), destination(output, views.ledger) as file:
            if chosen == "csv":
                compared.write_csv(file, by, limit or None)
            elif chosen == "json":
                file.write(_json(compared, by, limit or None))
            elif output:
                file.write(f"{_text(compared, by, limit or None)}\n".encode())
            else:
                say(_text(compared, by, limit or None))
            file.flush()
        if exit_code and len(compared) > 0:
            raise Exit(FOUND)


def _json(compared: "Diff", by: "Grouping | None", limit: int | None) -> bytes:
    groups = {"groups": compared.group_rows(by)[:limit]} if by else {}
    return json_bytes(asdict(compared.difference(limit)) | groups)


def _text(compared: "Diff", by: "Grouping | None", limit: int | None) -> str:
    from projections.cli.texts.difference import signalled_text

    groups = compared.group_rows(by) if by else None
    return signalled_text(compared.difference(limit), groups, limit)

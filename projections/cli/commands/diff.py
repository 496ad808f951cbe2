"""The command that compares two points."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec.structs import asdict
from typer import Exit, Option

from ledger.errors import WrongUsage
from projections.cli import options
from projections.cli.running import chosen_format, destination, observing, open_ledger, warn_of_revisions
from projections.cli.terminal import ignoring_broken_pipe, json_bytes, say

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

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

    The signals are added, left, returned, raised, cut, ceiling_raised, ceiling_cut, extended, ended_earlier,
    blanked, supplier_changed, went_back, terminated and other.

    Examples:
        award-ledger diff my-ledger --from 7d --by agency
        award-ledger diff my-ledger --from checkpoint:41 --signal cut --watch ours.txt --exit-code
    """
    from ledger.api import Ledger
    from projections.diff import Diff
    from projections.filters import Filters
    from projections.views import Views

    chosen = chosen_format(format, output, as_json)
    if chosen == "parquet":
        raise WrongUsage("`diff` writes a table, CSV or JSON. For Parquet, query the view `changes`.")
    if limit is None:
        limit = 0 if chosen == "csv" or exit_code else _LIMIT
    filters = Filters.of(**only)
    with (
        observing() as terminal,
        Diff.between(open_ledger(ledger, terminal), start, end, filters=filters, **at) as compared,
    ):
        history = compared.span.after.history
        opened = Ledger.of(compared.span.engine.ledger)
        with Views(opened, edition=history.asked_edition, checkpoint=history.checkpoint) as views:
            warn_of_revisions(views)
        with ignoring_broken_pipe(sys.stdout):
            _write(compared, by, limit or None, chosen, output)
        if exit_code and len(compared) > 0:
            raise Exit(FOUND)


def _write(compared: "Diff", by: "Grouping | None", limit: int | None, format: str, output: str | None) -> None:
    from projections.cli.texts.difference import signalled_text
    from projections.engine.database import dictionaries, failing
    from projections.results import formats

    with destination(output, compared.span.engine.ledger) as file, failing("Comparing"):
        if format == "csv":
            formats.write(_spreadsheet(compared, by, limit), "csv", file)
        else:
            groups = dictionaries(compared.groups(by)) if by else None
            difference = compared.difference(limit)
            if format == "json":
                grouped = {} if groups is None else {"groups": groups[:limit]}
                file.write(json_bytes(asdict(difference) | grouped))
            elif output:
                file.write(f"{signalled_text(difference, groups, limit)}\n".encode())
            else:
                say(signalled_text(difference, groups, limit))
        file.flush()


def _spreadsheet(compared: "Diff", by: "Grouping | None", limit: int | None) -> "DuckDBPyRelation":
    """One row for each group or award, with lists as plain words."""
    if by:
        rows = compared.groups(by)
    else:
        lists = ", ".join(f"nullif(array_to_string({name}, ' '), '') AS {name}" for name in ("signals", "retracted"))
        has_amounts = compared.span.engine.history.feed.columns.obligated
        amounts = "" if has_amounts else "EXCLUDE (obligated_before, obligated_after, obligated_net_change)"
        rows = compared.awards().select(f"* {amounts} REPLACE ({lists})")
    return rows.limit(limit) if limit else rows

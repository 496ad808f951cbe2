"""The command that compares two points."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from typer import Exit, Option

from projections.cli import options

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from projections.diff import Diff, Grouping

FOUND = 4  # the exit code that says that something matches
_LIMIT = 20


def diff(
    ledger: options.LedgerUrl,
    start: Annotated[str, options.FROM],
    end: Annotated[str | None, Option("--to", metavar="POINT", help="By default, everything.")] = None,
    *,
    only: options.Filtering,
    by: Annotated[Literal["agency", "supplier"] | None, Option(help="Add the awards up.")] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=0, help=f"How many to list; 0 for all. By default {_LIMIT}, or all in CSV.")
    ] = None,
    format: Annotated[
        Literal["table", "csv", "json"] | None, Option(help="By default a table, or what --output ends in.")
    ] = None,
    output: Annotated[str | None, Option(metavar="FILE", help="Write to this file or s3:// URL.")] = None,
    exit_code: Annotated[bool, Option("--exit-code", help=f"Exit with {FOUND} if any award matches.")] = False,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """What was added, cut, ended or dropped between two points, and whose it was."""
    from ledger.api import Ledger
    from ledger.errors import WrongUsage
    from projections import formats
    from projections.cli.running import tell_of_revisions, watching
    from projections.diff import Diff
    from projections.filters import Filters

    if output == "":
        raise WrongUsage("--output cannot be empty.")
    chosen = format or ("json" if as_json else formats.by_suffix(output)) or "table"
    if chosen == "parquet":
        raise WrongUsage("`diff` writes a table, CSV or JSON. For Parquet, query the view `changes`.")
    most = (None if chosen == "csv" else _LIMIT) if limit is None else limit or None
    filters = Filters.of(**only)
    with (
        watching() as terminal,
        Diff.between(Ledger(ledger, observer=terminal), start, end, filters=filters, **at) as compared,
    ):
        tell_of_revisions(compared.span.views)
        _write(compared, by, most, chosen, output)
        is_found = exit_code and compared.matching().awards > 0
    if is_found:
        raise Exit(FOUND)


def _write(compared: "Diff", by: "Grouping | None", most: int | None, format: str, output: str | None) -> None:
    from projections import formats
    from projections.cli.terminal import say, say_json
    from projections.engine import sql

    with (
        formats.writing(output, compared.span.views.ledger) if output else nullcontext(sys.stdout.buffer) as file,
        sql.failing("Comparing"),
    ):
        if format == "csv":
            formats.write(_spreadsheet(compared, by, most), "csv", file)
        elif format == "json" and output:
            file.write(msgspec.json.format(msgspec.json.encode(_figures(compared, by, most))) + b"\n")
        elif format == "json":
            say_json(_figures(compared, by, most))
        elif output:
            file.write(f"{_text(compared, by, most)}\n".encode())
        else:
            say(_text(compared, by, most))
        file.flush()


def _text(compared: "Diff", by: "Grouping | None", most: int | None) -> str:
    from projections.cli.texts import signalled_text

    groups = _groups(compared, by) if by else None
    return signalled_text(compared.difference(most), groups, most)


def _figures(compared: "Diff", by: "Grouping | None", most: int | None) -> dict[str, Any]:
    from msgspec.structs import asdict

    groups = {"groups": _groups(compared, by)[:most]} if by else {}
    return asdict(compared.difference(most)) | groups


def _groups(compared: "Diff", by: "Grouping") -> list[dict[str, Any]]:
    from projections.engine import sql

    return sql.dictionaries(compared.groups(by))


def _spreadsheet(compared: "Diff", by: "Grouping | None", most: int | None) -> "DuckDBPyRelation":
    """One row for each group or award, with lists as plain words."""
    if by:
        rows = compared.groups(by)
    else:
        lists = ", ".join(f"nullif(array_to_string({name}, ' '), '') AS {name}" for name in ("signals", "retracted"))
        has_amounts = compared.span.views.history.feed.columns.obligated
        amounts = "" if has_amounts else "EXCLUDE (obligated_before, obligated_after, obligated_net_change)"
        rows = compared.awards().select(f"* {amounts} REPLACE ({lists})")
    return rows.limit(most) if most else rows

"""The command that runs a user's SQL."""

import sys
from contextlib import nullcontext
from itertools import islice
from typing import IO, TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from projections.cli import options

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_PAGE_ROWS = 1000


def query(
    ledger: options.LedgerUrl,
    text: Annotated[str, Argument(metavar="SQL", help="A DuckDB SELECT over the views.")],
    format: Annotated[
        Literal["table", "csv", "json", "parquet"] | None, Option(help="By default a table, or what --output ends in.")
    ] = None,
    output: Annotated[str | None, Option(metavar="FILE", help="Write to this file or s3:// URL.")] = None,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Run SQL over the views."""
    from ledger.errors import WrongUsage, counted
    from projections import formats
    from projections.cli.running import reading
    from projections.cli.terminal import warn
    from projections.engine import sql

    if output == "":
        raise WrongUsage("--output cannot be empty.")
    implied = "json" if as_json else formats.by_suffix(output)
    chosen = format or implied or "table"
    if chosen == "parquet" and not output:
        raise WrongUsage("--format parquet needs --output FILE.")
    with (
        reading(ledger, **at) as views,
        formats.writing(output, views.ledger) if output else nullcontext(sys.stdout.buffer) as file,
        sql.failing("The query", WrongUsage),
    ):
        relation = views.query(text)
        count = _write_table(relation, file) if chosen == "table" else formats.write(relation, chosen, file)
        file.flush()
    if output:
        warn(f"Wrote {counted(count, 'row')} to {output}.")


def _write_table(relation: "DuckDBPyRelation", file: IO[bytes]) -> int:
    """Every row, aligned a page at a time. Only a terminal, where someone sees the notice, gets just the first page."""
    from projections import formats
    from projections.cli.terminal import table_text, warn

    rows, count = formats.rows_of(relation), 0
    while (page := [*islice(rows, _PAGE_ROWS)]) or not count:
        if count and file.isatty():
            file.flush()
            warn(f"These are the first {count:,} rows only. For all, use --output or a pipe.")
            break
        header = [] if count else relation.columns
        file.write(f"{table_text(header, page, grouped=False)}\n".encode())
        if not page:
            break
        count += len(page)
    return count

"""The command that runs a user's SQL."""

from itertools import islice
from typing import IO, TYPE_CHECKING, Annotated

from typer import Argument, Option

from ledger.errors import WrongUsage, counted
from projections.cli import options
from projections.cli.running import OutputFormat, chosen_format, destination, reading
from projections.cli.terminal import warn

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_PAGE_ROWS = 1000


def query(
    ledger: options.LedgerUrl,
    text: Annotated[str, Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    format: Annotated[OutputFormat | None, Option(help="By default a table, or what --output ends in.")] = None,
    output: options.Output = None,
    *,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Run SQL over the ledger's views.

    latest_observed has each award once, and changes has each change. SHOW TABLES lists all the views.

    Examples:
        award-ledger query my-ledger "SELECT signals, count(*) FROM changes GROUP BY ALL"
        award-ledger query my-ledger "FROM latest_observed" --output awards.csv
    """
    from projections.results import formats

    chosen = chosen_format(format, output, as_json)
    if chosen == "parquet" and not output:
        raise WrongUsage("--format parquet needs --output FILE.")
    with reading(ledger, at) as views, destination(output, views.ledger) as file, views.streaming(text) as relation:
        count = _write_table(relation, file) if chosen == "table" else formats.write(relation, chosen, file)
        file.flush()
    if output:
        warn(f"Wrote {counted(count, 'row')} to {output}.")


def _write_table(relation: "DuckDBPyRelation", file: IO[bytes]) -> int:
    """Every row, aligned a page at a time. Only a terminal, where someone sees the notice, gets just the first page."""
    from projections.cli.texts.tables import table_text
    from projections.results import formats

    rows = formats.rows_of(relation)

    def write_page(header: list[str], page: list[tuple[object, ...]]) -> int:
        file.write(f"{table_text(header, page, grouped=False)}\n".encode())
        return len(page)

    count = write_page(relation.columns, list(islice(rows, _PAGE_ROWS)))
    while page := list(islice(rows, _PAGE_ROWS)):
        if file.isatty():
            file.flush()
            warn(f"These are the first {count:,} rows only. For all, use --output or a pipe.")
            break
        count += write_page([], page)
    return count

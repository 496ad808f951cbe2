"""Commands that read a history."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from projections.cli import options

_TABLE_ROWS = 1000


def summary(
    ledger: options.LedgerUrl,
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """Counts and totals, with their coverage."""
    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json
    from projections.cli.texts import summary_text
    from projections.summary import summary

    with reading(ledger, edition, checkpoint, history_version) as views:
        figures = summary(views)
    say_json(figures) if as_json else say(summary_text(figures, views.history.feed))


def suppliers(
    ledger: options.LedgerUrl,
    top: Annotated[int, Option(metavar="N", min=1, help="How many to list.")] = 20,
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """The suppliers with the largest obligated balances."""
    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json
    from projections.cli.texts import suppliers_text
    from projections.summary import top_suppliers

    with reading(ledger, edition, checkpoint, history_version) as views:
        rows = top_suppliers(views, top)
    say_json(rows) if as_json else say(suppliers_text(rows))


def query(
    ledger: options.LedgerUrl,
    text: Annotated[str, Argument(metavar="SQL", help="A DuckDB SELECT over the views.")],
    format: Annotated[
        Literal["table", "csv", "json", "parquet"] | None, Option(help="By default a table, or what --output ends in.")
    ] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write here, not to standard output.")] = None,
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """Run SQL over the views."""
    from ledger.errors import WrongUsage, counted
    from projections import formats
    from projections.cli.running import reading
    from projections.cli.terminal import table_text, warn
    from projections.engine import sql

    by_suffix = next((each for each in formats.FORMATS if output and output.suffix.lower() == f".{each}"), None)
    chosen = format or ("json" if as_json else by_suffix) or "table"
    if chosen == "parquet" and not output:
        raise WrongUsage("--format parquet needs --output FILE.")
    with (
        reading(ledger, edition, checkpoint, history_version) as views,
        formats.replacing(output) if output else nullcontext(sys.stdout.buffer) as file,
        sql.failing("The query", WrongUsage),
    ):
        relation = views.query(text)
        if chosen != "table":
            count = formats.write(relation, chosen, file)
        else:
            rows = formats.first_rows(relation, _TABLE_ROWS + 1)
            count = len(rows[:_TABLE_ROWS])
            file.write(f"{table_text(relation.columns, rows[:count], grouped=False)}\n".encode())
            if len(rows) > count:
                warn(f"A table shows the first {_TABLE_ROWS:,} rows only. For all, use --format csv, json or parquet.")
        file.flush()
    if output:
        warn(f"Wrote {counted(count, 'row')} to {output}.")


def diff(
    ledger: options.LedgerUrl,
    start: Annotated[str, Option("--from", metavar="POINT", help="An edition, or checkpoint:N.")],
    end: Annotated[str | None, Option("--to", metavar="POINT", help="By default, everything.")] = None,
    limit: Annotated[int, Option(metavar="N", min=0, help="How many awards to list; 0 for all.")] = 20,
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """Awards added, dropped and altered between two points."""
    from ledger.api import Ledger
    from projections.cli.running import watching
    from projections.cli.terminal import say, say_json
    from projections.cli.texts import difference_text
    from projections.diff import Diff

    with watching() as terminal:
        opened = Ledger(ledger, observer=terminal)
        compared = Diff.between(
            opened, start, end, edition=edition, checkpoint=checkpoint, history_version=history_version
        )
        difference = compared.difference(limit or None)
    say_json(difference) if as_json else say(difference_text(difference))


def rebuild(
    ledger: options.LedgerUrl,
    view: Annotated[list[str] | None, Option(metavar="NAME", help="Repeat for several. By default, all.")] = None,
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """Build views afresh in the cache, each on its own."""
    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json

    with reading(ledger, edition, checkpoint, history_version) as views:
        errors = views.rebuild(view or ())
    if as_json:
        say_json({name: error and str(error) for name, error in errors.items()})
    else:
        say("\n".join(f"{name}: {error or 'built'}" for name, error in errors.items()))
    for error in filter(None, errors.values()):
        raise error

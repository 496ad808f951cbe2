"""The command that writes the report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from projections.cli import options


def report(
    ledger: options.LedgerUrl,
    file: Annotated[Path, Argument(metavar="FILE.html", help="Replaced if it exists.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    start: Annotated[str | None, options.FROM] = None,
    *,
    only: options.Filtering,
    at: options.At,
    as_json: options.Json = False,
) -> None:
    """Write what changed as one HTML file that needs no network."""
    from msgspec.structs import asdict

    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json
    from projections.filters import Filters
    from projections.report.page import write_report
    from projections.summary import Point

    filters = Filters.of(**only)
    with reading(ledger, **at) as views:
        size = write_report(views, file, title=title, start=start, filters=filters)
    if as_json:
        say_json({**asdict(Point.of(views.history)), "file": str(file), "bytes": size})
    else:
        say(f"Wrote {file} ({size:,} bytes).")

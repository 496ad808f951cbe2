"""Commands that explain what changed."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from projections.cli import options


def award(
    ledger: options.LedgerUrl,
    key: Annotated[str, Argument(metavar="AWARD_ID", help="An award id, or a PIID.")],
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """One award's states, changed fields and sources."""
    from projections.cli.award_texts import matches_text, timeline_text
    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json
    from projections.timeline import find_awards, timeline

    with reading(ledger, edition, checkpoint, history_version) as views:
        matches = find_awards(views, key)
        found = timeline(views, matches[0]) if len(matches) == 1 else None
    if as_json:
        say_json(found or {"matches": matches})
    else:
        say(timeline_text(found, views.history.feed) if found else matches_text(key, matches))


def report(
    ledger: options.LedgerUrl,
    file: Annotated[Path, Argument(metavar="FILE.html", help="Replaced if it exists.")],
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    edition: options.AtEdition = None,
    checkpoint: options.AtCheckpoint = None,
    history_version: options.AtVersion = None,
    as_json: options.Json = False,
) -> None:
    """Write what changed as one HTML file that needs no network."""
    from msgspec.structs import asdict

    from projections.cli.running import reading
    from projections.cli.terminal import say, say_json
    from projections.report.page import write_report
    from projections.summary import Point

    with reading(ledger, edition, checkpoint, history_version) as views:
        size = write_report(views, file, title=title)
    if as_json:
        say_json({**asdict(Point.of(views.history)), "file": str(file), "bytes": size})
    else:
        say(f"Wrote {file} ({size:,} bytes).")

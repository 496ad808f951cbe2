"""The command's verbs."""

import io
import sys
from collections.abc import Callable, Sequence

import typer

from projections.cli import (
    deliver,
    demo,
    diff,
    draft,
    inspect,
    load,
    options,
    publish,
    query,
    read,
    report,
    revise,
    sync,
    transactions,
)
from projections.cli.ending import Commands, ending_cleanly

COMMANDS: list[Callable[..., None]] = [
    *(demo.demo, load.init, load.pin, load.append, sync.sync, sync.fresh),
    *(revise.backfill, revise.replace, revise.withdraw, revise.restore),
    *(inspect.log, inspect.verify),
    *(read.summary, read.suppliers, query.query, diff.diff, read.rebuild),
    *(read.award, report.report, transactions.transactions),
    *(publish.publish, publish.export, deliver.deliver),
]
FEED_COMMANDS: dict[str, Callable[..., None]] = {
    "show": load.show_feed,
    "draft": draft.draft_feed,
    "correct": revise.correct_feed,
}


def build() -> typer.Typer:
    app = _group("A verified, append-only history of federal contract award releases.")
    for command in COMMANDS:
        app.command()(_prepared(command))
    feed = _group("Show, draft or correct a feed.")
    for name, command in FEED_COMMANDS.items():
        feed.command(name)(_prepared(command))
    app.add_typer(feed, name="feed")
    app.callback()(_version)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    build()(arguments, prog_name="award-ledger")


def _prepared(command: Callable[..., None]) -> Callable[..., None]:
    decorate = ending_cleanly()
    return decorate(options.with_groups(command))


def _group(help: str) -> typer.Typer:
    return typer.Typer(
        cls=Commands,
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("award-ledger"))
        raise typer.Exit


def _version(_: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    pass

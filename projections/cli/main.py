"""The entry point, and the list of commands."""

import io
import sys
from collections.abc import Callable, Sequence
from inspect import getdoc

import typer

from projections.cli import options
from projections.cli.commands import (
    checking,
    diff,
    loading,
    outputs,
    query,
    reading,
    revising,
    setting_up,
    transactions,
)
from projections.cli.ending import ending_cleanly
from projections.cli.usage import Command, Group

_ABOUT = """Keep a verified history of a list of awards that is published again and again, and ask it what changed.

Start with `award-ledger demo`. `award-ledger COMMAND --help` explains a command."""


def build() -> typer.Typer:
    feed = _group("Draft, show or correct a feed: the description of a source.")
    _add(feed, setting_up.draft_feed, name="draft")
    _add(feed, setting_up.show_feed, name="show")
    _add(feed, revising.correct_feed, name="correct")

    # In the order in which a user meets them.
    jobs: dict[str, list[Callable[..., None]]] = {
        "Set up": [setting_up.demo, setting_up.init],
        "Load releases": [loading.append, loading.sync, loading.pin],
        "Ask questions": [
            reading.summary,
            reading.suppliers,
            diff.diff,
            reading.award,
            query.query,
            transactions.transactions,
        ],
        "Hand results on": [outputs.report, outputs.publish, outputs.deliver, outputs.export],
        "Correct the history": [revising.backfill, revising.replace, revising.withdraw, revising.restore],
        "Check and maintain": [checking.log, checking.fresh, checking.verify, checking.rebuild],
    }
    app = _group(_ABOUT)
    app.callback()(_own_options)
    app.add_typer(feed, name="feed", rich_help_panel="Set up")
    for job, commands in jobs.items():
        for command in commands:
            _add(app, command, job=job)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A thread that comes back from Arrow waits this long for the interpreter. Python's 5 ms leave a core idle.
    sys.setswitchinterval(0.0001)
    build()(arguments, prog_name="award-ledger")


def _add(group: typer.Typer, command: Callable[..., None], *, name: str | None = None, job: str | None = None) -> None:
    description, _, examples = str(getdoc(command)).partition("\n\nExamples:\n")
    register = group.command(name, cls=Command, help=description, epilog=examples, rich_help_panel=job)
    register(ending_cleanly()(options.with_groups(command)))


def _group(description: str) -> typer.Typer:
    return typer.Typer(
        cls=Group,
        help=description,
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


def _own_options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """Only declares the options that come before a command."""

"""The entry point, the list of commands, and the layout of their help."""

import io
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from inspect import getdoc
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from ledger.errors import without_credentials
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

# Typer does not export the types of its contexts and formatters.
Context = Any
Formatter = Any
Sections = dict[str, list[tuple[str, str]]]  # names and their descriptions, by heading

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
        "Hand results on": [outputs.report, outputs.publish, outputs.deliver, outputs.export, outputs.extract],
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


class Group(TyperGroup):
    """Typer sets help under headings only with Rich, which is slow to import, so it is done here."""

    def format_commands(self, ctx: Context, formatter: Formatter) -> None:
        width = max(map(len, self.commands))
        sections: Sections = defaultdict(list)
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            sections[heading].append((name.ljust(width), str(command.help).splitlines()[0]))
        _write(sections, formatter)

    def invoke(self, ctx: Context) -> object:
        """A usage error repeats what was typed, which may be a URL with a password."""
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            error.message = without_credentials(error.message)
            raise


class Command(TyperCommand):
    def format_options(self, ctx: Context, formatter: Formatter) -> None:
        sections: Sections = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                sections["Arguments"].append((str(parameter.metavar), str(parameter.help)))
            elif row := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(row)
        _write(sections, formatter)

    def format_epilog(self, ctx: Context, formatter: Formatter) -> None:
        """The examples, unwrapped so that they can be copied."""
        with formatter.section("Examples"):
            for example in str(self.epilog).splitlines():
                formatter.write(f"  {example.strip()}\n")


def _write(sections: Sections, formatter: Formatter) -> None:
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows)

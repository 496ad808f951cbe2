"""The command's verbs, and how it ends."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from functools import wraps

import typer

from ledger.errors import LedgerError, Unavailable
from projections.cli import deliver, demo, draft, explain, inspect, load, publish, read, revise, sync, transactions

COMMANDS: list[Callable[..., None]] = [
    *(demo.demo, load.init, load.pin, load.append, sync.sync, sync.fresh),
    *(revise.backfill, revise.replace, revise.withdraw, revise.restore),
    *(inspect.log, inspect.verify),
    *(read.summary, read.suppliers, read.query, read.diff, read.rebuild),
    *(explain.award, explain.report, transactions.transactions),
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
        app.command()(_ending_cleanly(command))
    feed = _group("Show, draft or correct a feed.")
    for name, command in FEED_COMMANDS.items():
        feed.command(name)(_ending_cleanly(command))
    app.add_typer(feed, name="feed")
    app.callback()(_version)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    build()(arguments, prog_name="award-ledger")


def _group(help: str) -> typer.Typer:
    return typer.Typer(
        help=help, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("award-ledger"))
        raise typer.Exit


def _version(_: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    pass


def _ending_cleanly(command: Callable[..., None]) -> Callable[..., None]:
    """An error becomes a message and an exit code."""

    @wraps(command)
    def run(**options: object) -> None:
        from projections.cli.terminal import warn

        try:
            return command(**options)
        except BrokenPipeError:  # the reader has gone, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(Unavailable.exit_code) from None
        except LedgerError as error:
            failure = error
        except KeyboardInterrupt:
            failure = Unavailable("Interrupted.")
        except Exception as error:
            if os.environ.get("AWARD_LEDGER_DEBUG"):
                raise
            failure = Unavailable(f"{type(error).__name__}: {error}\nAWARD_LEDGER_DEBUG=1 shows where this arose.")
        warn(f"error: {failure}" + ("\nRunning the command again is safe." if isinstance(failure, Unavailable) else ""))
        raise typer.Exit(failure.exit_code)

    return run

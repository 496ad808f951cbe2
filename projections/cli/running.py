"""What surrounds a command: the ledger that it opens, its progress bars, and its output.

This loads for `--help`, so it imports the library late.
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, TYPE_CHECKING, Literal

from ledger.errors import WrongUsage
from projections.cli import options
from projections.cli.ending import as_failure
from projections.cli.remedies import error_text
from projections.cli.terminal import say_json, warn

if TYPE_CHECKING:
    from ledger import Ledger
    from projections import Views
    from projections.cli.observer import Terminal
OutputFormat = Literal["table", "csv", "json", "parquet"]


@contextmanager
def observing(as_json: bool = False) -> Iterator["Terminal"]:
    from projections.cli.observer import Terminal

    terminal = Terminal(as_json)
    try:
        yield terminal
    finally:
        terminal.flush()


@contextmanager
def writing(as_json: bool) -> Iterator["Terminal"]:
    """With --json, one object tells what was committed, also when a later step was refused."""
    with observing(as_json) as terminal:
        error = None
        try:
            yield terminal
        except BaseException as raised:
            failure = as_failure(raised)
            error = {
                "message": error_text(failure),
                "exit": failure.exit_code,
                "cause": getattr(failure, "cause", None),
            }
            raise
        finally:
            if as_json:
                say_json({"outcomes": terminal.outcomes, **terminal.json, "error": error})


def open_ledger(url: str, terminal: "Terminal") -> "Ledger":
    from ledger import Ledger

    return Ledger(url, observer=terminal)


@contextmanager
def open_views(url: str, at: options.At) -> Iterator["Views"]:
    from projections import Views

    with observing() as terminal, Views(open_ledger(url, terminal), **at) as views:
        yield views


@contextmanager
def reading(url: str, at: options.At, *, first_report: bool = True) -> Iterator["Views"]:
    """The views at a point, after `warn_of_revisions`."""
    with open_views(url, at) as views:
        warn_of_revisions(views, first_report=first_report)
        yield views


def warn_of_revisions(views: "Views", *, first_report: bool = True) -> None:
    """Say if the point has been revised since, and with `first_report`, if its edition once read otherwise.

    This goes to standard error, so that the result for a checkpoint stays the same whatever is committed later.
    """
    from projections.cli.texts.revisions import first_reported_text, since_checkpoint_text

    if first_report and views.history.asked_edition and (revised := views.since_first_reported()):
        warn(first_reported_text(views.ledger.url, revised))
    if revised := views.since_checkpoint():
        warn(since_checkpoint_text(views.ledger.url, revised))


def chosen_format(format: OutputFormat | None, output: str | None, as_json: bool) -> OutputFormat:
    """What --format, --json and the suffix of --output ask for, in that order."""
    from projections.results import formats

    if output == "":
        raise WrongUsage("--output cannot be empty.")
    if format:
        return format
    if as_json:
        return "json"
    return formats.by_suffix(output) or "table"


def destination(output: str | None, ledger: "Ledger") -> AbstractContextManager[IO[bytes]]:
    """The file that --output names, or else standard output."""
    from projections.results import formats

    return formats.output_file(output, ledger) if output else nullcontext(sys.stdout.buffer)

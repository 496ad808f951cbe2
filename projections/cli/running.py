"""What surrounds every command: the ledger that it opens, its progress bars, and its outcomes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING, Any, Unpack

from msgspec.structs import replace

from ledger.api import Ledger
from ledger.model.editions import cutoff
from ledger.observer import Observer, Outcome
from projections.cli import options
from projections.cli.ending import as_failure
from projections.cli.remedies import error_text, worded
from projections.cli.terminal import say, say_json, warn

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from projections.base import BaseViews
    from projections.views import Views


class Terminal(Observer):
    """Bars are drawn only on a terminal, and are gone when their work is done."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.outcomes: list[Outcome] = []
        self.result: dict[str, Any] = {}  # what a writing command adds to its JSON
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}
        self._lock = Lock()

    def progress(self, task: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        with self._lock:
            if done < total:
                bars = self._bars = self._bars or _bars()
                if task not in self._tasks:
                    self._tasks[task] = bars.add_task(task, total=None)  # one step of unknown length just pulses
                bars.update(self._tasks[task], completed=done, total=total if total > 1 else None)
                bars.start()
            elif self._bars and task in self._tasks:
                self._bars.remove_task(self._tasks.pop(task))
                if not self._tasks:
                    self.clear()

    def outcome(self, outcome: Outcome) -> None:
        outcome = replace(outcome, message=worded(outcome.message), notes=tuple(map(worded, outcome.notes)))
        self.outcomes.append(outcome)
        if not self.as_json:
            with self._lock:
                self.clear()
                say("\n  ".join([outcome.message, *outcome.notes]))

    def warning(self, message: str) -> None:
        with self._lock:
            self.clear()
            warn(worded(message))

    def clear(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._tasks = None, {}


@contextmanager
def watching(as_json: bool = False) -> Iterator[Terminal]:
    terminal = Terminal(as_json)
    try:
        yield terminal
    finally:
        terminal.clear()


@contextmanager
def writing(as_json: bool) -> Iterator[Terminal]:
    """With --json, one object tells what was committed, also when a later step was refused."""
    with watching(as_json) as terminal:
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
                say_json({"outcomes": terminal.outcomes, **terminal.result, "error": error})


@contextmanager
def reading(url: str, *, tells_first_report: bool = False, **at: Unpack[options.At]) -> Iterator["Views"]:
    """With `tells_first_report`, the command's own result says whether the edition was once reported otherwise."""
    from projections.views import Views

    with watching() as terminal:
        ledger = Ledger(url, observer=terminal)
        with Views(ledger, **at) as views:
            tell_of_revisions(views, first_report=not tells_first_report)
            yield views


def tell_of_revisions(views: "BaseViews", *, first_report: bool = True) -> None:
    """On standard error, so that the result for a checkpoint stays the same whatever is committed later."""
    from projections.cli.revised_texts import first_reported_text, since_checkpoint_text
    from projections.revised import since_checkpoint, since_first_reported

    url = views.ledger.url
    if first_report and views.edition and (revised := since_first_reported(views)):
        warn(first_reported_text(url, revised))
    if revised := since_checkpoint(views):
        is_readable = any(release.edition <= cutoff(revised.edition) for release in views.head.releases)
        warn(since_checkpoint_text(url, revised, is_readable=is_readable))


def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    )

"""Showing the library's progress, outcomes and warnings on the terminal.

It is apart from terminal.py because `Observer` brings in Arrow, which `--help` should not wait for.
"""

import sys
from threading import Lock
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ledger.observer import REPLAYED, Observer, Outcome
from projections.cli.remedies import worded
from projections.cli.terminal import say, warn

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class Terminal(Observer):
    """Bars are drawn only on a terminal, and are gone when their work is done."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.outcomes: list[Outcome] = []
        self.json: dict[str, Any] = {}  # what a writing command prints beside its outcomes
        self._replays: list[Outcome] = []  # not said yet
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}
        self._lock = Lock()

    def progress(self, task: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        with self._lock:
            if done < total:
                self._draw_bar(task, done, total)
            else:
                self._remove_bar(task)

    def outcome(self, outcome: Outcome) -> None:
        outcome = replace(outcome, message=worded(outcome.message), notes=tuple(map(worded, outcome.notes)))
        self.outcomes.append(outcome)
        if outcome.status == "unchanged" and REPLAYED in outcome.message:
            self._replays.append(outcome)
        else:
            self.say("\n  ".join([outcome.message, *outcome.notes]))

    def warning(self, message: str) -> None:
        with self._lock:
            self._clear()
            warn(worded(message))

    def say(self, text: str) -> None:
        """Says nothing with --json, whose one object is all of the output."""
        self.flush()
        if not self.as_json:
            say(text)

    def flush(self) -> None:
        """Take the bars away, and tell of the replays: a folder that is given daily has hundreds, so in one line."""
        with self._lock:
            self._clear()
            replays, self._replays = self._replays, []
        if self.as_json or not replays:
            return
        if len(replays) == 1:
            say(replays[0].message)
        else:
            editions = f"{replays[0].edition} to {replays[-1].edition}"
            say(f"{len(replays):,} releases, from {editions}, are {REPLAYED}. Nothing changed.")

    def _clear(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._tasks = None, {}

    def _draw_bar(self, task: str, done: int, total: int) -> None:
        if self._bars is None:
            self._bars = _new_bars()
        if task not in self._tasks:
            self._tasks[task] = self._bars.add_task(task, total=None)
        # The bar of a task of one step has no total, and so it pulses.
        self._bars.update(self._tasks[task], completed=done, total=total if total > 1 else None)
        self._bars.start()

    def _remove_bar(self, task: str) -> None:
        if self._bars and task in self._tasks:
            self._bars.remove_task(self._tasks.pop(task))
            if not self._tasks:
                self._clear()


def _new_bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    )

"""How long work reports back. The library itself prints nothing."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypeVar

from msgspec import Struct

from ledger.model.events import LabelCounts

REPLAYED = "already in the history"  # in the outcome of a release that is given again


class Outcome(Struct, frozen=True, kw_only=True):
    """What one step of a command did."""

    status: Literal["committed", "unchanged"]
    message: str
    checkpoint: int
    history_version: int
    edition: str | None = None
    labels: LabelCounts | None = None
    notes: tuple[str, ...] = ()


class Observer:
    """Override what you want to hear of."""

    def progress(self, task: str, done: int, total: int) -> None:
        """`task` is finished when `done` reaches `total`."""

    def outcome(self, outcome: Outcome) -> None:
        """Called after each step, so that steps before a refusal are heard of too."""

    def warning(self, message: str) -> None:
        """Something was passed over."""


Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, observer: Observer, task: str
) -> list[Result]:
    """The results in order. After an error or Ctrl-C, no further item is started."""
    results = []
    pool = ThreadPoolExecutor(threads)
    try:
        for result in pool.map(work, items):
            results.append(result)
            observer.progress(task, len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results

"""Working through a list on threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ledger.observer import Observer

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

"""Staging releases ahead on threads, so that only a few are held at once however many there are."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ledger.intake.candidate import Candidate
from ledger.intake.finding.delivery import Delivery
from ledger.observer import Observer

_STAGERS = 2  # each holds a chunk several times over, so memory, not cores, sets this
_AHEAD = 2 * _STAGERS  # releases staged or on their way, so that no stager waits for a commit

Result = TypeVar("Result")


def staging_ahead(
    deliveries: Iterable[Delivery], prepare: Callable[[Candidate], Result], observer: Observer
) -> Generator[tuple[Candidate, Future[Result]], None, None]:
    """Each candidate in turn, with the work of preparing it. Its files are deleted when the next is asked for."""
    queue: deque[tuple[Candidate, Future[Result]]] = deque()
    pool = ThreadPoolExecutor(_STAGERS)
    waiting = iter(deliveries)
    try:
        while True:
            while len(queue) < _AHEAD and (delivery := next(waiting, None)):
                candidate = Candidate(delivery, observer)
                queue.append((candidate, pool.submit(prepare, candidate)))
            if not queue:
                return
            yield queue[0]
            queue.popleft()[0].close()
    finally:
        for candidate, _ in queue:
            candidate.abandon()
        pool.shutdown(cancel_futures=True)
        for candidate, _ in queue:
            candidate.close()

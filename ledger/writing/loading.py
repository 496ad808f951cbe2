"""Loading releases: staged ahead on threads, then decided and committed one by one, in edition order."""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache, partial
from itertools import takewhile

import numpy as np

from ledger.context import Context
from ledger.errors import LedgerError, Quarantined
from ledger.faults import Unfit
from ledger.index.awards import AwardIndex, run_from_segments
from ledger.index.fingerprints import Fingerprints
from ledger.intake.candidate import Candidate, Rows, Staged
from ledger.intake.finding.delivery import Delivery, Undeliverable
from ledger.log.state import Revision
from ledger.model.events import Accepted, Fault, Gap, LabelCounts, Rejected, Release
from ledger.observer import Outcome
from ledger.rules import acceptance, labels
from ledger.rules.request import Request
from ledger.writing.notes import headline, notes
from ledger.writing.remedies import remedy

_STAGERS = 2  # each holds a chunk several times over, so memory, not cores, sets this


class Loader:
    def __init__(self, context: Context, index: AwardIndex, request: Request) -> None:
        self._context = context
        self._log = context.log
        self._index = index
        self._request = request
        self._fingerprints = lru_cache(maxsize=8)(self._read_fingerprints)

    def load(self, found: Sequence[Delivery | Undeliverable]) -> list[Outcome]:
        """Stops at the first refusal. What was committed before it stays."""
        in_order = sorted(found, key=lambda each: each.edition)
        blocked = next((each for each in in_order if isinstance(each, Undeliverable)), None)
        deliveries = [
            each for each in takewhile(lambda each: each is not blocked, in_order) if isinstance(each, Delivery)
        ]
        outcomes: list[Outcome] = []
        with closing(self._staging_ahead(deliveries)) as candidates:
            for number, candidate in enumerate(candidates, start=1):
                request = replace(self._request, closes_gap=self._request.closes_gap and number == len(in_order))
                # No outcome means that another writer committed first, so this one decides again.
                while not (outcome := self._attempt(candidate, request)):
                    pass
                outcomes.append(outcome)
                self._context.observer.progress("Loading releases", number, len(deliveries))
        if blocked:
            raise blocked.error
        return outcomes

    def _staging_ahead(self, deliveries: Sequence[Delivery]) -> Generator[Candidate, None, None]:
        queue: deque[tuple[Candidate, Future[None]]] = deque()
        waiting = deque(deliveries)
        pool = ThreadPoolExecutor(_STAGERS)
        try:
            while waiting or queue:
                while waiting and len(queue) <= _STAGERS:
                    candidate = Candidate(waiting.popleft(), self._context.observer)
                    queue.append((candidate, pool.submit(self._prepare, candidate)))
                candidate, prepared = queue[0]
                self._warm_index(candidate.delivery.edition)
                prepared.result()
                yield candidate
                queue.popleft()[0].close()
        finally:
            for candidate, _ in queue:
                candidate.abandon()
            pool.shutdown(cancel_futures=True)
            for candidate, _ in queue:
                candidate.close()

    def _prepare(self, candidate: Candidate) -> None:
        state = self._log.state
        # Only a guess at what is needed, since the state moves on meanwhile.
        if candidate.release_id(state.feed) not in state.loads:
            candidate.staged(state.feed, state.recipe)

    def _warm_index(self, edition: str) -> None:
        """Read the index while the release is being staged."""
        state = self._log.state
        if edition not in state.releases and edition not in state.set_aside:
            with suppress(LedgerError):
                self._index.cover(state.in_order(before=edition))

    def _attempt(self, candidate: Candidate, request: Request) -> Outcome | None:
        state, edition = self._log.state, candidate.delivery.edition
        identity = candidate.release_id(state.feed)
        if message := acceptance.replay(state, request, edition, identity):
            return self._replay(message, request, edition, identity)
        acceptance.require_place(state, request, edition)
        staged = candidate.staged(state.feed, state.recipe)
        verdict = self._judge(staged, request)
        if isinstance(verdict, Fault):
            rejected = Rejected(edition=edition, release_id=identity, fault=verdict, files=staged.files)
            if not self._quarantine(rejected, staged):
                return None
            advice = remedy(verdict.cause, self._context.store.url, state, request, candidate.delivery)
            message = f"{edition} is quarantined. {verdict.message}\n{advice}"
            raise Quarantined(message, edition=edition, cause=verdict.cause)
        if not self._context.commit(verdict, staged.paths):
            return None
        assert isinstance(staged.result, Rows)
        self._index.remember(state.releases[edition], staged.result.observed.fingerprints)
        self._spend_gap()
        return self._context.report("committed", headline(verdict), edition, verdict.labels, notes(state, verdict))

    def _replay(self, message: str, request: Request, edition: str, identity: str) -> Outcome | None:
        state, remarks = self._log.state, []
        if (load := state.loads.get(identity)) and load.event.gap and load.event.gap.reason == request.accept_gap:
            self._spend_gap()  # so that a rerun, or a job that keeps the option, records no second gap
            remarks.append(
                "It has the gap of this --accept-gap, so no other is recorded. A new gap needs a new reason."
            )
        closure = acceptance.close_gap_late(state, request, edition)
        if closure is None:
            return self._context.report("unchanged", f"{message} Nothing changed.", edition, notes=remarks)
        if not self._context.commit(closure):
            return None
        return self._context.report("committed", f"{message} Closed the gap before {closure.before}.", edition)

    def _judge(self, staged: Staged, request: Request) -> Accepted | Fault:
        if isinstance(staged.result, Fault):
            return staged.result
        release, observed, recipe = staged.result
        try:
            return acceptance.accept(
                self._log.state, request, release, recipe, partial(self._classify, release, observed)
            )
        except Unfit as unfit:
            return unfit.fault

    def _classify(self, release: Release, observed: labels.Observed, gaps: Iterable[Gap]) -> LabelCounts:
        state = self._log.state
        last = self._index.last_seen(state.in_order(before=release.edition), observed.fingerprints.keys)
        return labels.classify(state, release.edition, observed, last, gaps, self._touched)

    def _quarantine(self, event: Rejected, staged: Staged) -> bool:
        """False if another writer committed first. The same failure again adds no entry."""
        recorded = (
            (each.event.release_id, each.event.fault.cause) == (event.release_id, event.fault.cause)
            for each in self._log.state.quarantines
        )
        return any(recorded) or self._context.commit(event, staged.paths)

    def _spend_gap(self) -> None:
        """`--accept-gap` goes with the first release only."""
        self._request = replace(self._request, accept_gap=None)

    def _touched(self, revision: Revision, keys: np.ndarray) -> np.ndarray:
        sides = []
        for release in (revision.before, revision.after):
            present, states = np.zeros(len(keys), bool), np.zeros(len(keys), np.uint64)
            if release:
                fingerprints = self._fingerprints(release.id)
                present, at = fingerprints.find(keys)
                states[present] = fingerprints.states[at]
            sides.append((present, states))
        (was_there, before), (is_there, after) = sides
        return np.asarray((was_there != is_there) | (before != after))

    def _read_fingerprints(self, release_id: str) -> Fingerprints:
        return run_from_segments(self._log.state.loads[release_id].event.release, self._context.objects).fingerprints

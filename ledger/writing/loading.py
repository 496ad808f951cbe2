"""Loading releases: staged ahead on threads, then decided and committed one by one, in edition order."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace
from itertools import takewhile
from typing import Literal, NamedTuple

from ledger.core import LedgerCore
from ledger.errors import Damaged, LedgerError, Quarantined, Refused, gathered
from ledger.index.awards import AwardIndex
from ledger.index.observations import Observations
from ledger.index.readings import Reading
from ledger.intake.candidate import Candidate, Staged
from ledger.intake.finding.delivery import Delivery
from ledger.log.state import State
from ledger.model import events
from ledger.model.editions import now
from ledger.model.events import Accepted, Fault, Faulty, LabelCounts
from ledger.observer import Outcome
from ledger.rules import acceptance
from ledger.rules.request import Request
from ledger.writing.lookups import StagedLookups
from ledger.writing.notes import headline, notes
from ledger.writing.remedies import WAIVABLE, Advisor, new_reason
from ledger.writing.staging import staging_ahead
from ledger.writing.writer import writing


def load(core: LedgerCore, deliveries: Sequence[Delivery], request: Request) -> list[Outcome]:
    """Append releases that have already been found."""
    with writing(core) as index, closing(Loader(core, index, request).load(deliveries)) as results:
        return [core.report(*result) for result in results]


def rehearse(core: LedgerCore, deliveries: Sequence[Delivery], request: Request) -> list[Outcome]:
    """Load on a store whose writes do not last, and raise the refusals of all the releases together."""
    with writing(core) as index, closing(_Rehearser(core, index, request).load(deliveries)) as results:
        return [core.report(*result) for result in results]


class Result(NamedTuple):
    """What became of a release. `LedgerCore.report` adds the checkpoint, which makes it an `Outcome`."""

    status: Literal["committed", "unchanged"]
    message: str
    edition: str
    labels: LabelCounts | None = None
    notes: tuple[str, ...] = ()


class Overtaken(Exception):
    """Another writer committed first, so this one must decide again."""


class Loader:
    def __init__(self, core: LedgerCore, index: AwardIndex, request: Request) -> None:
        self._core = core
        self._log = core.log
        self._index = index
        self._request = request
        self._is_batch = False  # whether several releases were given
        self._last_edition = ""  # of the releases that were given
        self._bad_files: list[Quarantined] = []  # the refusals after which the load went on

    @property
    def _state(self) -> State:
        """What a release is judged against."""
        return self._log.state

    def load(self, found: Sequence[Delivery]) -> Generator[Result, None, None]:
        """Stops at the first refusal, unless that is of a file which the feed can miss. What was committed stays."""
        self._is_batch = len(found) > 1 or bool(self._request.git and not self._request.edition)
        try:
            yield from self._load_all(found)
        except Refused as refusal:
            if not self._bad_files or isinstance(refusal, Damaged):
                raise
            raise gathered([*self._bad_files, refusal]) from None
        if self._bad_files:
            raise gathered(self._bad_files)

    def _load_all(self, found: Sequence[Delivery]) -> Iterator[Result]:
        self._warn_of_spent_reasons()
        self._last_edition = max((each.edition for each in found), default="")
        in_order = sorted(found, key=lambda each: each.edition)
        deliveries = list(takewhile(lambda each: each.error is None, in_order))
        with closing(staging_ahead(deliveries, self._prepare, self._core.observer)) as candidates:
            for number, (candidate, prepared) in enumerate(candidates, start=1):
                if number == 1:
                    self._warm_index(candidate.delivery.edition)
                is_last = number == len(in_order)
                request = replace(self._request, closes_gap=self._request.closes_gap and is_last)
                if result := self._load_one(candidate, prepared, request):
                    yield result
                self._core.observer.progress("Loading releases", number, len(deliveries))
        for delivery in in_order:
            if delivery.error:
                raise delivery.error

    def _warn_of_spent_reasons(self) -> None:
        for waiver, event in self._request.less_spent(self._accepted()).spent.items():
            if waiver in self._request.waivers:
                self._core.observer.warning(
                    f"This reason for `{waiver}=` was used for {event.release.edition}, so it covers no other."
                )

    def _prepare(self, candidate: Candidate) -> None:
        state = self._log.state
        # Earlier releases commit meanwhile, so `_attempt` checks this again.
        if candidate.release_id(state.feed) not in state.loads:
            candidate.staged(state.feed)

    def _warm_index(self, edition: str) -> None:
        """Read the index while the first release is being staged."""
        state = self._log.state
        if state.newest and edition not in state.releases and edition not in state.set_aside:
            with suppress(LedgerError):
                self._index.cover(state.feed, state.in_order(before=edition), like=state.releases[state.newest])

    def _load_one(self, candidate: Candidate, prepared: Future[None], request: Request) -> Result | None:
        """None for a bad file that was quarantined. Its refusal is raised once the others have had their turn."""
        prepared.result()
        while True:
            with suppress(Overtaken):
                return self._attempt(candidate, request)

    def _attempt(self, candidate: Candidate, request: Request) -> Result | None:
        state, edition = self._state, candidate.delivery.edition
        if request.waivers:
            request = request.less_spent(self._accepted(but=edition))
        advisor = Advisor(self._core.store.url, self._log.state, request, candidate.delivery)
        identity = candidate.release_id(state.feed)
        if message := acceptance.replay(state, request, edition, identity, in_batch=self._is_batch):
            return self._replay(message, request, edition)
        if any(self._passes_over(each.event.fault) for each in state.quarantines_of(identity)):
            if edition < (state.newest or ""):
                return self._replay(f"{edition} is still in quarantine. `backfill` tries it again.", request, edition)
            later_faults = (each.event.fault for each in state.in_quarantine if each.event.edition > edition)
            if not all(map(self._passes_over, later_faults)):
                request = replace(request, accept_truncated=None)  # the reason is for the release that stopped the load
        if fault := acceptance.misplacement(state, request, edition, now()):
            raise Refused(fault.message, *advisor.remedies(fault))
        staged = candidate.staged(state.feed)
        rows = staged.result
        if isinstance(rows, Fault):
            return self._quarantine(identity, rows, staged, advisor)
        awards = StagedLookups(state, rows, staged.paths, self._index, self._core.objects)
        try:
            event = acceptance.accept(state, request, rows.release, awards)
        except Faulty as error:
            return self._quarantine(identity, error.fault, staged, advisor)
        self._commit(event, staged)
        reading = Reading.of(state.releases[edition], state.feed)
        self._index.remember(reading, Observations.of(awards.observed.fingerprints, awards.modified))
        return Result("committed", headline(event), edition, event.labels, tuple(notes(state, event)))

    def _commit(self, event: Accepted, staged: Staged) -> None:
        if not self._core.commit(event, staged.paths):
            raise Overtaken

    def _replay(self, message: str, request: Request, edition: str) -> Result:
        return Result("unchanged", f"{message} Nothing changed.", edition)

    def _accepted(self, but: str | None = None) -> list[Accepted]:
        return [load.event for load in self._log.state.loads.values() if load.release.edition != but]

    def _passes_over(self, fault: Fault) -> bool:
        # `sync` keeps its own queue, and a revision is whole or not at all.
        is_appending = self._is_batch and self._request.call("").verb == "append"
        return is_appending and self._state.feed.can_miss_a_release and acceptance.is_bad_file(fault)

    def _quarantine(self, identity: str, fault: Fault, staged: Staged, advisor: Advisor) -> Result | None:
        """Record a failure and raise it. The same failure again adds no entry."""
        state, edition = self._log.state, advisor.delivery.edition
        event = events.Quarantined(
            edition=edition, release_id=identity, fault=fault, files=staged.files, commit=advisor.delivery.commit
        )
        earlier = next((each for each in state.quarantines_of(identity) if each.event.fault.cause == fault.cause), None)
        if earlier is None and not self._core.commit(event, staged.paths):
            raise Overtaken
        is_given_up = earlier is not None and earlier.resolved_by is not None and identity not in state.loads
        verdict = "was given up, and still fails" if is_given_up else "is quarantined"
        message = f"{edition} {verdict}. {fault.message}"
        # A release that was given up, or a known bad file, must not stop the rest of its folder on every run.
        if (is_given_up and self._is_batch) or (earlier and self._passes_over(fault)):
            return Result("unchanged", f"{message} Nothing changed.", edition)
        if self._passes_over(fault) and edition < self._last_edition:
            advisor = advisor.backfilling()
        refusal = Quarantined(message, *advisor.remedies(fault, staged.header), edition=edition, cause=fault.cause)
        if self._passes_over(fault):
            self._bad_files.append(refusal)
            return None
        raise refusal from None


class _Rehearser(Loader):
    """Goes on after a refusal as the operator would, so that one fault is not reported again for each later release.

    A fault that a reason can cover is taken as covered. Any other release is left out, with a gap in its place.
    """

    def _load_all(self, found: Sequence[Delivery]) -> Iterator[Result]:
        self._refusals: list[tuple[str, LedgerError]] = [(each.edition, each.error) for each in found if each.error]
        yield from super()._load_all([each for each in found if not each.error])
        self._refusals += [(error.edition, error) for error in self._bad_files]
        self._bad_files.clear()
        if self._refusals:
            raise gathered([error for _, error in sorted(self._refusals, key=lambda each: each[0])])

    def _load_one(self, candidate: Candidate, prepared: Future[None], request: Request) -> Result | None:
        state, edition = self._log.state, candidate.delivery.edition
        left_out = [each for each, _ in self._refusals if (state.newest or "") < each < edition]
        if left_out and state.feed.columns.change_type:
            request = request.waiving({"accept_gap": f"{left_out[0]} is refused"})
        supposed: dict[str, str] = {}
        while True:
            try:
                return super()._load_one(candidate, prepared, request.waiving(supposed))
            except Damaged:
                raise
            except Refused as refusal:
                self._refusals.append((edition, refusal))
                cause = refusal.cause if isinstance(refusal, Quarantined) else ""
            if cause not in WAIVABLE or WAIVABLE[cause].keyword in supposed:
                return None
            waiver = WAIVABLE[cause].keyword
            supposed[waiver] = new_reason(state, waiver)

"""Committing a revision: one entry, however many editions it changes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from ledger.core import LedgerCore
from ledger.index.awards import AwardIndex
from ledger.intake.candidate import Candidate, Staged
from ledger.intake.finding.delivery import Delivery
from ledger.log.entry import Entry
from ledger.log.state import State
from ledger.model.editions import now
from ledger.model.events import Accepted, Dismissed, GapClosed, Revised
from ledger.observer import Outcome
from ledger.rules import acceptance
from ledger.rules.request import Request, require_checkpoint, require_reason
from ledger.rules.revisions import Plan, event_for, require_same_editions
from ledger.writing.loading import Loader, Overtaken, Result
from ledger.writing.notes import revision_headline
from ledger.writing.rereading import Rereader
from ledger.writing.writer import writing


def revise(
    core: LedgerCore, reason: str, if_checkpoint: int | None, decide: Callable[[State], Plan | Dismissed]
) -> list[Outcome]:
    """Withdraw, restore or correct the feed. Each turn of the loop after the first follows another writer's commit."""
    require_reason(reason)
    rereader = Rereader(core)
    with writing(core):
        while True:
            state = core.log.state
            require_checkpoint(state.checkpoint, if_checkpoint)
            event: Revised | Dismissed | None
            if isinstance(plan := decide(state), Plan):
                require_same_editions(state, plan.feed)
                event = event_for(state, plan, rereader.under(plan.feed, plan.loads))
            else:
                event = plan
            if event is None:
                return [core.report("unchanged", "The history is already as this would leave it. Nothing changed.")]
            edition, message = revision_headline(state, event)
            if core.commit(event):
                return [core.report("committed", message, edition)]


def revise_with(
    core: LedgerCore, deliveries: Sequence[Delivery], request: Request, if_checkpoint: int | None
) -> list[Outcome]:
    """Backfill or replace releases that have already been found."""
    with writing(core) as index:
        while True:
            require_checkpoint(core.log.state.checkpoint, if_checkpoint)
            with suppress(Overtaken):
                return _RevisionLoader(core, index, request).revise(deliveries)


class _RevisionLoader(Loader):
    """Judges each release against the history with those before it in place, and commits when all have passed."""

    def __init__(self, core: LedgerCore, index: AwardIndex, request: Request) -> None:
        super().__init__(core, index, request)
        self._checkpoint = core.log.state.checkpoint
        self._supposed = core.state_after(self._checkpoint)
        self._included: list[Accepted] = []
        self._closure: GapClosed | None = None

    @property
    def _state(self) -> State:
        return self._supposed

    def revise(self, found: Sequence[Delivery]) -> list[Outcome]:
        results = list(self.load(found))
        if self._included and not self._core.commit(self._revision(self._included)):
            raise Overtaken
        outcomes = []
        for result in results:
            if result is results[-1] and self._closure and not self._core.commit(self._closure):
                raise Overtaken
            outcomes.append(self._core.report(*result))
        return outcomes

    def _load_one(self, candidate: Candidate, prepared: Future[None], request: Request) -> Result | None:
        """With no second attempt: after another writer's commit, all the releases must be decided again."""
        prepared.result()
        if self._included:  # a reason covers the whole revision, but the gap is only before its first release
            request = request.waiving({"accept_gap": None})
        return self._attempt(candidate, request)

    def _commit(self, event: Accepted, staged: Staged) -> None:
        self._core.put(event, staged.paths)
        self._included.append(event)
        number, revised = self._checkpoint + 1, self._revision([event])
        self._supposed.apply(Entry(number=number, previous=None, time=now(), actor="", writer="", event=revised))

    def _replay(self, message: str, request: Request, edition: str) -> Result:
        self._closure = acceptance.close_gap_late(self._supposed, request, edition)
        if self._closure is None:
            return super()._replay(message, request, edition)
        return Result("committed", f"{message} Closed the gap before {self._closure.before}.", edition)

    def _revision(self, accepted: Sequence[Accepted]) -> Revised:
        return Revised(
            action="replace" if self._request.action == "replace" else "backfill",
            reason=str(self._request.reason),
            editions={each.release.edition: each.release for each in accepted},
            decisions={each.release.edition: each.decisions for each in accepted},
        )

"""Judging many releases in one pass, on a store whose writes do not last."""

from collections.abc import Sequence
from concurrent.futures import Future

from ledger.errors import Damaged, LedgerError, Quarantined, Refused, gathered
from ledger.intake.candidate import Candidate
from ledger.intake.finding.delivery import Delivery
from ledger.observer import Outcome
from ledger.rules.request import Request
from ledger.writing.loading import Loader
from ledger.writing.remedies import WAIVABLE, new_reason


class Rehearser(Loader):
    """Goes on after a refusal as the operator would, so that one fault is not reported again for each later release.

    A fault that a reason can cover is taken as covered. Any other release is left out, with a gap in its place.
    """

    def load(self, found: Sequence[Delivery]) -> list[Outcome]:
        self._refusals: list[tuple[str, LedgerError]] = [(each.edition, each.error) for each in found if each.error]
        outcomes = super().load([each for each in found if not each.error])
        if self._refusals:
            raise gathered([error for _, error in sorted(self._refusals, key=lambda each: each[0])])
        return outcomes

    def _settle(self, candidate: Candidate, prepared: Future[None], request: Request) -> list[Outcome]:
        state, edition = self._log.state, candidate.delivery.edition
        left_out = [each for each, _ in self._refusals if (state.newest or "") < each < edition]
        if left_out and state.feed.columns.change_type:
            request = request.waiving({"accept_gap": f"{left_out[0]} is refused"})
        supposed: dict[str, str] = {}
        while True:
            try:
                return super()._settle(candidate, prepared, request.waiving(supposed))
            except Damaged:
                raise
            except Refused as refusal:
                self._refusals.append((edition, refusal))
                cause = refusal.cause if isinstance(refusal, Quarantined) else ""
            if cause not in WAIVABLE or WAIVABLE[cause].keyword in supposed:
                return []
            waiver = WAIVABLE[cause].keyword
            supposed[waiver] = new_reason(state, waiver)

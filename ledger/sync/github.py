"""Syncing a feed from its GitHub releases."""

from collections.abc import Sequence
from dataclasses import replace

from ledger.errors import (
    WHY,
    Call,
    Damaged,
    LedgerError,
    OutcomeUnknown,
    Quarantined,
    Refused,
    Remedy,
    Unavailable,
    listed,
)
from ledger.intake.finding.delivery import Delivery
from ledger.intake.finding.pins import Truster, add_pins
from ledger.model.events import Action
from ledger.rules import acceptance
from ledger.sync.context import SyncContext
from ledger.sync.kept import KeptLocation
from ledger.sync.offers import Incomplete, Offer, offers
from ledger.web.client import Declined

_PINS_A_COMMAND = 10


class GitHubSync:
    def __init__(self, context: SyncContext) -> None:
        self._context = context
        self._trust = Truster(context.state, context.request, context.ledger.url, pin_new=context.pin_new)

    def sync(self, token: str | None) -> None:
        context, state = self._context, self._context.state
        offered = [each for each in offers(context, token) if each.edition not in state.set_aside]
        context.report.forgone = [each.edition for each in offered if self._is_forgone(each)]
        offered = [each for each in offered if not self._is_forgone(each)]
        since, newest = context.since or "", state.newest or ""
        wanted = [each for each in offered if since <= each.edition <= (context.until or each.edition)]
        skipped = [each.tag for each in offered if newest < each.edition < since]
        if newest and skipped:
            context.require_no_jump(listed(skipped))
        self._append([each for each in wanted if each.edition > newest])
        self._review_all([each for each in wanted if each.edition <= newest])
        context.report.pending.sort(key=lambda each: each.edition)

    # Newer than the history

    def _append(self, queue: Sequence[Offer]) -> None:
        """Stop at the first release that cannot load: to pass it would open a hole."""
        batch: dict[Offer, Delivery] = {}
        for offer in queue:
            try:
                delivery = self._delivery(offer)
            except LedgerError as error:
                if self._load(batch, queue):
                    self._stop(offer, error, queue)
                return
            if delivery is None:
                if self._load(batch, queue):
                    self._stop_unpinned(queue[queue.index(offer) :])
                return
            batch[offer] = delivery
            # The loader downloads ahead, which is wasted behind a release that has failed before.
            if isinstance(delivery.locations[0], KeptLocation):
                if not self._load(batch, queue):
                    return
                batch = {}
        self._load(batch, queue)

    def _load(self, batch: dict[Offer, Delivery], queue: Sequence[Offer]) -> bool:
        """Whether all of the batch loaded. If not, the report says why."""
        try:
            if batch:
                self._record_first_sights(batch)
                self._context.load(list(batch.values()))
        except (Damaged, OutcomeUnknown):
            raise
        except LedgerError as error:
            failed = next((each for each in batch if each.release_id not in self._context.state.loads), None)
            if failed is None:
                raise
            self._stop(failed, error, queue)
            return False
        return True

    def _stop(self, offer: Offer, error: LedgerError, queue: Sequence[Offer]) -> None:
        context, behind = self._context, queue[queue.index(offer) + 1 :]
        if isinstance(error, Quarantined):
            context.leave(offer.edition, error.cause, error)
        elif isinstance(error, Incomplete) and not behind:
            self._leave_incomplete(offer, error)
        else:
            skipping = []
            if behind and isinstance(error, Incomplete | Refused):
                advice = "Newer releases wait for it. To carry on without it"
                skipping.append(Remedy(advice, [context.jumping_to(behind[0].edition)]))
            self._leave_failed(offer, error, *skipping)
        for each in behind:
            context.leave(each.edition, "waiting")

    def _stop_unpinned(self, rest: Sequence[Offer]) -> None:
        context, first = self._context, rest[0]
        unseen = (each for each in rest[1:] if each.has_manifest and each.tag not in self._trust.last_seen)
        unpinned = [first] if context.pin_new else [first, *unseen]
        is_changed = self._trust.has_changed(first.pin)
        if is_changed:
            problem = f"The manifest of {first.tag} has changed: {self._trust.difference(first.pin)}."
        else:
            problem = f"Not pinned, so not loaded: {listed(each.tag for each in unpinned)}."
        folders = [each.folder for each in unpinned[:_PINS_A_COMMAND]]
        remedies = [self._trust.pinning("Pin what you trust, and sync again", folders, context.request)]
        if not is_changed:
            remedies.append(Remedy("With `pin_new=`, `sync` pins each new tag on first sight"))
        context.leave(first.edition, "changed" if is_changed else "unpinned", Refused(problem, *remedies))
        for each in rest[1:]:
            context.leave(each.edition, "unpinned" if each in unpinned else "waiting")

    # Not newer than the history

    def _review_all(self, older: Sequence[Offer]) -> None:
        for offer in older:
            try:
                self._review(offer)
            except (Damaged, OutcomeUnknown):
                raise
            except LedgerError as error:
                self._leave_failed(offer, error)
                if isinstance(error, Unavailable):
                    return  # each of the others would use up its retries too

    def _review(self, offer: Offer) -> None:
        """Nothing is left to do if these bytes were ever accepted. Otherwise it takes a revision."""
        context = self._context
        try:
            if acceptance.replay(context.state, context.request, offer.edition, offer.release_id):
                return
            if delivery := self._delivery(offer):
                self._record_first_sights({offer: delivery})
                context.load([delivery])  # for its quarantine, which `withdraw` can then dismiss
            else:
                self._leave_untrusted(offer)
        except Quarantined as error:
            if error.cause == "older":  # a file can be taken out of a folder, but a release stays at its source
                withdraw = Call("withdraw", context.ledger.url, [offer.edition], {"reason": WHY})
                error.remedies += (Remedy("To do without it", [withdraw]),)
            context.leave(offer.edition, error.cause, error)
        except Incomplete as error:
            self._leave_incomplete(offer, error)

    def _leave_untrusted(self, offer: Offer) -> None:
        context = self._context
        action: Action
        if offer.edition in context.state.releases:
            cause, action = "reissued", "replace"
            problem = (
                f"The publisher has reissued {offer.edition}: its manifest is no longer the one that was accepted."
            )
        else:
            cause, action = "older", "backfill"
            problem = f"{offer.edition} has appeared late: it is older than the newest edition, and not pinned."
        remedy = self._trust.pinning("If you trust it", [offer.folder], context.request.as_revision(action))
        context.leave(offer.edition, cause, Refused(problem, remedy))

    def _is_forgone(self, offer: Offer) -> bool:
        """Whether the operator has chosen to go on without it: in a recorded gap, or by starting later."""
        state, edition = self._context.state, offer.edition
        if edition in state.releases:
            return False
        is_older = edition < (state.newest or "")
        for gap in state.gaps.values():
            if (gap.after or "") < edition < gap.before and (is_older or not gap.skipped):
                return True
        if not is_older or edition > min(state.releases):
            return False
        # It is from before the first edition. That was a choice, if it had been published when the ledger began.
        started = min(load.entry.time for load in state.loads.values())
        return offer.published_at is None or offer.published_at.timestamp() <= started.timestamp()

    # Either

    def _leave_incomplete(self, offer: Offer, error: Incomplete) -> None:
        self._context.warn(f"{error} It is left for the next run.")
        self._context.leave(offer.edition, "incomplete")

    def _leave_failed(self, offer: Offer, error: LedgerError, *more: Remedy) -> None:
        """A listed file that is not found is being replaced, so that too is worth another sync."""
        if isinstance(error, Unavailable | Declined):
            cause = "incomplete" if isinstance(error, Incomplete) else "unavailable"
            self._context.leave(offer.edition, cause, Unavailable(error.message, *error.remedies, *more))
        else:
            self._context.leave(offer.edition, "refused", Refused(error.message, *error.remedies, *more))

    def _delivery(self, offer: Offer) -> Delivery | None:
        """None if its manifest is not trusted."""
        trust = self._trust.trust_in(offer.pin)
        if trust is None:
            return None
        delivery = offer.delivery(trust)
        for each in self._context.state.quarantines:
            if each.event.release_id == offer.release_id:
                kept = KeptLocation(delivery.locations[0], each.event.files, self._context.ledger.objects)
                return replace(delivery, locations=(kept,))
        return delivery

    def _record_first_sights(self, batch: dict[Offer, Delivery]) -> None:
        """Before the load, so that a tag which changes after a failed one is noticed."""
        new = [each.pin for each in batch if batch[each].trust == "first-sight" and each.pin not in self._trust.in_file]
        path = self._context.request.pins
        if new and path and self._context.ledger.store.is_lasting:
            self._trust.in_file |= dict.fromkeys(add_pins(path, new, "first-sight"), "first-sight")

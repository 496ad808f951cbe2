"""What surrounds any commits, and the revisions that bring no release."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ledger.context import Context
from ledger.errors import LedgerError, Refused, Unavailable
from ledger.index.awards import AwardIndex
from ledger.log.state import State
from ledger.model.events import Dismissed, FeedCorrected, Restored, Withdrawn
from ledger.observer import Outcome
from ledger.rules.request import require_reason
from ledger.rules.revisions import require_same_identity
from ledger.writing.notes import revision_headline
from ledger.writing.rehashing import require_same_hashes

Decide = Callable[[State], Withdrawn | Dismissed | Restored | FeedCorrected | None]


@contextmanager
def writing(context: Context) -> Iterator[AwardIndex]:
    """A fresh log before the commits, and the derived objects after them."""
    context.log.refresh()
    checkpoint, history = context.log.state.checkpoint, context.log.state.in_order()
    index = AwardIndex(context.store, context.objects, context.cache, context.observer, context.log.state)

    def save_derived() -> None:
        # Failing here costs the next command time, and must not hide what this one did.
        if context.log.state.checkpoint > checkpoint and context.store.is_lasting:
            with suppress(LedgerError):
                context.log.save_snapshot()
                if context.log.state.in_order() != history:
                    index.save(context.log.state.feed, context.log.state.in_order())

    try:
        yield index
    except Refused:
        save_derived()
        raise
    save_derived()


@contextmanager
def staging() -> Iterator[None]:
    """Around work in the temporary folder, and nothing else: an observer's own error is not the folder's fault."""
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Could not stage the release: {error}. Set TMPDIR to a folder with room.") from error


def revise(context: Context, reason: str, decide: Decide) -> list[Outcome]:
    """Each turn of the loop after the first follows a commit by another writer."""
    require_reason(reason)
    with writing(context):
        while event := decide(state := context.log.state):
            if isinstance(event, Restored | FeedCorrected) and event.feed:
                require_same_identity(state, event.feed)
                require_same_hashes(state, event.feed, context.objects)
            message = revision_headline(state, event)
            if context.commit(event):
                return [context.report("committed", message, getattr(event, "edition", None))]
        return [context.report("unchanged", "The history is already as this would leave it. Nothing changed.")]

"""What every command that commits does before and after."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ledger.context import Context
from ledger.errors import LedgerError, Refused
from ledger.index.awards import AwardIndex
from ledger.storage.scratch import remove_abandoned


@contextmanager
def writing(context: Context) -> Iterator[AwardIndex]:
    """Refresh the log before the commits, and save its snapshot and the index after them."""
    remove_abandoned()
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

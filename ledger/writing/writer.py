"""What every command that commits does before and after."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ledger.core import LedgerCore
from ledger.errors import LedgerError, Refused
from ledger.index.awards import AwardIndex
from ledger.storage.scratch import remove_abandoned


@contextmanager
def writing(core: LedgerCore) -> Iterator[AwardIndex]:
    """Refresh the log before the commits, and save its snapshot and the index after them."""
    remove_abandoned()
    core.log.refresh()
    checkpoint, history = core.log.state.checkpoint, core.log.state.in_order()
    index = AwardIndex(core.store, core.objects, core.cache, core.observer, core.log.state)

    def save_derived() -> None:
        # Failing here costs the next command time, and must not hide what this one did.
        if core.log.state.checkpoint > checkpoint and core.store.is_lasting:
            with suppress(LedgerError):
                core.log.save_snapshot()
                if core.log.state.in_order() != history:
                    index.save(core.log.state.feed, core.log.state.in_order())

    try:
        yield index
    except Refused:
        save_derived()
        raise
    save_derived()

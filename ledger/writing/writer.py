"""What surrounds any commits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ledger.context import Context
from ledger.errors import LedgerError, Refused, Unavailable
from ledger.index.awards import AwardIndex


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

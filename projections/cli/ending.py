"""How a command ends: whatever stops it becomes a message and an exit code."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from ledger.errors import LedgerError, Unavailable
from projections.cli.remedies import error_text
from projections.cli.terminal import discard, warn


class Bug(LedgerError):
    """A fault in the program. Running it again will not help, so a scheduler should tell someone."""

    exit_code = 70  # EX_SOFTWARE


def as_failure(error: BaseException) -> LedgerError:
    """Any exception as one of ours, which has an exit code."""
    if isinstance(error, LedgerError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Unavailable("Interrupted.")
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, OSError | MemoryError):
        return Unavailable(cause)
    return Bug(f"{cause}\nThis is a fault in award-ledger. AWARD_LEDGER_DEBUG=1 shows where it arose.")


@contextmanager
def ending_cleanly() -> Iterator[None]:
    # A scheduler stops a job with SIGTERM. Taken as Ctrl-C, it lets staged files be removed.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except typer.Exit:  # the command chose its exit code
        raise
    except BrokenPipeError:  # the reader of a query's rows has gone, as `head` does
        discard(sys.stdout)
        raise typer.Exit(Unavailable.exit_code) from None
    except (Exception, KeyboardInterrupt) as error:
        is_foreseen = isinstance(error, LedgerError | KeyboardInterrupt)
        if not is_foreseen and os.environ.get("AWARD_LEDGER_DEBUG"):
            raise
        failure = as_failure(error)
        warn(f"error: {error_text(failure)}")
        if isinstance(failure, Unavailable):
            warn("Running the command again is safe.")
        raise typer.Exit(failure.exit_code) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)

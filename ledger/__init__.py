"""Takes releases in, and says which segments make up a history. Start at `Ledger`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ledger.api import Ledger

__all__ = ["Ledger"]


def __getattr__(name: str) -> object:
    """`Ledger` brings in Arrow, which a command that only prints its help should not wait for."""
    if name != "Ledger":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ledger.api import Ledger

    return Ledger

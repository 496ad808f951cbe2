"""Takes releases in, and says which segments make up a history. Start at `Ledger`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ledger.api import Ledger, pin, show_feed

__all__ = ["Ledger", "pin", "show_feed"]


def __getattr__(name: str) -> object:
    """These bring in Arrow, which a command that only prints its help should not wait for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("ledger.api"), name)

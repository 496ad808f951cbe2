"""Everything that is read from a history: views, summaries, outputs and the command. Start at `Views`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from projections.evidence.checking import has_receipts, verify_receipts
    from projections.projector import Projector
    from projections.views import Views

__all__ = ["Projector", "Views", "has_receipts", "verify_receipts"]

_MODULES = {
    "Projector": "projections.projector",
    "Views": "projections.views",
    "has_receipts": "projections.evidence.checking",
    "verify_receipts": "projections.evidence.checking",
}


def __getattr__(name: str) -> object:
    """These bring in DuckDB, which a command that only prints its help should not wait for."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)

"""Everything that is read from a history: views, summaries, outputs and the command. Start at `Views`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from projections.projector import Projector
    from projections.views import Views

__all__ = ["Projector", "Views"]

_MODULES = {"Projector": "projections.projector", "Views": "projections.views"}


def __getattr__(name: str) -> object:
    """These bring in DuckDB, which a command that only prints its help should not wait for."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)

"""The interface of a projector, for ours and for users' own."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ledger.errors import WrongUsage
from projections.engine.scan import Scan


@dataclass(frozen=True)
class Projector:
    """Makes one view from a history.

    `project` gives the SQL of the costly part, whose rows are kept in the cache. `present` gives the SQL of the
    view, from the scan and the table of those rows, so that wide source text need not be stored twice. A
    projector needs one of the two.
    """

    name: str
    version: int
    project: Callable[[Scan], str] | None = None
    present: Callable[[Scan, str], str] | None = None
    is_running: bool = False  # each projected row has an `edition`, and later editions do not change it

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9_]*", self.name):
            raise WrongUsage(f"A projector's name is lower-case letters, digits and underscores, not {self.name!r}.")
        if not (self.project or self.present):
            raise WrongUsage(f"The projector {self.name} needs `project` or `present`.")

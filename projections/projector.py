"""The interface of a projector, for ours and for users' own."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from ledger.errors import WrongUsage
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.scanning.steps import Steps


class WholeScan(Scan):
    """What `project` sees: the whole history as the table `observations`, and the other views."""

    observations = "scan.observations"

    def __init__(self, scan: Scan) -> None:
        super().__init__(scan.history, scan.refs, scan.known_columns)
        self.views: list[str] = []  # those that were asked for

    def view(self, name: str) -> str:
        """SQL for another view, at the same point."""
        self.views.append(name)
        return f"main.{sql.name(name)}"


Project = Callable[[WholeScan], str]
Step = Callable[[Steps], str]
Merge = Callable[[Steps, str], str]


@dataclass(frozen=True)
class Projector:
    """Makes one view. Each function gives SQL.

    `project` makes the rows from the whole history, and makes them again after every commit that changes it.

    `step` makes the projector incremental. It gives the rows that some releases add, each with its `edition`.
    With `merge`, those and the rows so far are one table, which it reduces to the new rows so far.

    `present` gives the view from the rows, or from the steps alone, so that source text need not be stored twice.
    """

    name: str
    version: int
    project: Project | None = None
    _: KW_ONLY
    step: Step | None = None
    merge: Merge | None = None
    present: Callable[[Steps, str], str] | None = None
    only_grows: bool = False  # `present` gives the rows that its steps add, which later editions do not change

    def __post_init__(self) -> None:
        if not re.fullmatch("_?[a-z][a-z0-9_]*", self.name):
            raise WrongUsage(f"A projector's name is lower-case letters, digits and underscores, not {self.name!r}.")
        if (self.project and self.step) or not (self.keeps_rows or self.present):
            raise WrongUsage(f"The projector {self.name} needs either `project` or `step`.")
        if self.merge and not self.step:
            raise WrongUsage(f"The projector {self.name} has `merge`, which needs `step`.")

    @property
    def keeps_rows(self) -> bool:
        return bool(self.project or self.step)

    @property
    def is_appended(self) -> bool:
        """Whether later editions only add rows to its view."""
        return self.only_grows or bool(self.step and not (self.merge or self.present))

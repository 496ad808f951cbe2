"""The projectors there are: ours, installed packages', and any that the caller brings."""

from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points

from ledger.errors import Refused, WrongUsage, listed
from projections.projector import Projector
from projections.projectors.awards import CONTENT_STATES, LATEST_OBSERVED, MEMBERSHIPS
from projections.projectors.changelog.rows import CHANGELOG
from projections.projectors.changes import CHANGES
from projections.projectors.field_changes import FIELD_CHANGES, UNHASHED_CHANGES
from projections.projectors.names import NAMES
from projections.projectors.releases import RELEASES
from projections.projectors.running_totals import AWARDS_HELD, RUNNING_TOTALS
from projections.projectors.sightings import SIGHTINGS
from projections.projectors.suppliers import AWARD_SUPPLIERS, SUPPLIER_HISTORY, SUPPLIERS
from projections.projectors.transactions import TRANSACTIONS

BUILT_IN = (
    RELEASES,
    MEMBERSHIPS,
    CONTENT_STATES,
    LATEST_OBSERVED,
    SUPPLIERS,
    SUPPLIER_HISTORY,
    AWARD_SUPPLIERS,
    RUNNING_TOTALS,
    CHANGES,
    CHANGELOG,
    FIELD_CHANGES,
    UNHASHED_CHANGES,
    TRANSACTIONS,
)
HELPERS = (AWARDS_HELD, SIGHTINGS, NAMES)  # they have no view, as the underscore in their names says
ENTRY_POINTS = "award_ledger.projectors"


class Registry:
    def __init__(self, own: Iterable[Projector] = ()) -> None:
        self._known = {projector.name: projector for projector in (*BUILT_IN, *HELPERS)}
        for projector in own:
            if self._known.setdefault(projector.name, projector) is not projector:
                raise WrongUsage(f"There is already a projector named {projector.name}.")

    @property
    def names(self) -> list[str]:
        return [name for name in dict.fromkeys([*self._known, *self._installed]) if not name.startswith("_")]

    def __getitem__(self, name: str) -> Projector:
        if name not in self._known:
            self._known[name] = self._load(name)
        return self._known[name]

    @cached_property
    def _installed(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}

    def _load(self, name: str) -> Projector:
        """Only when it is asked for, so that a broken package stops no other view."""
        if name not in self._installed:
            raise WrongUsage(f"There is no view {name!r}. The views are: {listed(self.names, 50)}.")
        try:
            projector = self._installed[name].load()
        except Exception as error:
            raise Refused(f"The projector {name} cannot be loaded: {error!r}") from error
        if not isinstance(projector, Projector) or projector.name != name:
            raise Refused(f"The entry point {name} in {ENTRY_POINTS} must be a Projector of that name.")
        return projector

"""The projectors there are: ours, installed packages', and any that the caller brings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ledger.errors import LedgerError, Refused, WrongUsage, listed
from projections.engine.engine import ComputedView
from projections.projector import Projector
from projections.projectors.awards import CONTENT_STATES, LATEST_OBSERVED, MEMBERSHIPS
from projections.projectors.changelog.rows import CHANGELOG
from projections.projectors.changes import CHANGES, COMPARED
from projections.projectors.field_changes import DIGESTS, FIELD_CHANGES, UNHASHED_CHANGES
from projections.projectors.names import NAMES
from projections.projectors.releases import KEYS, RELEASES
from projections.projectors.running_totals import AWARDS_HELD, RUNNING_TOTALS
from projections.projectors.sightings import SIGHTINGS
from projections.projectors.suppliers import AWARD_SUPPLIERS, SUPPLIER_HISTORY, SUPPLIERS
from projections.projectors.transactions import TRANSACTIONS
from projections.projectors.versions import AWARD_VERSIONS

BUILT_IN: tuple[Projector | ComputedView, ...] = (
    RELEASES,
    MEMBERSHIPS,
    CONTENT_STATES,
    LATEST_OBSERVED,
    AWARD_VERSIONS,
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
# These have no view, as the underscore in their names says.
HELPERS = (AWARDS_HELD, COMPARED, DIGESTS, KEYS, NAMES, SIGHTINGS)
ENTRY_POINTS = "award_ledger.projectors"


class Registry(Mapping[str, Projector | ComputedView]):
    def __init__(self, own: Iterable[Projector] = ()) -> None:
        self._known = {projector.name: projector for projector in (*BUILT_IN, *HELPERS)}
        for projector in dict.fromkeys(own):
            if projector.name in self._known:
                raise WrongUsage(f"There is already a projector named {projector.name}.")
            self._known[projector.name] = _guarded(projector)

    def __iter__(self) -> Iterator[str]:
        """The names of the views."""
        return (name for name in dict.fromkeys([*self._known, *self._installed]) if not name.startswith("_"))

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Projector | ComputedView:
        if name not in self._known:
            self._known[name] = self._load(name)
        return self._known[name]

    @cached_property
    def _installed(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}

    def _load(self, name: str) -> Projector:
        """Only when it is asked for, so that a broken package stops no other view."""
        if name not in self._installed:
            raise WrongUsage(f"There is no view {name!r}. The views are: {listed(self, 50)}.")
        try:
            projector = self._installed[name].load()
        except Exception as error:
            raise Refused(f"The projector {name} cannot be loaded: {error!r}") from error
        if not isinstance(projector, Projector) or projector.name != name:
            raise Refused(f"The entry point {name} in {ENTRY_POINTS} must be a Projector of that name.")
        return _guarded(projector)


def _guarded(projector: Projector) -> Projector:
    """A user's projector may raise anything, and that is no bug of ours."""

    def guard(function: Callable[..., str]) -> Callable[..., str]:
        def call(*arguments: object) -> str:
            try:
                return str(function(*arguments))
            except LedgerError:
                raise
            except Exception as error:
                raise Refused(f"The projector {projector.name} failed: {error!r}") from error

        return call

    functions = {name: getattr(projector, name) for name in ("project", "step", "merge", "present")}
    guarded: dict[str, Any] = {name: guard(function) for name, function in functions.items() if function}
    return replace(projector, **guarded)

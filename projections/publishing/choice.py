"""Which views are published."""

from collections.abc import Iterable

from ledger.errors import WrongUsage, listed
from projections.views import Views

# In these, the sum of a column counts each award once.
DEFAULT_VIEWS = ("latest_observed", "suppliers", "releases")
_REPEATING = ("memberships", "content_states")


def chosen_views(views: Views, names: Iterable[str]) -> list[str]:
    chosen = [*dict.fromkeys(names)] or [*DEFAULT_VIEWS]
    if unknown := [name for name in chosen if name not in views.names]:
        raise WrongUsage(f"There is no view {unknown[0]!r}. The views are: {listed(views.names, 50)}.")
    for name in chosen:
        if name in _REPEATING:
            views.ledger.context.observer.warning(
                f"An award can have several rows in {name}. Tell its readers to take totals from latest_observed."
            )
    return chosen

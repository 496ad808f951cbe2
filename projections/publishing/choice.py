"""Which views are published."""

from collections.abc import Iterable

from ledger.errors import WrongUsage, listed
from ledger.log.history import History
from projections.views import Views

# In these, the sum of a column counts each award once.
DEFAULT_VIEWS = ("latest_observed", "suppliers", "releases")
_REPEATING = ("memberships", "content_states")


def chosen_views(views: Views, names: Iterable[str]) -> list[str]:
    chosen = [*dict.fromkeys(names)] or [*DEFAULT_VIEWS]
    if unknown := [name for name in chosen if name not in views.names]:
        raise WrongUsage(f"There is no view {unknown[0]!r}. The views are: {listed(views.names, 50)}.")
    if "transactions" in chosen:
        _require_named_cutoff(views.history)
    for name in chosen:
        if name in _REPEATING:
            views.ledger.context.observer.warning(
                f"An award can have several rows in {name}. Tell its readers to take totals from latest_observed."
            )
    return chosen


def _require_named_cutoff(history: History) -> None:
    """Transactions stop at the day that was asked for, but a publication is named by the edition that it reached."""
    day = history.last_action_date
    if day and not (history.is_cut and history.edition and history.edition.startswith(day)):
        remedy = f"Give --edition {history.edition}" if history.is_cut else "Leave out --edition"
        raise WrongUsage(
            f"The transactions would stop at {day}, which the publication's name would not show. {remedy}."
        )

"""Every id and name that a filter can ask for, kept once, so that checking a filter reads no old segment."""

from projections.projector import Projector
from projections.projectors.changes import PARENT_ROLES
from projections.scanning.steps import Steps

_IN_EVERY_STEP = ("award_id", "supplier_id", "supplier_name")
_FURTHER_ROLES = ("piid", "agency", "agency_id", *PARENT_ROLES)


def _step(steps: Steps) -> str:
    """A row for each `role` and `value`, in the edition that first had it."""
    seen = steps.seen(**{role: steps.feed.columns.filled().get(role) for role in _FURTHER_ROLES})
    roles = ", ".join(_IN_EVERY_STEP + _FURTHER_ROLES)
    values = f"(SELECT edition, {roles} FROM {seen}) UNPIVOT (value FOR role IN ({roles}))"
    rows = f"SELECT min(edition) AS edition, role, value FROM {values} GROUP BY role, value"
    if steps.releases.start:
        rows = (
            f"FROM ({rows}) ANTI JOIN {steps.scan.table(NAMES.name, range(steps.releases.start))} USING (role, value)"
        )
    return f"{rows} ORDER BY role, value"


NAMES = Projector("_names", 1, step=_step)

"""The acceptance equations. The two sides of each come from different projectors, or one from the log."""

from decimal import Decimal
from typing import Any

from ledger.errors import Refused
from ledger.model.feeds.feed import LABELS
from projections.base import BaseViews
from projections.publishing.receipt import Equation

Figure = int | Decimal | None
Sides = dict[str, tuple[Figure, Figure]]  # by the equation's text


def equations(views: BaseViews, figures: dict[str, Any]) -> list[Equation]:
    """`figures` is the summary. A pack whose equations do not hold gets no receipt."""
    sides = _of_memberships(views, figures) | _of_awards(views, figures["awards"]) | _of_latest(views, figures)
    for text, (left, right) in sides.items():
        if left != right:
            raise Refused(
                f"The evidence does not reconcile: `{text}` gives {left} and {right}. "
                "Run `verify` with `deep=`, and then `rebuild`."
            )
    return [Equation(text, _exact(left), _exact(right)) for text, (left, right) in sides.items()]


def _of_memberships(views: BaseViews, figures: dict[str, Any]) -> Sides:
    memberships = figures["memberships"]
    new, unchanged, updated = (_sum_over_releases(views, f"releases.{label}") for label in LABELS)
    [states] = views.rows(
        "SELECT count(*) AS states, coalesce(sum(membership_count), 0)::BIGINT AS memberships FROM content_states"
    )
    return {
        "memberships = rows in the log": (memberships, sum(each.rows for each in views.history.releases)),
        "memberships = new + unchanged + updated": (memberships, new + unchanged + updated),
        "memberships = sum of membership_count in content_states": (memberships, states["memberships"]),
        "content_states = rows of content_states": (figures["content_states"], states["states"]),
        "updated = updates of each release": (figures["updated"], updated),
    }


def _of_awards(views: BaseViews, awards: int) -> Sides:
    new = _sum_over_releases(views, "releases.new")
    if not views.history.feed.is_snapshot:
        return {"awards = new": (awards, new)}
    net_returns = _sum_over_releases(views, "awards_returned - awards_left")
    return {
        "awards = new + returned - left": (awards, new + net_returns),
        "awards = rows of the newest release": (awards, sum(each.rows for each in views.history.releases[-1:])),
    }


def _of_latest(views: BaseViews, figures: dict[str, Any]) -> Sides:
    measures = views.history.feed.measures
    totals = ", ".join(f"sum({measure}) AS {measure}" for measure in measures)
    [latest] = views.rows(f"SELECT count(*) AS _rows, count(DISTINCT award_id) AS _ids, {totals} FROM latest_observed")
    sides: Sides = {
        "awards = rows of latest_observed": (figures["awards"], latest["_rows"]),
        "awards = distinct award_id in latest_observed": (figures["awards"], latest["_ids"]),
    }
    for measure in measures:
        total = f"{measure}_latest"
        sides[f"{total} = sum of {measure} in latest_observed"] = (figures[total], latest[measure])
    return sides


def _sum_over_releases(views: BaseViews, count: str) -> int:
    [row] = views.rows(f"SELECT coalesce(sum({count}), 0)::BIGINT AS total FROM releases")
    return int(row["total"])


def _exact(figure: Figure) -> int | str | None:
    return str(figure) if isinstance(figure, Decimal) else figure

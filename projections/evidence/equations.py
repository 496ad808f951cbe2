"""The acceptance equations. The two sides of each come from different projectors, or one from the log."""

from decimal import Decimal
from typing import Any

from ledger.errors import Refused
from projections.base import BaseViews
from projections.publishing.receipt import Equation


def equations(views: BaseViews, figures: dict[str, Any]) -> list[Equation]:
    """`figures` is the summary. A pack whose equations do not hold gets no receipt."""

    def one(select: str) -> dict[str, Any]:
        return views.rows(select)[0]

    feed = views.history.feed
    totals = ", ".join(f"sum({measure}) AS {measure}" for measure in feed.measures)
    labels = one(
        "SELECT sum(releases.new)::BIGINT AS first, sum(unchanged)::BIGINT AS unchanged, "
        "sum(updated)::BIGINT AS updated FROM releases"
    )
    new, unchanged, updated = (count or 0 for count in labels.values())
    latest = one(
        f"SELECT count(*) AS awards, count(DISTINCT award_id) AS distinct_awards, {totals} FROM latest_observed"
    )
    states = one("SELECT count(*) AS states, coalesce(sum(membership_count), 0)::BIGINT AS held FROM content_states")
    sides = {
        "memberships = rows in the log": (figures["memberships"], sum(each.rows for each in views.history.releases)),
        "memberships = new + unchanged + updated": (figures["memberships"], new + unchanged + updated),
        "memberships = sum of membership_count in content_states": (figures["memberships"], states["held"]),
        "content_states = rows of content_states": (figures["content_states"], states["states"]),
        "updated = updates of each release": (figures["updated"], updated),
        **_awards_equation(views, figures["awards"], new),
        "awards = rows of latest_observed": (figures["awards"], latest["awards"]),
        "awards = distinct award_id in latest_observed": (figures["awards"], latest["distinct_awards"]),
        **{
            f"{measure}_latest = sum of {measure} in latest_observed": (figures[f"{measure}_latest"], latest[measure])
            for measure in feed.measures
        },
    }
    for text, (left, right) in sides.items():
        if left != right:
            raise Refused(
                f"The evidence does not reconcile: `{text}` gives {left} and {right}. "
                "Run `award-ledger verify --deep` and `award-ledger rebuild`."
            )
    return [Equation(text, *map(_exact, pair)) for text, pair in sides.items()]


def _awards_equation(views: BaseViews, awards: int, new: int) -> dict[str, tuple[int, int]]:
    if not views.history.feed.is_snapshot:
        return {"awards = new": (awards, new)}
    (moves,) = views.rows("SELECT coalesce(sum(awards_returned - awards_left), 0)::BIGINT AS net FROM releases")
    return {
        "awards = new + returned - left": (awards, new + moves["net"]),
        "awards = rows of the newest release": (awards, sum(each.rows for each in views.history.releases[-1:])),
    }


def _exact(figure: int | Decimal | None) -> int | str | None:
    return str(figure) if isinstance(figure, Decimal) else figure

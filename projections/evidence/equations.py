"""The acceptance equations. The two sides of each come from different projectors, or one from the log."""

from decimal import Decimal
from typing import Any

from ledger.errors import Refused
from ledger.model.feeds.feed import LABELS
from projections.engine.engine import Engine
from projections.publishing.receipt import Equation
from projections.scanning import sql
from projections.scanning.scan import is_unmatched_row
from projections.scanning.steps import Steps

Figure = int | Decimal | None
Sides = dict[str, tuple[Figure, Figure]]  # by the equation's text


def equations(engine: Engine, figures: dict[str, Any]) -> list[Equation]:
    """`figures` is the summary. A pack whose equations do not hold gets no receipt."""
    sides = _of_memberships(engine, figures) | _of_awards(engine, figures) | _of_latest(engine, figures)
    for text, (left, right) in sides.items():
        if left != right:
            raise Refused(
                f"The evidence does not reconcile: `{text}` gives {left} and {right}. "
                "Run `verify` with `deep=`, and then `rebuild`."
            )
    return [Equation(text, _exact(left), _exact(right)) for text, (left, right) in sides.items()]


def _of_memberships(engine: Engine, figures: dict[str, Any]) -> Sides:
    memberships = figures["memberships"]
    new, unchanged, updated = (_sum_over_releases(engine, f"releases.{label}") for label in LABELS)
    [states] = engine.rows(f"""
        SELECT count(*) AS states, coalesce(sum(membership_count), 0)::BIGINT AS memberships
        FROM {engine.scan.view("content_states")}
    """)
    return {
        "memberships = rows in the log": (memberships, sum(each.rows for each in engine.history.releases)),
        "memberships = new + unchanged + updated": (memberships, new + unchanged + updated),
        "memberships = sum of membership_count in content_states": (memberships, states["memberships"]),
        "content_states = rows of content_states": (figures["content_states"], states["states"]),
        "updated = updates of each release": (figures["updated"], updated),
    }


def _of_awards(engine: Engine, figures: dict[str, Any]) -> Sides:
    scan, feed, releases, awards = engine.scan, engine.history.feed, engine.history.releases, figures["awards"]
    new = _sum_over_releases(engine, "releases.new")
    if not feed.is_snapshot:
        return {"awards = new": (awards, new)}
    net_returns = _sum_over_releases(engine, "awards_returned - awards_left")
    sides: Sides = {"awards = rows of the newest release": (awards, sum(each.rows for each in releases[-1:]))}
    if not feed.keeps_unmatched:
        return {"awards = new + returned - left": (awards, new + net_returns)} | sides
    came_back = engine.value(f"""
        SELECT count(*) FILTER (is_return) - count(*) FILTER (label = 'left')
        FROM {Steps(scan, scan.releases).rows()} WHERE is_unmatched
    """)
    unmatched = engine.value(f"SELECT count(*) FROM {scan.view('latest_observed')} WHERE {is_unmatched_row(feed)}")
    return sides | {
        "awards = new + returned - left + net unmatched returns": (awards, new + net_returns + came_back),
        "unmatched = unmatched rows of latest_observed": (figures["unmatched"], unmatched),
    }


def _of_latest(engine: Engine, figures: dict[str, Any]) -> Sides:
    measures = engine.history.feed.measures
    totals = ", ".join(f"sum({column}) AS {column}" for column in map(sql.name, measures))
    rows = engine.scan.view("latest_observed")
    [latest] = engine.rows(f"SELECT count(*) AS _rows, count(DISTINCT award_id) AS _ids, {totals} FROM {rows}")
    sides: Sides = {
        "awards = rows of latest_observed": (figures["awards"], latest["_rows"]),
        "awards = distinct award_id in latest_observed": (figures["awards"], latest["_ids"]),
    }
    for measure in measures:
        total = f"{measure}_latest"
        sides[f"{total} = sum of {measure} in latest_observed"] = (figures[total], latest[measure])
    return sides


def _sum_over_releases(engine: Engine, count: str) -> int:
    releases = engine.scan.view("releases")
    return int(engine.value(f"SELECT coalesce(sum({count}), 0) FROM {releases} AS releases"))


def _exact(figure: Figure) -> int | str | None:
    return str(figure) if isinstance(figure, Decimal) else figure

"""One row per edition: the figures of the history up to and including it.

Each figure is a sum of steps. A membership adds its balance in its own edition, and takes it away again in the
edition that next observes its award, so one pass gives every edition's latest-observed total.
"""

from ledger.model.feeds.feed import MEASURES
from projections.engine import sql
from projections.engine.fragments import BY_AWARD, COVERAGE, coverage, label, published_label
from projections.engine.scan import Scan
from projections.projector import Projector


def _repeats(scan: Scan) -> str:
    narrow = f"SELECT _position, _release, award_id, content_hash, {scan.role('obligated')} AS obligation"
    return f"""
        SELECT _position, _release, lag(_position) OVER award AS previous_position,
               award_id, content_hash, lag(content_hash) OVER award AS previous_hash,
               obligation, lag(obligation) OVER award AS previous_obligation
        FROM ({narrow} FROM {scan.observations}) WINDOW award AS {BY_AWARD} QUALIFY previous_position IS NOT NULL
    """


def _update_steps() -> str:
    before, after = sql.amount_or_text("previous_obligation"), sql.amount_or_text("obligation")
    return f"""
        SELECT _release, count(*) AS updated, count(*) FILTER (is_first_update) AS updated_awards,
               count(*) FILTER (is_new_state) AS later_states,
               count(*) FILTER (previous_position >> 32 < _release - 1) AS updates_absent_from_previous_release,
               count(*) FILTER ({before} IS NOT DISTINCT FROM {after}) AS updates_with_same_obligation
        FROM (
            SELECT *, row_number() OVER award = 1 AS is_first_update,
                   row_number() OVER (PARTITION BY award_id, content_hash ORDER BY _position) = 1
                       AND content_hash <> first(previous_hash) OVER award AS is_new_state
            FROM repeats WHERE content_hash <> previous_hash WINDOW award AS {BY_AWARD}
        )
        GROUP BY _release
    """


def _disagreement_steps(scan: Scan) -> str:
    return f"""
        SELECT seen._release, count(*) AS label_disagreements
        FROM {scan.observations} AS seen LEFT JOIN links USING (_position)
        WHERE {published_label(scan.feed)} <> {label("links.is_update")}
        GROUP BY seen._release
    """


def _balance_steps() -> str:
    latest = {name: _for_population(name, "latest") for name in COVERAGE}
    added = [f"{name} AS {_for_population(name, 'all_memberships')}, {name} AS {latest[name]}" for name in COVERAGE]
    return f"""
        SELECT _release, awards AS memberships, awards, {", ".join(added)} FROM spans
        UNION ALL BY NAME
        SELECT _until AS _release, -awards AS awards, {", ".join(f"-{name} AS {latest[name]}" for name in COVERAGE)}
        FROM spans WHERE _until IS NOT NULL
    """


_SUPPLIER_STEPS = """
    SELECT _release, sum((held > 0)::INTEGER - (held - step > 0)::INTEGER) AS suppliers
    FROM (
        SELECT _release, sum(step) AS step, sum(sum(step)) OVER (PARTITION BY supplier_id ORDER BY _release) AS held
        FROM (
            SELECT supplier_id, unnest([_release, _until]) AS _release, unnest([1, -1]) AS step
            FROM (SELECT supplier_id, _release, _until FROM lasting WHERE supplier_id IS NOT NULL)
        )
        WHERE _release IS NOT NULL GROUP BY supplier_id, _release
    )
    GROUP BY _release
"""


def _for_population(name: str, population: str) -> str:
    """`outlay_parsed` of the latest observed is `outlay_latest_parsed`."""
    measure = next(measure for measure in MEASURES if name.startswith(measure))
    return f"{measure}_{population}{name.removeprefix(measure)}"


def _figures(scan: Scan) -> dict[str, str]:
    def so_far(step: str) -> str:
        return f"sum(sum({step})) OVER (ORDER BY _release)"

    def count(step: str) -> str:
        return f"coalesce({so_far(step)}, 0)::BIGINT"

    figures = {
        "memberships": count("steps.memberships"),
        "content_states": f"{count('awards')} + {count('later_states')}",
        "awards": count("awards"),
        "new": count("awards"),
        "unchanged": f"{count('steps.memberships')} - {count('awards')} - {count('updated')}",
    }
    for name in ("updated", "updated_awards", "updates_absent_from_previous_release", "updates_with_same_obligation"):
        figures[name] = count(name)
    if not scan.feed.columns.obligated:
        figures["updates_with_same_obligation"] = "NULL::BIGINT"
    figures |= {name: count(name) for name in ("label_disagreements", "suppliers")}
    for total in (f"{measure}_{population}" for measure in MEASURES for population in ("latest", "all_memberships")):
        figures[total] = f"CASE WHEN {count(f'{total}_parsed')} > 0 THEN {so_far(total)} END"
        figures |= {f"{total}_{part}": count(f"{total}_{part}") for part in ("nonblank", "parsed")}
    return figures


def _project(scan: Scan) -> str:
    return f"""
        WITH repeats AS MATERIALIZED ({_repeats(scan)}),
        links AS MATERIALIZED (
            SELECT _position, previous_position, _release AS _until, content_hash <> previous_hash AS is_update
            FROM repeats
        ),
        lasting AS NOT MATERIALIZED (
            SELECT seen.*, links._until
            FROM {scan.observations} AS seen LEFT JOIN links ON links.previous_position = seen._position
        ),
        spans AS MATERIALIZED (SELECT _release, _until, count(*) AS awards, {coverage(scan)} FROM lasting GROUP BY ALL),
        steps AS (
            ({_balance_steps()}) UNION ALL BY NAME ({_update_steps()})
            UNION ALL BY NAME ({_disagreement_steps(scan)}) UNION ALL BY NAME ({_SUPPLIER_STEPS})
        )
        SELECT edition, edition_date, {", ".join(f"{value} AS {name}" for name, value in _figures(scan).items())}
        FROM {scan.editions} LEFT JOIN steps USING (_release)
        GROUP BY _release, edition, edition_date ORDER BY edition
    """


RUNNING_TOTALS = Projector("running_totals", 1, _project, is_running=True)

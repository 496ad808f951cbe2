"""One row per award and edition in which it was added, changed, left, returned or was terminated, with its signals.

The changes that take comparing are kept, as `_changes`. An award's first observation is read from its segment, and
terminations come from transactions, which no part depends on.
"""

from dataclasses import replace

from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.roles import DATE_ROLES
from projections.engine.engine import ComputedView, Engine
from projections.projector import Projector
from projections.projectors.signals import WATCHED, signals_of, supplier
from projections.projectors.transactions import terminations
from projections.scanning import sql
from projections.scanning.scan import CARRIED_ROLES, Scan, carried, is_unmatched_row, release_of
from projections.scanning.steps import Steps

PARENT_ROLES = ("supplier_parent_name", "supplier_parent_uei")  # for filters, and not shown in the view
_UNCARRIED_ROLES = ("piid", "url", *PARENT_ROLES)
_DESCRIBING = ("piid", "supplier_id", "supplier_name", "agency", "agency_id", "url", *PARENT_ROLES)


def changes(engine: Engine, steps: Steps, terminated: str | None = None) -> str:
    """SQL for the changes in some steps. It costs only those steps.

    `terminated` is SQL for the `award_id` and `action_date` of the terminations to show. The steps must then reach the
    end of their history.
    """
    if steps.awards:  # these are few, so they are worked out here, once
        return engine.create_table(_of_some_awards(engine, steps, terminated))
    rows = f"(FROM {steps.scan.table(COMPARED.name, steps.releases)} UNION ALL BY NAME {_added(steps)})"
    if not terminated:
        return rows
    ended = f"FROM {engine.create_table(f'SELECT DISTINCT award_id FROM {terminated}')}"
    theirs = changes(engine, replace(steps, awards=ended), terminated)
    return f"(FROM {rows} ANTI JOIN ({ended}) USING (award_id) UNION ALL FROM {theirs})"


def described(steps: Steps) -> str:
    """The memberships, with the columns that say whose award it is under the names that they have in `changes`."""
    values = ", ".join(f"{_role(steps.feed, role)} AS {role}" for role in (*_UNCARRIED_ROLES, "agency", "agency_id"))
    return f"(SELECT *, {values} FROM {steps.seen(**naming_columns(steps.feed))})"


def naming_columns(feed: Feed) -> dict[str, str]:
    """The source columns that a change shows and the fold does not carry."""
    return {f"source_{role}": column for role, column in feed.columns.filled().items() if role in _UNCARRIED_ROLES}


def _role(feed: Feed, role: str, suffix: str = "") -> str:
    """SQL for a role's value in step rows. It is NULL if the feed lacks the role."""
    column = feed.columns.filled().get(role)
    text = f"{'source' if role in _UNCARRIED_ROLES else ''}_{role}{suffix}" if column else sql.literal(None)
    if role not in DATE_ROLES:
        return text
    if suffix and casefold(column or "") in feed.bookkeeping_columns:  # which is never compared
        text = f"CASE WHEN label = 'left' THEN {text} END"
    return sql.day(text, feed.date_rewrites)


def _added(steps: Steps) -> str:
    feed = steps.feed
    dates = (f"{_role(feed, role)} AS {role}" for role in DATE_ROLES)
    amounts = (f"{sql.name(name)}, {sql.name(name)} AS {name}_change" for name in feed.measures)
    return f"""
        SELECT edition, left(edition, 10)::DATE AS edition_date, award_id, {", ".join(_DESCRIBING)},
               [CASE WHEN {is_unmatched_row(feed)} THEN 'unmatched' ELSE 'added' END] AS signals,
               _release, _position AS _first, 'new' AS _label,
               {", ".join([*dates, *amounts])}
        FROM {described(steps)} ANTI JOIN {steps.links} USING (_position)
    """


def _compared(steps: Steps) -> str:
    may_have_changed = "_previous IS NOT NULL AND (label <> 'unchanged' OR is_return OR NOT _is_alike)"
    rows = f"SELECT *, NULL::DATE AS terminated_on FROM {steps.linked(**naming_columns(steps.feed))}"
    return _with_signals(steps, f"{rows} WHERE {may_have_changed}")


def _of_some_awards(engine: Engine, steps: Steps, terminated: str | None) -> str:
    rows = steps.linked(**naming_columns(steps.feed))
    if not (terminated and steps.releases):
        return _with_signals(steps, f"SELECT *, NULL::DATE AS terminated_on FROM {rows}")
    # `_since` is the release of the award's step before this one. For one that returns, that step was its leaving.
    previous = release_of("_previous")
    rows = f"SELECT *, CASE WHEN is_return THEN {previous} + 1 ELSE {previous} END AS _since FROM {rows}"
    if last_seen := _last_memberships(engine, steps, terminated):
        rows += f" UNION ALL BY NAME {_unobserved(steps, terminated, last_seen)}"
    # An award's first step on or after the day carries a termination. The newest edition takes any later one.
    is_due = f"day <= left(step.edition, 10)::DATE OR step._release = {steps.releases[-1]}"
    is_shown_here = f"coalesce(day > since.edition_date, true) AND ({is_due})"
    return _with_signals(
        steps,
        f"""
            SELECT step.*, list_max(list_filter(ended.days, lambda day: {is_shown_here})) AS terminated_on
            FROM ({rows}) AS step
            LEFT JOIN {steps.editions} AS since ON since._release = step._since
            LEFT JOIN (SELECT award_id, list(action_date) AS days FROM {terminated} GROUP BY award_id) AS ended
                ON ended.award_id = step.award_id
        """,
    )


def _with_signals(steps: Steps, rows: str) -> str:
    """Those of some step rows that are changes. Where a value is known again, `_before` is the last one known."""
    feed = steps.feed
    roles = (
        f"{_role(feed, role, suffix)} AS {role}{suffix}"
        for role in (*_UNCARRIED_ROLES, *CARRIED_ROLES)
        for suffix in ("", "_before")
    )
    is_known_again = " OR ".join(f"{name} IS NOT NULL AND {name}_before IS NULL" for name in WATCHED)
    last_known = _last_known(steps, f"SELECT _first FROM step WHERE _previous IS NOT NULL AND ({is_known_again})")
    moved = " OR ".join(f"{sql.name(name)} IS DISTINCT FROM {name}_before" for name in feed.measures)
    moved += f" OR {supplier(feed)} IS DISTINCT FROM {supplier(feed, '_before')}"
    befores = (
        f"CASE WHEN step.{value} IS NOT NULL AND {value}_before IS NULL THEN known.{name} ELSE {name}_before END "
        f"AS {name}_before"
        for name, value in {**{name: name for name in WATCHED}, "supplier_name": "supplier_id"}.items()
    )
    describing = (
        f"CASE WHEN label IN ('left', 'absent') THEN {name}_before ELSE {name} END AS {name}" for name in _DESCRIBING
    )
    amounts = (f"{sql.name(name)}, {name}_before, {name}_change" for name in feed.measures)
    return f"""
        WITH step AS MATERIALIZED (
            SELECT *, {", ".join(roles)} FROM ({rows})
        ),
        measured AS (
            SELECT *, {", ".join(map(_effect, feed.measures))},
                   label = 'updated' OR (label = 'unchanged' AND ({moved})) AS _has_changed
            FROM step
        ),
        compared AS (
            SELECT step.* REPLACE ({", ".join(befores)})
            FROM measured AS step
            LEFT JOIN ({last_known}) AS known ON known._position = step._position
        )
        SELECT change.edition, left(change.edition, 10)::DATE AS edition_date, previous.edition AS previous_edition,
               previous.edition_date AS previous_edition_date, award_id, {", ".join(describing)},
               CASE WHEN len(_signals) > 0 THEN _signals ELSE ['other'] END AS signals, {", ".join(amounts)},
               end_date, end_date_before, modified, modified_before, terminated_on,
               supplier_id_before, supplier_name_before, agency_before, agency_id_before,
               _digest, _digest_before, change._release, _first, label AS _label
        FROM (SELECT *, {signals_of(feed)} AS _signals FROM compared) AS change
        LEFT JOIN {steps.editions} AS previous ON previous._release = {release_of("change._previous")}
        WHERE len(_signals) > 0 OR _has_changed
    """


def _effect(measure: str) -> str:
    """A change's effect on the total, in which a blank or unparsed value is 0."""
    came, went = sql.name(measure), f"CASE WHEN replaces THEN {measure}_before END"
    return f"coalesce({came} - {went}, {came}, -{went}) AS {measure}_change"


def _last_known(steps: Steps, awards: str) -> str:
    """The last value known before each link of some awards, whose `_first` positions some SQL gives.

    When a value turns blank, the link has what it was. So the links alone are enough.
    """
    values = {name: f"{name}_before" for name in WATCHED}
    values["supplier_name"] = "CASE WHEN supplier_id_before IS NOT NULL THEN supplier_name_before END"
    values |= {role: _role(steps.feed, role, "_before") for role in DATE_ROLES}
    last = (f"last_value({value} IGNORE NULLS) OVER award AS {name}" for name, value in values.items())
    return f"""
        SELECT _position, {", ".join(last)} FROM {steps.links_so_far} WHERE NOT _is_alike AND _first IN ({awards})
        WINDOW award AS (PARTITION BY _first ORDER BY _position ROWS UNBOUNDED PRECEDING)
    """


def _unobserved(steps: Steps, terminated: str, last_seen: str) -> str:
    """A step that moves nothing, for an award that has had none since it was terminated.

    It is in the first edition on or after that day, or else in the newest.
    """
    names = [*carried(steps.feed), *naming_columns(steps.feed)]
    if steps.feed.is_snapshot:  # the award is off the list, and its last step was to leave
        last_step = "seen._release + 1"
        values = ["'absent' AS label", "false AS replaces"]
    else:
        last_step = "seen._release"
        values = ["'unchanged' AS label", "true AS replaces", *(f"seen.{sql.name(name)}" for name in names)]
    values += [f"seen.{sql.name(name)} AS {name}_before" for name in names]
    return f"""
        SELECT DISTINCT placed.edition, placed._release, placed._release - 1 AS _since, seen.award_id,
               false AS is_return, false AS is_unmatched, seen._position AS _previous, {", ".join(values)}
        FROM {last_seen} AS seen
        JOIN (
            SELECT award_id, coalesce(later._release, {steps.releases[-1]}) AS _release FROM {terminated}
            ASOF LEFT JOIN (SELECT edition_date, min(_release) AS _release FROM {steps.editions} GROUP BY ALL) AS later
                ON action_date <= later.edition_date
        ) AS ended ON ended.award_id = seen.award_id
        JOIN {steps.editions} AS placed ON placed._release = ended._release
        WHERE placed._release >= {steps.releases.start} AND placed._release > {last_step}
    """


def _last_memberships(engine: Engine, steps: Steps, terminated: str) -> str | None:
    """Those of the awards that were terminated since the steps began, from only their own segments."""
    awards = f"SELECT DISTINCT award_id FROM {terminated} WHERE award_id IN ({steps.awards})"
    if steps.releases.start:
        day_before = steps.scan.history.releases[steps.releases.start - 1].edition[:10]
        awards += f" AND action_date > {sql.literal(day_before)}::DATE"
    if not engine.value(f"SELECT EXISTS ({awards})"):
        return None
    positions = engine.create_table(f"SELECT _position FROM {steps.last_seen(awards)}")
    seen = steps.seen_in(engine.releases_at("_position", positions), naming_columns(steps.feed))
    return f"(FROM {seen} SEMI JOIN {positions} USING (_position))"


def _select(engine: Engine, scan: Scan) -> str:
    rows = changes(engine, Steps(scan, scan.releases), terminations(scan))
    return (
        f"SELECT * EXCLUDE (_digest, _digest_before, _release, _first, _label, {', '.join(PARENT_ROLES)}) FROM {rows}"
    )


COMPARED = Projector("_changes", 1, step=_compared)
CHANGES = ComputedView("changes", 2, _select)

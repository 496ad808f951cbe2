"""One row per award and edition in which it was added, changed, left, returned or was terminated, with its signals.

It keeps no rows: they are the steps' own, and terminations come from transactions, which no part's position covers.
"""

from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.formats import DAY
from projections.engine import sql
from projections.engine.fold import carried
from projections.engine.positions import release_of
from projections.engine.scan import Scan
from projections.engine.steps import Steps
from projections.projector import Projector
from projections.projectors.transactions import standing_transactions

# Each signal's condition, and the role without which a feed never gives it.
_RULES = {
    "added": ("label = 'new'", None),
    "left": ("label = 'left'", None),
    "returned": ("is_return", None),
    "raised": ("obligated > obligated_before", "obligated"),
    "cut": ("obligated < obligated_before", "obligated"),
    "ceiling_raised": ("potential_value > potential_value_before", "potential_value"),
    "ceiling_cut": ("potential_value < potential_value_before", "potential_value"),
    "extended": ("end_date > end_date_before", "end_date"),
    "ended_earlier": ("end_date < end_date_before", "end_date"),
    "supplier_changed": ("supplier_id <> supplier_id_before", "supplier_id"),
    "went_back": ("modified < modified_before", "modified"),
    "terminated": ("terminated_on IS NOT NULL", None),
}
SIGNALS = (*_RULES, "other")
SIGNAL_ROLES = {signal: role for signal, (_, role) in _RULES.items() if role}

_TEXT_ROLES = ("piid", "agency", "agency_id", "url")
_DATE_ROLES = ("end_date", "modified")

# USAspending's action types. The two kinds of award share letters, but not their meanings.
_IS_TERMINATION = """
    CASE WHEN starts_with(award_id, 'ASST_') THEN action_type_code IN ('C1', 'C2', 'C3', 'C4')
         ELSE action_type_code IN ('E', 'F', 'X') END
"""


def role_columns(feed: Feed) -> dict[str, str]:
    """The source columns that a change shows or compares, by their roles."""
    return {role: column for role, column in feed.columns.filled().items() if role in _TEXT_ROLES + _DATE_ROLES}


def terminations(scan: Scan) -> str | None:
    """SQL for the `award_id` and `action_date` of each stored termination. None if no transactions are stored."""
    if not scan.history.retrievals:
        return None
    return f"(SELECT DISTINCT award_id, action_date FROM ({standing_transactions(scan)}) WHERE {_IS_TERMINATION})"


def changes_in(steps: Steps, terminated: str | None) -> str:
    """SQL for the changes in a run of releases, which must reach the end of its history. It costs only that run."""
    return _changes_of(steps, steps.rows(**role_columns(steps.feed)), terminated)


def changes_at_hand(steps: Steps, terminated: str | None) -> str:
    """Like `changes_in`, for a caller with many queries. What takes comparing is worked out once, into a table.

    Most changes of a long run only add an award. Those would fill the memory, so they stay in their segments.
    """
    feed, roles = steps.feed, role_columns(steps.feed)
    is_ended = f"award_id IN (SELECT award_id FROM {terminated})" if terminated else "false"
    rows = f"(FROM {steps.rows(**roles)} WHERE _previous IS NOT NULL OR {is_ended})"
    compared = sql.create_table(steps.scan.connection, f"FROM {_changes_of(steps, rows, terminated)}")
    values = [f"{_day(role, feed)} AS {role}" if role in _DATE_ROLES else role for role in roles]
    values += [f"{name}, {name} AS {name}_change" for name in feed.measures]
    return f"""(
        FROM {compared}
        UNION ALL BY NAME
        SELECT edition, left(edition, 10)::DATE AS edition_date, award_id, supplier_id, supplier_name,
               ['added'] AS signals, {", ".join(values)}
        FROM {steps.seen(**roles)} ANTI JOIN {steps.links} USING (_position) WHERE NOT {is_ended}
    )"""


def changes_among(scan: Scan, rows: str, terminated: str | None) -> str:
    """SQL for all changes of a few awards, from what `steps_of` gives for them with the `role_columns`."""
    earlier = "OVER (PARTITION BY award_id ORDER BY _release ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    twins = []
    for role, column in role_columns(scan.feed).items():
        before = f"arg_max_null({role}, _position) {earlier}"
        if casefold(column) in scan.feed.bookkeeping_columns:  # as in `Steps.rows`
            before = f"CASE WHEN label = 'left' THEN {before} END"
        twins.append(f"{before} AS {role}_before")
    last_seen = f"(FROM {rows} QUALIFY _position = max(_position) OVER (PARTITION BY award_id))"
    return _changes(scan, scan.releases, f"(SELECT {', '.join(['*', *twins])} FROM {rows})", terminated, last_seen)


def _changes_of(steps: Steps, rows: str, terminated: str | None) -> str:
    last_seen = _last_seen(steps, terminated) if terminated and steps.run else None
    return _changes(steps.scan, steps.run, rows, terminated, last_seen)


def _changes(scan: Scan, run: range, rows: str, terminated: str | None, last_seen: str | None) -> str:
    """The step rows that are changes, with their signals. `last_seen` has the last membership of terminated awards."""
    feed = scan.feed
    # `_since` is the release of the award's step before this one. For one that returns, that step was its leaving.
    previous = release_of("_previous")
    rows = f"SELECT *, CASE WHEN is_return THEN {previous} + 1 ELSE {previous} END AS _since FROM {rows}"
    if terminated and last_seen:
        rows += f" UNION ALL BY NAME {_unobserved(scan, run, terminated, last_seen)}"
    conditions = (f"CASE WHEN {condition} THEN '{signal}' END" for signal, (condition, _) in _RULES.items())
    moved = (f"{name} IS DISTINCT FROM {name}_before" for name in ("supplier_id", *feed.measures))
    described = (
        f"CASE WHEN label IN ('left', 'absent') THEN {name}_before ELSE {name} END AS {name}"
        for name in ("piid", "supplier_id", "supplier_name", "agency", "agency_id", "url")
    )
    return f"""(
        SELECT edition, edition_date, previous_edition, previous_edition_date, award_id, {", ".join(described)},
               CASE WHEN len(_signals) > 0 THEN _signals ELSE ['other'] END AS signals,
               {", ".join(map(_measure, feed.measures))},
               end_date, end_date_before, modified, modified_before, terminated_on,
               supplier_id_before, supplier_name_before, agency_before, agency_id_before, _digest, _digest_before
        FROM (
            SELECT *, list_filter([{", ".join(conditions)}], lambda signal: signal IS NOT NULL) AS _signals
            FROM ({_typed(scan, rows, terminated)})
        )
        WHERE len(_signals) > 0 OR label = 'updated' OR (label = 'unchanged' AND ({" OR ".join(moved)}))
    )"""


def _measure(name: str) -> str:
    """A measure's three columns. `_change` is the effect on the total, where a blank or unparsed value is 0."""
    went = f"CASE WHEN replaces THEN {name}_before END"
    return f"{name}, {name}_before, coalesce({name} - {went}, {name}, -{went}) AS {name}_change"


def _typed(scan: Scan, rows: str, terminated: str | None) -> str:
    """Step rows with their dates, and with every role, whether or not the feed has it."""
    present = role_columns(scan.feed)
    values = {}
    for role in _TEXT_ROLES + _DATE_ROLES:
        for name in (role, f"{role}_before"):
            text = f"step.{name}" if role in present else sql.literal(None)
            values[name] = _day(text, scan.feed) if role in _DATE_ROLES else text
    joins = [f"LEFT JOIN {scan.editions} AS previous ON previous._release = {release_of('step._previous')}"]
    values["terminated_on"] = "NULL::DATE"
    if terminated:
        # An award's first step on or after the day carries a termination. The newest edition takes any later one.
        joins += [
            f"LEFT JOIN {scan.editions} AS since ON since._release = step._since",
            f"LEFT JOIN (SELECT award_id, list(action_date) AS days FROM {terminated} GROUP BY award_id) AS ended "
            "ON ended.award_id = step.award_id",
        ]
        is_due = f"day <= left(step.edition, 10)::DATE OR step._release = {len(scan.releases) - 1}"
        is_carried = f"coalesce(day > since.edition_date, true) AND ({is_due})"
        values["terminated_on"] = f"list_max(list_filter(ended.days, lambda day: {is_carried}))"
    own = ["edition", "award_id", "label", "is_return", "replaces", "_digest", "_digest_before"]
    for name in ("supplier_id", "supplier_name", *scan.feed.measures):
        own += [name, f"{name}_before"]
    return f"""
        SELECT {", ".join(f"step.{name}" for name in own)}, left(step.edition, 10)::DATE AS edition_date,
               previous.edition AS previous_edition, previous.edition_date AS previous_edition_date,
               {", ".join(f"{value} AS {name}" for name, value in values.items())}
        FROM ({rows}) AS step {" ".join(joins)}
    """


def _day(text: str, feed: Feed) -> str:
    return f"try_cast(regexp_extract({sql.rewritten(text, feed.date_rewrites)}, {sql.literal(DAY)}, 1) AS DATE)"


def _unobserved(scan: Scan, run: range, terminated: str, last_seen: str) -> str:
    """A step that moves nothing, for an award that has had none since it was terminated.

    It is in the first edition on or after that day, or else in the newest.
    """
    newest = len(scan.releases) - 1
    names = [*carried(scan.feed), *role_columns(scan.feed)]
    if scan.feed.is_snapshot:  # the award is off the list, and its last step was to leave
        last_step = "seen._release + 1"
        values = ["'absent' AS label", "false AS replaces", *(f"NULL AS {name}" for name in names)]
    else:
        last_step = "seen._release"
        values = ["'unchanged' AS label", "true AS replaces", *(f"seen.{name}" for name in names)]
    values += [f"seen.{name} AS {name}_before" for name in names]
    return f"""
        SELECT DISTINCT placed.edition, placed._release, placed._release - 1 AS _since, seen.award_id,
               false AS is_return, seen._position AS _previous, {", ".join(values)}
        FROM {last_seen} AS seen
        JOIN (
            SELECT award_id, coalesce(later._release, {newest}) AS _release FROM {terminated}
            ASOF LEFT JOIN (SELECT edition_date, min(_release) AS _release FROM {scan.editions} GROUP BY ALL) AS later
                ON action_date <= later.edition_date
        ) AS ended ON ended.award_id = seen.award_id
        JOIN {scan.editions} AS placed ON placed._release = ended._release
        WHERE placed._release >= {run.start} AND placed._release > {last_step}
    """


def _last_seen(steps: Steps, terminated: str) -> str | None:
    """The last memberships of the awards that were terminated since the run began, from only their own segments."""
    scan, run = steps.scan, steps.run
    conditions = [f"award_id IN ({steps.awards})" if steps.awards else "true"]
    if run.start:
        conditions.append(f"action_date > {sql.literal(scan.history.releases[run.start - 1].edition[:10])}::DATE")
    select = f"SELECT DISTINCT award_id FROM {terminated} WHERE {' AND '.join(conditions)}"
    if not scan.connection.sql(f"{select} LIMIT 1").fetchall():
        return None
    heads = steps.projections.fold.heads_of(select, run.stop)
    positions = sql.create_table(scan.connection, f"SELECT _position FROM {heads}")
    holding = sql.distinct(scan.connection, release_of("_position"), positions)
    seen = scan.narrow(holding, columns=role_columns(scan.feed))
    return f"(FROM {seen} SEMI JOIN {positions} USING (_position))"


def _present(steps: Steps, _: str) -> str:
    return f"SELECT * EXCLUDE (_digest, _digest_before) FROM {changes_in(steps, terminations(steps.scan))}"


CHANGES = Projector("changes", 1, present=_present)

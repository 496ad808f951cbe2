"""What the report says of changes: their groups, the largest movements, and the ones to review."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

from msgspec import Struct, convert

from ledger.model.feeds.feed import FIELD_GROUPS
from projections.engine import sql
from projections.engine.comparing import field_groups
from projections.timeline import FieldChange
from projections.views import Views

MOVEMENTS = 10
QUEUE = 1000
FIELDS_EACH = 6
VALUE_LENGTH = 100
ROUTINE_PERCENT, ROUTINE_LEAST = 90, 20  # a routine field changes in this share of updates, and at least so many

# A change has each of these that fits it, and is ranked under the first.
REASONS = {
    "Hash unchanged": "NOT is_update",
    "Supplier changed": "supplier_changed",
    "Deobligation": "net_change < 0",
    "Rise": "net_change > 0",
    "Amount missing": "(obligated IS NULL) <> (previous_obligated IS NULL)",
}
_OTHER = "Other fields"


class Change(Struct, kw_only=True):
    """An observation that differs from the one before it."""

    award_id: str
    edition: str
    previous_edition: str
    piid: str | None
    supplier_name: str | None
    previous_obligated: Decimal | None
    obligated: Decimal | None
    net_change: Decimal | None
    reasons: list[str]
    field_names: list[str] = []
    fields: list[FieldChange] = []  # excerpts of the first few


class Movements(Struct, frozen=True):
    count: int
    total: Decimal | None
    largest: list[Change]


class Group(Struct, frozen=True):
    name: str
    updates: int
    fields: dict[str, int]  # how many updates changed each, the commonest first


class Changes(Struct, frozen=True, kw_only=True):
    count: int
    unhashed: int
    groups: list[Group]
    routine: Group | None  # its `updates` are those that changed nothing else
    rises: Movements
    deobligations: Movements
    queue: list[Change]
    queue_reasons: list[str]
    queue_fields: dict[str, list[str]]  # by group


def changes(views: Views) -> Changes:
    for name in ("field_changes", "unhashed_changes"):
        views.relation(name)
    with views.working("Ranking changes"):
        views.connection.execute(f"CREATE OR REPLACE TEMP TABLE _changes AS {_changes(views)}")
        (counts,) = _rows(views, "SELECT count(*) AS count, count(*) FILTER (NOT is_update) AS unhashed FROM _changes")
        queue, queue_fields = _queue(views)
        groups, routine = _groups(views)
        return Changes(
            **counts,
            groups=groups,
            routine=routine,
            rises=_movements(views, "net_change > 0"),
            deobligations=_movements(views, "net_change < 0"),
            queue=queue,
            queue_reasons=[name for name in (*REASONS, _OTHER) if any(name in each.reasons for each in queue)],
            queue_fields=queue_fields,
        )


def _changes(views: Views) -> str:
    steps = views.projecting.steps()
    cases = ", ".join(f"CASE WHEN {condition} THEN {sql.literal(name)} END" for name, condition in REASONS.items())
    return f"""
        SELECT *, coalesce({cases}, '{_OTHER}') AS first_reason,
               list_filter([first_reason, {cases}], lambda name, n: n = 1 OR name <> first_reason) AS reasons
        FROM (
            SELECT award_id, step.edition, previous.edition AS previous_edition, obligated, piid, supplier_name,
                   label = 'updated' AS is_update, obligated_before AS previous_obligated,
                   obligated - obligated_before AS net_change,
                   supplier_id IS DISTINCT FROM supplier_id_before AS supplier_changed
            FROM {steps.rows(piid=steps.feed.columns.piid)} AS step
            JOIN {steps.scan.editions} AS previous ON previous._release = step._previous >> 32
            WHERE label = 'updated' OR (award_id, step.edition) IN (SELECT award_id, edition FROM unhashed_changes)
        )
    """


def _groups(views: Views) -> tuple[list[Group], Group | None]:
    """A field such as a modification stamp would fill its group's bar and hide the rest, so it is set apart."""
    updates = "count(DISTINCT (award_id, edition))"
    (all_,) = _rows(views, f"SELECT {updates} AS n FROM field_changes")
    least = max(ROUTINE_LEAST, all_["n"] * ROUTINE_PERCENT / 100)
    routine: dict[str, int] = {}
    fields: dict[str, dict[str, int]] = defaultdict(dict)
    for row in _rows(views, "SELECT field_group, field, count(*) AS n FROM field_changes GROUP BY ALL ORDER BY -n, 2"):
        is_routine = row["n"] >= least and row["field_group"] != "financial"  # money is never routine
        (routine if is_routine else fields[row["field_group"]])[row["field"]] = row["n"]
    rest = f"FROM field_changes WHERE NOT list_contains([{', '.join(map(sql.literal, routine))}]::VARCHAR[], field)"
    counts = _rows(views, f"SELECT field_group, {updates} AS n {rest} GROUP BY 1 ORDER BY -n, 1")
    (others,) = _rows(views, f"SELECT {updates} AS n {rest}")
    groups = [Group(row["field_group"], row["n"], fields[row["field_group"]]) for row in counts]
    return groups, Group("routine", all_["n"] - others["n"], routine) if routine else None


def _movements(views: Views, condition: str) -> Movements:
    (sums,) = _rows(views, f"SELECT count(*) AS count, sum(net_change) AS total FROM _changes WHERE {condition}")
    largest = f"FROM _changes WHERE {condition} ORDER BY abs(net_change) DESC, edition DESC, award_id LIMIT {MOVEMENTS}"
    return Movements(**sums, largest=convert(_rows(views, largest), list[Change]))


def _queue(views: Views) -> tuple[list[Change], dict[str, list[str]]]:
    """The reasons take turns, or large amounts would crowd out every change that moves no money."""
    size = "abs(net_change) DESC NULLS LAST, obligated DESC NULLS LAST, edition DESC, award_id"
    views.connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE _queue AS
        FROM _changes ORDER BY row_number() OVER (PARTITION BY first_reason ORDER BY {size}), first_reason
        LIMIT {QUEUE}
    """)
    listed = convert(_rows(views, f"FROM _queue ORDER BY edition DESC, {size}"), list[Change])
    queue = {(each.award_id, each.edition): each for each in listed}
    fields = views.connection.execute(
        f"""
        SELECT award_id, edition, field, field_group, "before", "after"
        FROM (FROM field_changes UNION ALL FROM unhashed_changes) SEMI JOIN _queue USING (award_id, edition)
        ORDER BY list_position({[*FIELD_GROUPS]}, field_group), list_position(?::VARCHAR[], field)
    """,
        [[*field_groups(views.scan)]],
    )
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    while row := fields.fetchone():  # one by one, since a value may be long
        change, field = queue[row[:2]], FieldChange(*row[2:])
        groups[field.field_group][field.field] = None
        change.field_names.append(field.field)
        if len(change.fields) < FIELDS_EACH:
            change.fields.append(field.excerpt(VALUE_LENGTH))
    return listed, {group: [*names] for group, names in groups.items()}


def _rows(views: Views, select: str) -> list[dict[str, Any]]:
    return sql.dictionaries(views.connection.sql(select))

"""Which fields a period's changes touched, by group."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from msgspec import Struct

from ledger.model.feeds.feed import FIELD_GROUPS
from projections.engine.engine import Engine
from projections.scanning import sql
from projections.spans.span import Span

# A field is routine if it is in this share of the changes, and in at least this many.
ROUTINE_PERCENT = 90
ROUTINE_LEAST = 20


class Group(NamedTuple):
    name: str
    changes: int
    fields: dict[str, int]  # how many changes touched each, the commonest first


class Fields(Struct, frozen=True, kw_only=True):
    table: str  # of the changes' fields, with the columns of `field_changes`
    changes: int  # that have any
    names: dict[str, list[str]]  # by group
    groups: list[Group]
    routine: dict[str, int]  # how many changes touched each routine field
    only_routine: int  # changes that touched no other
    unhashed: int | None  # rows of all awards that differ from the one before, though their hash is the same


def fields_of(span: Span, rows: str, *, is_filtered: bool) -> Fields:
    """A field such as a modification stamp would fill its group's bar and hide the rest, so it is set apart."""
    engine, steps = span.engine, span.comparison.new
    if span.lasted:
        steps = replace(steps, releases=span.began, awards=None)
    hashed, unhashed = steps.view("field_changes"), steps.view("unhashed_changes")
    both = f"(FROM {hashed} UNION ALL FROM {unhashed})"
    table = engine.create_table(f"FROM {both} SEMI JOIN {_seen_before(rows)} USING (award_id, edition)")
    changes = _count_changes(engine, table)
    least = max(ROUTINE_LEAST, changes * ROUTINE_PERCENT / 100)
    routine: dict[str, int] = {}
    ordinary: dict[str, dict[str, int]] = defaultdict(dict)
    names: dict[str, list[str]] = defaultdict(list)
    commonest = f"SELECT field_group, field, count(*) AS times FROM {table} GROUP BY ALL ORDER BY times DESC, field"
    for group, field, times in engine.sql(commonest).fetchall():
        if times >= least and group != "financial":  # money is never routine
            routine[field] = times
        else:
            ordinary[group][field] = times
        names[group].append(field)

    rest = f"(FROM {table} WHERE NOT list_contains({sql.texts(routine)}, field))"
    by_group = f"""
        SELECT field_group, count(DISTINCT (award_id, edition)) AS times FROM {rest}
        GROUP BY field_group ORDER BY times DESC, field_group
    """
    no_change = f"{unhashed} ANTI JOIN {_seen_before(span.changes)} USING (award_id, edition)"
    return Fields(
        table=table,
        changes=changes,
        names={group: sorted(names[group]) for group in FIELD_GROUPS if group in names},
        groups=[Group(group, times, ordinary[group]) for group, times in engine.sql(by_group).fetchall()],
        routine=routine,
        only_routine=changes - _count_changes(engine, rest) if routine else 0,
        unhashed=None if is_filtered else _count_changes(engine, no_change),
    )


def _seen_before(changes: str) -> str:
    """Only these can have fields, and they are found without reading a segment."""
    return f"(FROM {changes} WHERE previous_edition IS NOT NULL)"


def _count_changes(engine: Engine, fields: str) -> int:
    return int(engine.value(f"SELECT count(DISTINCT (award_id, edition)) FROM {fields}"))

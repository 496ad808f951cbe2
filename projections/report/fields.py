"""Which fields a period's changes touched, by group."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct

from ledger.model.feeds.feed import FIELD_GROUPS
from projections.engine import sql
from projections.spans import Span

ROUTINE_PERCENT, ROUTINE_LEAST = 90, 20  # a routine field is in this share of the changes, and in at least so many


class Group(NamedTuple):
    name: str
    changes: int
    fields: dict[str, int]  # how many changes touched each, the commonest first


class Fields(Struct, frozen=True, kw_only=True):
    table: str  # of the changes' fields, with the columns of `field_changes`
    changes: int  # that have any
    names: dict[str, list[str]]  # by group
    groups: list[Group]
    routine: dict[str, int]
    only_routine: int
    unhashed: int  # rows that differ from the one before, and are no change since their hash is the same


def fields_of(span: Span, rows: str) -> Fields:
    """A field such as a modification stamp would fill its group's bar and hide the rest, so it is set apart."""
    connection, steps = span.views.connection, span.comparison.new
    hashed, unhashed = steps.view("field_changes"), steps.view("unhashed_changes")
    seen_before = f"(FROM {rows} WHERE previous_edition IS NOT NULL)"
    table = sql.create_table(
        connection, f"FROM (FROM {hashed} UNION ALL FROM {unhashed}) SEMI JOIN {seen_before} USING (award_id, edition)"
    )

    def count(fields: str) -> int:
        return int(connection.sql(f"SELECT count(DISTINCT (award_id, edition)) FROM {fields}").fetchall()[0][0])

    changes = count(table)
    least = max(ROUTINE_LEAST, changes * ROUTINE_PERCENT / 100)
    routine: dict[str, int] = {}
    ordinary: dict[str, dict[str, int]] = defaultdict(dict)
    names: dict[str, list[str]] = defaultdict(list)
    commonest = f"SELECT field_group, field, count(*) AS times FROM {table} GROUP BY ALL ORDER BY times DESC, field"
    for group, field, times in connection.sql(commonest).fetchall():
        is_routine = times >= least and group != "financial"  # money is never routine
        (routine if is_routine else ordinary[group])[field] = times
        names[group].append(field)

    rest = f"(FROM {table} WHERE NOT list_contains([{', '.join(map(sql.literal, routine))}]::VARCHAR[], field))"
    by_group = f"""
        SELECT field_group, count(DISTINCT (award_id, edition)) AS times FROM {rest}
        GROUP BY field_group ORDER BY times DESC, field_group
    """
    return Fields(
        table=table,
        changes=changes,
        names={group: sorted(names[group]) for group in FIELD_GROUPS if group in names},
        groups=[Group(group, times, ordinary[group]) for group, times in connection.sql(by_group).fetchall()],
        routine=routine,
        only_routine=changes - count(rest),
        unhashed=count(f"{unhashed} ANTI JOIN {span.gained} USING (award_id, edition)"),
    )

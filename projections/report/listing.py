"""The list of changes: which of them fit in one file, and the form in which its script reads them."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import count
from typing import Any

from msgspec import Struct

from ledger.model.feeds.feed import FIELD_GROUPS
from projections.engine.engine import Engine
from projections.report import wording
from projections.report.change import Change, read_changes, shown_columns
from projections.report.period import Period
from projections.scanning.fields import field_groups
from projections.timeline import FieldChange

MOST_CHANGES = 150_000
MOST_CHARACTERS = 8_000_000  # of old and new values, which are never cut
MOST_OF_A_KIND = (5000, 1000, 100, 10, 1, 0)  # past either limit, the first of these that fits
_FIELD_OVERHEAD = 12  # characters of JSON

_LARGEST_FIRST = "coalesce(abs(_effect), 0) DESC, obligated DESC NULLS LAST, edition DESC, award_id"
_NEWEST_FIRST = "edition DESC, award_id"


class Listing(Struct, frozen=True, kw_only=True):
    changes: list[Change]
    left_out: int
    most_of_a_kind: int | None  # None if all changes fit
    whole_kinds: list[str]  # the signals of which no change was left out
    has_obligations: bool

    def packed(self) -> dict[str, Any]:
        """For `unpack` in filters.js. A value that many rows share is stored once, and they give its number."""
        numbers: dict[Hashable, int] = defaultdict(count().__next__)
        shared = numbers.__getitem__
        rows = [
            (
                each.award_id,
                each.piid,
                each.effect,
                each.move,
                each.obligated_before,
                each.obligated,
                shared((each.rest_kind, each.rest_outcome, each.move_kind, each.move_outcome)),
                shared(each.edition),
                shared((each.supplier_id, each.supplier_name, each.supplier_parent_name, each.supplier_parent_uei)),
                shared(each.agency),
                shared(_around_id(each.link, each.award_id)),
                shared(tuple(each.signals)),
                shared(each.notes),
                [(shared((field.field, field.field_group)), field.before, field.after) for field in each.fields],
            )
            for each in self.changes
        ]
        return {
            "rows": rows,
            "shared": list(numbers),
            "days": {edition: wording.day(edition) for edition in sorted({each.edition for each in self.changes})},
            "signal_words": wording.SIGNAL_WORDS,
            "left_out": self.left_out,
            "whole_kinds": self.whole_kinds,
            "has_obligations": self.has_obligations,
        }


def listing_of(engine: Engine, period: Period, fields: str) -> Listing:
    has_obligations = bool(engine.history.feed.columns.obligated)
    order = _LARGEST_FIRST if has_obligations else _NEWEST_FIRST
    rows, most_of_a_kind = _fitting(engine, period, fields, order)
    changes = read_changes(engine, rows, order)
    _add_fields(engine, changes, f"{fields} SEMI JOIN {rows} USING (award_id, edition)")
    listed = Counter(signal for change in changes for signal in change.signals)
    return Listing(
        changes=changes,
        left_out=period.count - len(changes),
        most_of_a_kind=most_of_a_kind,
        whole_kinds=[signal for signal, changes in period.signals.items() if listed[signal] == changes],
        has_obligations=has_obligations,
    )


def _fitting(engine: Engine, period: Period, fields: str, order: str) -> tuple[str, int | None]:
    """SQL for the changes that fit in the file, and how many of each kind that is, unless it is all.

    Each kind has its share, or large amounts would crowd out every change that moves no money.
    """

    def fits(rows: str) -> bool:
        size = f"""{_FIELD_OVERHEAD} + length(concat("before", "after"))"""
        select = f"SELECT coalesce(sum({size}), 0) FROM {fields} SEMI JOIN {rows} USING (award_id, edition)"
        return bool(engine.value(select) <= MOST_CHARACTERS)

    rows = f"(SELECT {shown_columns(engine.history.feed)} FROM {period.rows})"
    if period.count <= MOST_CHANGES and fits(rows):
        return rows, None
    for most in MOST_OF_A_KIND:
        kinds = (
            f"(FROM {rows} WHERE '{kind}' IN signals ORDER BY abs(if(_move_kind = '{kind}', _move, 0)) DESC, {order} "
            f"LIMIT {most})"
            for kind in period.signals
        )
        rows = engine.create_table(" UNION ".join(kinds))  # the next try picks among these
        if fits(rows):
            break
    return rows, most


def _add_fields(engine: Engine, changes: list[Change], fields: str) -> None:
    """Give each change its fields, by group and then in the order of the source's columns."""
    columns = list(field_groups(engine.scan))
    by_key = {(change.award_id, change.edition): change for change in changes}
    select = f"""
        SELECT award_id, edition, field, field_group, "before", "after" FROM {fields}
        ORDER BY list_position({list(FIELD_GROUPS)}, field_group), list_position(?::VARCHAR[], field), field
    """
    for award_id, edition, *field in engine.execute(select, [columns]).fetchall():
        by_key[award_id, edition].fields.append(FieldChange(*field))


def _around_id(link: str | None, award_id: str) -> tuple[str, ...] | None:
    """Links tend to differ only in the award's id, so what stands around it can be shared."""
    return tuple(link.split(award_id)) if link else None

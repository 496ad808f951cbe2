"""A period's changes, added up by edition, by agency and by supplier, and their awards counted.

Most changes of a long period stay in their segments, and each query reads them again. So one query does all of it.
"""

from decimal import Decimal
from typing import NamedTuple

from projections.engine.engine import Engine

PARTIES = 8  # how many agencies, and how many suppliers, are ranked


class Tally(NamedTuple):
    """The changes of one edition that have the same signals and outcomes. The amounts are of obligations."""

    edition: str
    signals: list[str]
    changes: int
    net: Decimal  # the effect on the total
    increase: Decimal  # the part of that which raised the total
    move_outcome: str | None
    move: Decimal
    rest_outcome: str | None


class Party(NamedTuple):
    """An agency or a supplier."""

    id: str | None  # None for the changes that name none
    name: str | None
    changes: int
    net: Decimal | None
    among: int  # how many of its kind had a change


class Tallies:
    def __init__(self, engine: Engine, changes: str) -> None:
        self._engine = engine
        select = f"""
            SELECT CASE WHEN grouping(agency) = 0 THEN 'agency' WHEN grouping(supplier_id) = 0 THEN 'supplier'
                        WHEN grouping(_award) = 0 THEN 'award' ELSE 'edition' END AS kind,
                   signals, _move_outcome, _rest_outcome, agency, supplier_id, supplier_name, _award,
                   max({{edition: edition, award_id: award_id}}) AS last_change, count(*) AS changes,
                   sum(_effect) AS net, sum(_effect) FILTER (_effect > 0) AS increase, sum(_move) AS moved
            FROM {changes} GROUP BY GROUPING SETS (
                (edition, signals, _move_outcome, _rest_outcome), (_award, signals, _move_outcome, _rest_outcome),
                (agency), (supplier_id, supplier_name)
            )
        """
        self._table = engine.create_table(select)

    def by_edition(self) -> list[Tally]:
        select = f"""
            SELECT last_change.edition, signals, changes, coalesce(net, 0), coalesce(increase, 0),
                   _move_outcome, coalesce(moved, 0), _rest_outcome
            FROM {self._table} WHERE kind = 'edition'
        """
        return [Tally(*row) for row in self._engine.execute(select).fetchall()]

    def awards_by(self, names: str) -> dict[str, int]:
        """How many awards have each name in a list. `_award` is NULL for those that had only one change."""
        select = f"""
            SELECT name, count(DISTINCT _award) + coalesce(sum(changes) FILTER (_award IS NULL), 0)
            FROM (SELECT unnest({names}) AS name, _award, changes FROM {self._table} WHERE kind = 'award') GROUP BY name
        """
        return dict(self._engine.execute(select).fetchall())

    def agency_names(self) -> list[str]:
        return self._engine.distinct("agency", f"{self._table} WHERE agency IS NOT NULL")

    def top_agencies(self) -> list[Party]:
        return self._top("agency", "agency", "agency")

    def top_suppliers(self) -> list[Party]:
        return self._top("supplier", "supplier_id", "supplier_name")

    def _top(self, kind: str, key: str, name: str) -> list[Party]:
        """Those that moved most, each under its latest name. It is empty if none of them has an id."""
        select = f"""
            SELECT {key} AS party, coalesce(arg_max({name}, last_change), {key}),
                   sum(changes) AS all_changes, sum(net) AS all_net, count({key}) OVER ()
            FROM {self._table} WHERE kind = '{kind}' GROUP BY {key}
            ORDER BY abs(all_net) DESC NULLS LAST, all_changes DESC, party LIMIT {PARTIES}
        """
        parties = [Party(*row) for row in self._engine.execute(select).fetchall()]
        return parties if any(party.id for party in parties) else []

"""A period's changes, added up by edition, by agency and by supplier.

Most changes of a long period stay in their segments, and each query reads them again. So one query does all three.
"""

from decimal import Decimal
from typing import NamedTuple

from projections.engine.engine import Engine

PARTIES = 8  # how many agencies, and how many suppliers, are ranked


class Tally(NamedTuple):
    """The changes of one edition that have the same signals. The amounts are of obligations."""

    edition: str
    signals: list[str]
    changes: int
    net: Decimal  # the effect on the total
    increase: Decimal  # the part of that which raised the total
    moved: Decimal  # how far balances moved from their last observation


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
                        ELSE 'edition' END AS kind,
                   signals, agency, supplier_id, supplier_name,
                   max({{edition: edition, award_id: award_id}}) AS last_change, count(*) AS changes,
                   sum(obligated_change) AS net, sum(obligated_change) FILTER (obligated_change > 0) AS increase,
                   sum(obligated - obligated_before) AS moved
            FROM {changes} GROUP BY GROUPING SETS ((edition, signals), (agency), (supplier_id, supplier_name))
        """
        self._table = engine.create_table(select)

    def by_edition(self) -> list[Tally]:
        select = f"""
            SELECT last_change.edition, signals, changes, coalesce(net, 0), coalesce(increase, 0), coalesce(moved, 0)
            FROM {self._table} WHERE kind = 'edition'
        """
        return [Tally(*row) for row in self._engine.execute(select).fetchall()]

    def agency_names(self) -> list[str]:
        select = f"SELECT agency FROM {self._table} WHERE agency IS NOT NULL ORDER BY agency"
        return [agency for (agency,) in self._engine.execute(select).fetchall()]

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

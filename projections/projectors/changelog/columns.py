"""The changelog's columns at each checkpoint. Its files never change, so a column keeps its first name and type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ledger.core import LedgerCore
from ledger.log.history import History
from ledger.log.state import State
from ledger.model.columns import casefold
from ledger.model.events import Accepted
from projections.scanning import sql
from projections.scanning.fields import content_fields
from projections.scanning.scan import Scan

_OWN = ("checkpoint", "sign")


class Column(NamedTuple):
    """What a column holds, whatever it is called."""

    kind: Literal["id", "measure", "source"]
    key: str  # our name for it, or the source's, folded

    @property
    def blank(self) -> str:
        return f"NULL::{sql.MONEY}" if self.kind == "measure" else sql.literal(None)


Names = Mapping[Column, str]


def content(scan: Scan) -> Names:
    """The columns of `latest_observed` that describe an award, with their names there."""
    found = {Column("id", name): name for name in ("award_id", "supplier_id")}
    found |= {Column("measure", name): name for name in scan.feed.measures}
    sources = {folded: scan.source_columns[folded] for folded in content_fields(scan)}
    return found | {Column("source", folded): name for folded, name in sources.items() if name not in scan.our_columns}


def widened(known: Names, scan: Scan) -> Names:
    """With the columns that a history adds. One whose name is taken gets its kind in front, until the name is free."""
    new = {column: name for column, name in content(scan).items() if column not in known}
    earlier = {*_OWN, *map(casefold, known.values())}
    taken = earlier | set(map(casefold, new.values()))
    for column, name in new.items():
        if casefold(name) in earlier:
            while casefold(name) in taken:
                name = f"{column.kind}_{name}"
            taken.add(casefold(name))
            new[column] = name
    return dict(known) | new


def values_in(scan: Scan, table: str) -> dict[Column, str]:
    """SQL for the content of a history's wide rows."""
    return {column: f"{table}.{sql.name(name)}" for column, name in content(scan).items()}


def select(names: Names, checkpoint: str, sign: int | str, values: Mapping[Column, str]) -> str:
    """The start of a query for the changelog's rows. A column that has no value at this checkpoint is NULL."""
    columns = (f"{values.get(column, column.blank)} AS {sql.name(name)}" for column, name in names.items())
    return f"SELECT {checkpoint}::BIGINT AS checkpoint, ({sign})::INTEGER AS sign, {', '.join(columns)}"


@dataclass(frozen=True)
class Stretch:
    checkpoints: list[int]
    is_revision: bool


class Outline:
    """What the log alone says of the changelog, up to a scan's checkpoint."""

    def __init__(self, ledger: LedgerCore, scan: Scan) -> None:
        self._ledger = ledger
        self._scan = scan
        self._state = State.fold([ledger.entry(0)])
        self._headers: set[tuple[str, ...]] = set()  # that were appended since the last revision
        self._stretches: list[Stretch] = []
        self.names = [self._widened({})]  # the columns, by checkpoint
        for checkpoint in range(1, scan.history.checkpoint + 1):
            self.names.append(self._follow(checkpoint, self.names[-1]))

    def stretches(self, since: int) -> list[Stretch]:
        """Those after a checkpoint. An entry that is in none, such as a quarantine, changes no row."""
        later = []
        for stretch in self._stretches:
            if checkpoints := [checkpoint for checkpoint in stretch.checkpoints if checkpoint > since]:
                later.append(Stretch(checkpoints, stretch.is_revision))
        return later

    def _follow(self, checkpoint: int, names: Names) -> Names:
        """Put the next entry in its stretch, and give the columns after it."""
        version = self._state.history_version
        entry = self._ledger.entry(checkpoint)
        self._state.apply(entry)
        if self._state.history_version != version:
            self._stretches.append(Stretch([checkpoint], is_revision=True))
            self._headers.clear()
            return self._widened(names)
        if isinstance(entry.event, Accepted):
            if not self._stretches or self._stretches[-1].is_revision:
                self._stretches.append(Stretch([], is_revision=False))
            self._stretches[-1].checkpoints.append(checkpoint)
            if entry.event.release.header not in self._headers:
                self._headers.add(entry.event.release.header)
                return self._widened(names)
        return names

    def _widened(self, names: Names) -> Names:
        head = self._ledger.digest(self._state.checkpoint)
        return widened(names, self._scan.of(History.of(self._state, head)))

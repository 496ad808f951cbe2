"""The engine: it turns a ref to a view or a derived table into SQL over Parquet files, and builds those that it lacks.

    a view -> its projector's SQL -> derived tables -> `_build` -> the parts that are missing, in order

A first build, a daily step and the way on from a revision are this one path. Only what is missing differs.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from ledger.core import LedgerCore
from ledger.errors import Damaged, Unavailable, WrongUsage
from ledger.log.history import History
from ledger.model.columns import casefold
from ledger.storage.derived import DerivedFiles
from projections.engine import differences, fold
from projections.engine.database import Database, Parameters, failing
from projections.engine.parts import PARTS, Prefixes, batches_in
from projections.engine.querying import run_query
from projections.engine.tables import (
    AppendedTable,
    DifferencesTable,
    LastSeenTable,
    LinksTable,
    MergedTable,
    Table,
    WholeTable,
)
from projections.projector import Projector, WholeScan
from projections.scanning import sql
from projections.scanning.refs import DIFFERENCES, LAST_SEEN, LINKS, Ref, TableRef, ViewRef
from projections.scanning.scan import Scan
from projections.scanning.steps import Steps


@dataclass(frozen=True)
class ComputedView:
    """A built-in view that is no projector, because its SQL depends on the results of other queries."""

    name: str
    version: int
    select: Callable[["Engine", Scan], str]


class Engine(Database):
    """A ledger, open for reading at one `history`. It also runs SQL from any `scan.of` another history.

    `related_histories` are those whose parts are likeliest to be there. With `afresh`, every part is built again.
    """

    def __init__(
        self,
        ledger: LedgerCore,
        history: History,
        projectors: Mapping[str, Projector | ComputedView],
        related_histories: Iterable[History] = (),
        *,
        afresh: bool = False,
    ) -> None:
        super().__init__(ledger)
        headers = ledger.log.state.headers
        self.history = history
        self.scan = Scan(history, self.refs, {casefold(name) for header in headers for name in header})
        self.projectors = projectors
        self.parts = DerivedFiles(PARTS, ledger.store, ledger.cache, afresh=afresh)
        self.is_afresh = afresh
        self.is_closed = False
        self._derived: dict[tuple[History, str], Table] = {}
        self._defined: set[str] = set()
        self._prefixes: dict[History, Prefixes] = {}
        self._parents: dict[str, str] = {}
        for each in (history, *related_histories):
            self.prefixes(each)

    def close(self) -> None:
        self.is_closed = True
        if "connection" in vars(self):  # it was opened
            self.connection.close()

    def require_lasting(self, verb: str) -> None:
        """An output records its checkpoint. One that the ledger lacks would shut the ledger out of that output."""
        self.check_files()
        if not self.ledger.store.is_lasting:
            raise WrongUsage(f"A dry run writes nothing, so it cannot `{verb}`. Query its views instead.")
        self.ledger.state()  # which fails if a backup has taken this log's place

    @contextmanager
    def working(self, task: str) -> Iterator[None]:
        """Long work inside DuckDB: the observer hears of it, and its errors become ours."""
        self.check_files()
        self.ledger.observer.progress(task, 0, 1)
        try:
            with failing(task):
                yield
        except (Damaged, Unavailable):
            self.ledger.log.refresh()  # if a backup has taken this ledger's place, that is the cause to raise
            raise
        finally:
            self.ledger.observer.progress(task, 1, 1)

    def check_files(self) -> None:
        """The cache may be deleted at any time. If it has lost a file that was in use, resolve every ref again."""
        if self.is_closed:
            raise WrongUsage("These views have been closed. Open new ones.")
        if not all(path.exists() for path in (*self._downloaded, *self.parts.in_use)):
            self._segments.clear()
            self._downloaded.clear()
            self.parts.forget_deleted()
            self._forget_files()
            self.ledger.cache.scratch_path()  # DuckDB spills beside it

    def start_afresh(self) -> None:
        self.parts = DerivedFiles(PARTS, self.ledger.store, self.ledger.cache, afresh=True)
        self.is_afresh = True
        self._derived.clear()
        self._forget_files()

    def define(self, name: str) -> None:
        """Give a view of this history its name in the database, for SQL that is not ours."""
        with self.working(f"Building {name}"):
            if name not in self._defined:
                self.execute(f"CREATE VIEW {sql.name(name)} AS FROM {self.scan.view(name)}")
                self._defined.add(name)

    def relation(self, name: str) -> duckdb.DuckDBPyRelation:
        self.define(name)
        return self.connection.view(name)

    def query(self, text: str, parameters: Parameters | None = None) -> duckdb.DuckDBPyRelation:
        """A SELECT that names views, and may be a user's. It can write nothing."""
        self.check_files()
        return run_query(self.connection, self.resolve(text), parameters, list(self.projectors), self.define)

    def prefixes(self, history: History) -> Prefixes:
        if history not in self._prefixes:
            self._prefixes[history] = Prefixes(history.releases, self._parents)
        return self._prefixes[history]

    def shared_releases(self, one: History, other: History) -> int:
        """How many releases two histories start with."""
        return self.prefixes(one).shared_with(self.prefixes(other).digests[-1])

    def table(self, scan: Scan, name: str) -> Table:
        if (scan.history, name) not in self._derived:
            kind, definition, columns = self._describe(scan, name)
            self._derived[scan.history, name] = self._open(kind, scan, name, definition, self.resolve(columns))
        return self._derived[scan.history, name]

    def tables_in_use(self) -> list[str]:
        """The names of the derived tables that something has asked for, in any history."""
        return list(dict.fromkeys(name for _, name in self._derived))

    def complete(self, scan: Scan, name: str, releases: range) -> Path:
        """The one part of exactly these releases."""
        table = self._build(scan, name, releases)
        found = table.exactly(releases)
        return found.path if found else table.add(releases, partial(self.write_parquet, table.compacted(releases)))

    def cached(self, scan: Scan, name: str, definition: object, write: Callable[[Path], None]) -> str:
        """SQL for a Parquet file about a whole history. `write` is called only if the cache lacks it."""
        table = self._open(WholeTable, scan, name, definition, "")
        if table.missing(scan.releases):
            table.add(scan.releases, write)
        return table.select(scan.releases)

    # From a ref to files

    def _resolve(self, ref: Ref) -> str:
        if isinstance(ref, ViewRef):
            return self.resolve(self._view(self.scan.of(ref.history), ref.name, ref.added_by))
        if isinstance(ref, TableRef):
            return self._build(self.scan.of(ref.history), ref.name, ref.releases).select(ref.releases)
        return super()._resolve(ref)

    def _view(self, scan: Scan, name: str, added_by: range | None) -> str:
        projector = self.projectors[name]
        if isinstance(projector, ComputedView) and added_by is None:
            return f"({projector.select(self, scan)})"
        if isinstance(projector, ComputedView) or not (added_by is None or projector.is_appended):
            raise WrongUsage(f"Later editions change the rows of {name}, so a step cannot read it. Use `project`.")
        releases = scan.releases if added_by is None else added_by
        rows = scan.table(name, releases) if projector.keeps_rows else ""
        return f"({projector.present(Steps(scan, releases), rows)})" if projector.present else rows

    def _build(self, scan: Scan, name: str, releases: range) -> Table:
        table = self.table(scan, name)
        missing, task = table.missing(releases), f"Building {name.strip('_')}"
        for done, unbuilt in enumerate(missing):
            self.ledger.observer.progress(task, done, len(missing))
            if name in (LINKS, LAST_SEEN):
                self._fold(scan, unbuilt)
            elif name == DIFFERENCES:
                self._compare(scan, unbuilt)
            else:
                self._project(scan, table, unbuilt)
        if missing:
            self.ledger.observer.progress(task, len(missing), len(missing))
        for batch in table.fragmented(releases):
            table.add(batch, partial(self.write_parquet, table.compacted(batch)))
        return table

    def _fold(self, scan: Scan, releases: range) -> None:
        earlier = range(releases.start)
        last_seen = self.resolve(scan.table(LAST_SEEN, earlier))
        links = self.resolve(scan.table(LINKS, earlier))
        with self.in_any_order(), self.temporary_tables():
            folded = fold.fold(self, scan, releases, scan.narrow(releases), last_seen, links)
            for batch in batches_in(scan.history.releases, releases):
                self.table(scan, LINKS).add(batch, partial(self.write_parquet, folded.links(batch)))
                self.table(scan, LAST_SEEN).add(batch, partial(self.write_parquet, folded.last_seen(batch)))

    def _compare(self, scan: Scan, releases: range) -> None:
        pairs = self.resolve(differences.pairs_that_may_differ(scan, releases))
        texts = differences.text_differences(self, scan, pairs)
        self.table(scan, DIFFERENCES).add(releases, partial(differences.write_differences, scan, texts))

    def _project(self, scan: Scan, table: Table, releases: range) -> None:
        projector = self._projector(table.name)
        if projector.step:
            select = self.resolve(
                _step(projector, Steps(scan, releases), scan.table(table.name, range(releases.start)))
            )
            if not projector.merge and "edition" not in self.sql(select).columns:
                raise WrongUsage(f"The rows of {projector.name} need an `edition`, or the projector needs `merge`.")
        else:
            select, views = _whole(projector, scan)
            for name in views:
                self.define(name)
            if WholeScan.observations in select:
                view = f"CREATE OR REPLACE VIEW {WholeScan.observations} AS FROM {scan.wide(releases)}"
                self.execute(f"CREATE SCHEMA IF NOT EXISTS scan; {view}")
        table.add(releases, partial(self.write_parquet, select))

    # What each derived table is

    def _describe(self, scan: Scan, name: str) -> tuple[type[Table], object, str]:
        """A table's kind, its definition, and SQL with its columns.

        A projector's SQL for no release shows the settings that it reads, the tables that it reads, and its own code.
        """
        if name == LINKS:
            return LinksTable, fold.definition(scan), fold.no_links(scan.feed)
        if name == LAST_SEEN:
            return LastSeenTable, fold.definition(scan), fold.no_last_seen(scan.feed)
        if name == DIFFERENCES:
            return DifferencesTable, (differences.VERSION, fold.definition(scan)), differences.NO_DIFFERENCES
        projector = self._projector(name)
        if projector.step:
            kind = MergedTable if projector.merge else AppendedTable
            return kind, projector.version, _step(projector, Steps(scan, range(0)), None)
        select, views = _whole(projector, scan)
        # Some views show what the log says, which can change while the releases stay the same.
        reads = [(self._signature(scan, each), scan.history.head, scan.history.last_action_date) for each in views]
        return WholeTable, (projector.version, select, scan.history.digest, reads), ""

    def _signature(self, scan: Scan, view: str) -> object:
        """What changes when the code of a view does."""
        projector = self.projectors[view]
        keeps_rows = isinstance(projector, Projector) and projector.keeps_rows
        return self.table(scan, view).signature if keeps_rows else projector.version

    def _projector(self, name: str) -> Projector:
        projector = self.projectors[name]
        if not (isinstance(projector, Projector) and projector.keeps_rows):
            raise WrongUsage(f"The view {name} keeps no rows of its own.")
        return projector

    def _open(self, kind: type[Table], scan: Scan, name: str, definition: object, columns: str) -> Table:
        return kind(name, definition, columns, scan.history.releases, self.prefixes(scan.history), self.parts)

    def _forget_files(self) -> None:
        self._resolved.clear()
        while self._defined:
            self.connection.execute(f"DROP VIEW {sql.name(self._defined.pop())}")


def _step(projector: Projector, steps: Steps, rows_so_far: str | None) -> str:
    """SQL for the rows that some steps add or, if the projector merges, for all its rows after them."""
    assert projector.step
    added = projector.step(steps)
    if not projector.merge:
        return added
    return projector.merge(steps, f"(FROM {rows_so_far} UNION ALL BY NAME ({added}))" if rows_so_far else f"({added})")


def _whole(projector: Projector, scan: Scan) -> tuple[str, list[str]]:
    """SQL for all the rows of a projector that is not incremental, and the views that it reads."""
    assert projector.project
    whole = WholeScan(scan)
    return projector.project(whole), whole.views

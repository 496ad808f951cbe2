"""A ledger's views at one point, as DuckDB relations and Arrow tables."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa

from ledger.api import Ledger
from ledger.errors import LedgerError, Refused, WrongUsage
from ledger.storage.urls import Url
from projections.engine import sql
from projections.engine.registry import Registry
from projections.engine.scan import Scan
from projections.engine.stored import StoredRows
from projections.projector import Projector
from projections.querying import run_query


class Views:
    """The point is fixed when this is made, so later commits change nothing here. A view is built on first use."""

    def __init__(
        self,
        ledger: Ledger | Url,
        *,
        edition: str | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        projectors: Iterable[Projector] = (),
    ) -> None:
        self.ledger = ledger if isinstance(ledger, Ledger) else Ledger(ledger)
        self._uncut = self.ledger.history(checkpoint=checkpoint, history_version=history_version)
        self.history = self._uncut.through(edition)
        self.connection = sql.connect(self.ledger.context.cache)
        self.objects = self.ledger.context.objects.remembering()
        self._registry = Registry(projectors)
        self._projected: dict[str, str] = {}  # of the views defined so far

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    @property
    def names(self) -> list[str]:
        return self._registry.names

    @cached_property
    def scan(self) -> Scan:
        """The history's own tables, over segments that have just been checked."""
        scan = Scan(self.history)
        with sql.failing("Reading the segments"):
            scan.define(self.connection, self.objects)
        return scan

    def relation(self, name: str) -> duckdb.DuckDBPyRelation:
        self._define(name)
        return self.connection.view(name)

    def projected(self, name: str) -> duckdb.DuckDBPyRelation:
        """The rows that a view's projector keeps."""
        self._define(name)
        return self.connection.sql(f"FROM {self._projected[name]}")

    def table(self, name: str) -> pa.Table:
        with sql.failing(f"Reading {name}"):
            return self.relation(name).to_arrow_table()

    def query(self, text: str, parameters: Sequence[object] | None = None) -> duckdb.DuckDBPyRelation:
        """A SELECT over any of the views. It can read local files, and can write nothing."""
        with sql.failing("The query", WrongUsage):
            return run_query(self.connection, text, parameters, self.names, self._define)

    def rows(self, text: str, parameters: Sequence[object] | None = None) -> list[dict[str, Any]]:
        """A small result, as dictionaries."""
        with sql.failing("The query"):
            return sql.dictionaries(self.query(text, parameters))

    def rebuild(self, names: Iterable[str] = ()) -> dict[str, LedgerError | None]:
        """Build views afresh, by default all. One failing stops no other: each name has its error, or None."""
        results: dict[str, LedgerError | None] = {}
        for name in [*names] or self.names:
            try:
                self._define(name, afresh=True)
                results[name] = None
            except LedgerError as error:
                results[name] = error
        return results

    def is_built(self, name: str) -> bool:
        """Whether a view's costly part is in the cache."""
        return self._find(self._registry[name]) is not None

    @contextmanager
    def working(self, task: str) -> Iterator[None]:
        """Long work inside DuckDB: the observer hears of it, and its errors become ours."""
        self.ledger.context.observer.progress(task, 0, 1)
        try:
            with sql.failing(task):
                yield
        finally:
            self.ledger.context.observer.progress(task, 1, 1)

    def _define(self, name: str, afresh: bool = False) -> None:
        if name in self._projected and not afresh:
            return
        projector = self._registry[name]
        try:
            with self.working(f"Building {name}"):
                rows = (not afresh and self._find(projector)) or self._build(projector)
                view = projector.present(self.scan, rows) if projector.present else f"FROM {rows}"
                self.connection.execute(f"CREATE OR REPLACE VIEW {sql.name(name)} AS {view}")
        except LedgerError:
            raise
        except Exception as error:  # a projector may be anyone's code
            raise Refused(f"The projector {name} failed: {error!r}") from error
        self._projected[name] = rows

    def _find(self, projector: Projector) -> str | None:
        if not projector.project:
            return None
        cache = self.ledger.context.cache
        if path := StoredRows(cache, projector, self.history).find():
            return sql.parquet([path])
        if projector.is_running and self.history.is_cut and (path := StoredRows(cache, projector, self._uncut).find()):
            return f"(FROM {sql.parquet([path])} WHERE edition <= {sql.literal(self.history.edition)})"
        return None

    def _build(self, projector: Projector) -> str:
        if not projector.project:
            return ""
        return sql.parquet([StoredRows(self.ledger.context.cache, projector, self.history).build(self._write)])

    def _write(self, select: str, path: Path) -> None:
        assert self.scan
        self.connection.execute(f"COPY ({select}) TO {sql.literal(str(path))} (FORMAT parquet, COMPRESSION zstd)")

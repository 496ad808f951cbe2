"""A ledger's views at one point, as DuckDB relations and Arrow tables. Every output reads these."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import duckdb
import pyarrow as pa

from ledger.api import Ledger
from ledger.arguments import Texts, as_list, checked
from ledger.errors import LedgerError, Refused, WrongUsage
from ledger.log.clock import AsOf
from ledger.log.history import History
from ledger.storage.urls import Url
from projections.engine import sql
from projections.engine.parts import Stock
from projections.engine.scan import Scan
from projections.projecting import Projecting
from projections.projector import Projector
from projections.projectors.changelog.rows import CHANGELOG
from projections.projectors.registry import BUILT_IN, Registry
from projections.querying import Parameters, run_query, with_frames
from projections.sharing import store_parts


class BaseViews:
    """The point is fixed when this is made, so later commits change nothing here. A view is built on first use."""

    def __init__(
        self,
        ledger: Ledger | Url,
        *,
        edition: str | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        as_of: AsOf | None = None,
        projectors: Iterable[Projector] = (),
    ) -> None:
        self.ledger = (ledger if isinstance(ledger, Ledger) else Ledger(ledger)).pinned()
        self.projectors = list(projectors)
        self.is_closed = False
        self.edition = edition  # as it was asked for
        self.head = uncut = self.ledger.history(checkpoint=len(self.ledger.context.log.chain) - 1)
        if (checkpoint, history_version, as_of) != (None, None, None):
            uncut = self.ledger.history(checkpoint=checkpoint, history_version=history_version, as_of=as_of)
        self.history = uncut.through(edition)
        self.connection = sql.connect(self.ledger.cache)
        self.scan = Scan(self.ledger, self.history, self.connection, self.ledger.objects.remembering())
        # The histories whose parts are likeliest to be there: after a revision, those of the version before.
        relatives = [uncut.releases, self.head.releases]
        if uncut.history_version > 1:
            relatives.append(self.ledger.history(history_version=uncut.history_version - 1).releases)
        self.projecting = Projecting(self.scan, Stock(self.ledger), Registry(self.projectors), relatives)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free DuckDB's memory and scratch files. Relations from `query` end with it; other results live on."""
        self.is_closed = True
        self.connection.close()

    def apart(self, history: History) -> Self:
        """The views of another history of this ledger. They have a connection of their own, so close them too."""
        other = copy(self)
        other.history, other.connection = history, sql.connect(self.ledger.cache)
        other.scan = Scan(self.ledger, history, other.connection, self.scan.objects)
        other.projecting = Projecting(other.scan, self.projecting.shelf.stock, self.projecting.registry, ())
        return other

    @property
    def names(self) -> list[str]:
        return self.projecting.registry.names

    def version(self, name: str) -> int:
        """Of a view's projector."""
        return self.projecting.registry[name].version

    @checked
    def relation(self, name: str) -> duckdb.DuckDBPyRelation:
        self._define(name)
        return self.connection.view(name)

    @checked
    def table(self, name: str) -> pa.Table:
        """A whole view, in memory."""
        with sql.failing(f"Reading {name}"):
            return self.relation(name).to_arrow_table()

    @checked
    def query(self, text: str, parameters: Parameters | None = None, **frames: object) -> duckdb.DuckDBPyRelation:
        """A SELECT over any of the views. It can read local files, and can write nothing.

        Any other keyword names a pandas, Polars or Arrow table, which the query can then read too.
        """
        self._require_open()
        with sql.failing("The query", WrongUsage), with_frames(self.connection, frames, self.names):
            relation = run_query(self.connection, text, parameters, self.names, self._define)
            # A relation reads its tables anew at each use, by when the frames' names are gone.
            return relation.materialize() if frames else relation

    @checked
    def rows(self, text: str, parameters: Parameters | None = None, **frames: object) -> list[dict[str, Any]]:
        """A small result, as dictionaries."""
        with sql.failing("The query"):
            return sql.dictionaries(self.query(text, parameters, **frames))

    @checked
    def rebuild(self, view: Texts = None) -> dict[str, LedgerError | None]:
        """Build views afresh, by default all. One failing stops no other: each name has its error, or None."""
        fresh = Stock(self.ledger, afresh=True)
        self.projecting = Projecting(self.scan, fresh, self.projecting.registry, ())
        results: dict[str, LedgerError | None] = {}
        readable = [name for name in self.names if name != CHANGELOG.name or not self.history.names_an_edition]
        for name in as_list(view) or readable:
            try:
                self._define(name)
                results[name] = None
            except LedgerError as error:
                results[name] = error
        self.store_parts(complete=False)
        return results

    def store_parts(self, *, complete: bool = True) -> None:
        """Put the parts in the ledger for other machines to start from, if this is its head and it can be written.

        With `complete`, the narrow views are first brought up to date.
        """
        with self.working("Storing parts"):
            store_parts(self.projecting, complete)

    @contextmanager
    def working(self, task: str) -> Iterator[None]:
        """Long work inside DuckDB: the observer hears of it, and its errors become ours."""
        self._require_open()
        self.ledger.observer.progress(task, 0, 1)
        try:
            with sql.failing(task):
                yield
        finally:
            self.ledger.observer.progress(task, 1, 1)

    def require_lasting(self, verb: str) -> None:
        """An output records its checkpoint, and one of a dry run would shut the real ledger out of that place."""
        self._require_open()
        if not self.ledger.store.is_lasting:
            raise WrongUsage(f"A dry run writes nothing, so it cannot `{verb}`. Query its views instead.")
        self.ledger.context.log.refresh()  # likewise for a checkpoint that a restored ledger no longer has

    def _require_open(self) -> None:
        if self.is_closed:
            raise WrongUsage("These views have been closed. Open new ones.")

    def _define(self, name: str) -> None:
        try:
            with self.working(f"Building {name}"):
                self.projecting.define(name)
        except LedgerError:
            raise
        except Exception as error:
            if self.projecting.registry[name] in BUILT_IN:
                raise
            raise Refused(f"The projector {name} failed: {error!r}") from error  # it may be anyone's code

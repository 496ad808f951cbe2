"""`Views`: everything that reads a ledger at one point, as methods named like the commands.

A method imports what does its work when it is called, so that no command waits for the others' libraries.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import duckdb
import pyarrow as pa

from ledger.api import Ledger
from ledger.arguments import Texts, as_list, at_least_one, checked
from ledger.core import LedgerCore
from ledger.errors import LedgerError, WrongUsage
from ledger.log.point import AsOf, At
from ledger.model.editions import Edition, edition_text
from ledger.observer import Outcome
from ledger.storage.urls import Url
from projections.engine.database import Parameters, dictionaries, failing
from projections.engine.querying import with_frames
from projections.engine.sharing import store_parts
from projections.filters import Amount, FilterOptions, Filters
from projections.projector import Projector
from projections.projectors.changelog.rows import CHANGELOG
from projections.results.display import Rows
from projections.revised import Revised, first_figures, since_checkpoint, since_first_reported
from projections.selecting.point import AnyPoint, Start, open_engine, point_text
from projections.selecting.remembered import recall, remember
from projections.summary import Figures, Point, Summary, summary, top_suppliers

if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog

    from ledger.verification.verify import Verification
    from projections.diff import Diff
    from projections.evidence.checking import ReceiptCheck
    from projections.evidence.pack import Pack
    from projections.publishing.iceberg import IcebergTable
    from projections.publishing.publication import Publication
    from projections.reconciliation import Moved, Reconciliation
    from projections.spans.impact import Impact
    from projections.timeline import Timeline
    from projections.warehouse.receipts import Delivered


class Views:
    """A ledger at one point, by default its newest. Later commits change nothing here.

    `at` is an edition, as a date or text, or a checkpoint, as an integer. The keywords can set both axes at once.
    """

    @checked
    def __init__(
        self,
        ledger: Ledger | Url,
        at: AnyPoint | None = None,
        *,
        edition: Edition | None = None,
        checkpoint: int | None = None,
        history_version: int | None = None,
        as_of: AsOf | None = None,
        projectors: Iterable[Projector] = (),
    ) -> None:
        point = At(edition_text(edition), checkpoint, history_version, as_of)
        if at is not None:
            if point != At():
                raise WrongUsage("Give the point either as `at` or by keywords, such as `edition=` and `checkpoint=`.")
            point = point.moved_to(point_text(at))
        self._projectors = list(projectors)
        core = ledger.core if isinstance(ledger, Ledger) else LedgerCore(ledger)
        self.engine = open_engine(core, point, self._projectors)
        self.ledger = Ledger.of(self.engine.ledger)
        self.history = self.engine.history

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free DuckDB's memory and scratch files. Relations from `query` end with it; other results stay usable."""
        self.engine.close()

    def __repr__(self) -> str:
        return f"Views({self.ledger.url!r}, edition={self.history.edition!r}, checkpoint={self.history.checkpoint})"

    @property
    def checkpoint(self) -> int:
        """The number of the last entry that is read. To start from it another day, use `alert`."""
        return self.history.checkpoint

    @property
    def point(self) -> Point:
        """The checkpoint, head, history version and edition that are read."""
        return Point.of(self.history)

    @property
    def names(self) -> list[str]:
        """The names of all the views. Each view is built on first use."""
        return list(self.engine.projectors)

    # Using SQL

    @checked
    def query(self, text: str, parameters: Parameters | None = None, **frames: object) -> duckdb.DuckDBPyRelation:
        """A SELECT over any of the views. It can read local files, and can write nothing.

        Any other keyword names a pandas, Polars or Arrow table, which the query can then read too.
        """
        self.engine.check_files()
        with failing("The query", WrongUsage), with_frames(self.engine.connection, frames, self.names):
            relation = self.engine.query(text, parameters)
            # A relation reads its tables anew at each use, by when the frames' names are gone.
            return relation.materialize() if frames else relation

    @checked
    def rows(self, text: str, parameters: Parameters | None = None, **frames: object) -> list[dict[str, Any]]:
        """A small result, as dictionaries."""
        with failing("The query"):
            return dictionaries(self.query(text, parameters, **frames))

    @contextmanager
    def streaming(self, text: str) -> Iterator[duckdb.DuckDBPyRelation]:
        """`query`, for a result that is read in batches. What DuckDB raises inside the block becomes our error."""
        with failing("The query", WrongUsage):
            yield self.query(text)

    @checked
    def relation(self, name: str) -> duckdb.DuckDBPyRelation:
        return self.engine.relation(name)

    @checked
    def table(self, name: str) -> pa.Table:
        """A whole view, in memory."""
        with failing(f"Reading {name}"):
            return self.relation(name).to_arrow_table()

    # Asking

    @checked
    def summary(self) -> Summary:
        """Counts and totals, with their coverage."""
        figures = summary(self)
        if first := self.since_first_reported():
            figures.remarks.append(
                f"{first.edition} was revised after checkpoint {first.checkpoint} first reported it."
            )
        if later := self.since_checkpoint():
            figures.remarks.append(f"{later.edition} has been revised since. Checkpoint {later.checkpoint} has that.")
        return figures

    @checked
    def suppliers(self, top: int | None = 20) -> Rows:
        """The suppliers with the largest obligated balances. `top=None` gives all."""
        if top is not None and top < 1:
            raise WrongUsage("`top=` must be at least 1.")
        return top_suppliers(self, top)

    @checked
    def diff(self, start: Start, end: AnyPoint | None = None, **only: Unpack[FilterOptions]) -> "Diff":
        """What changed after a point, or in a length of time such as "7d". It ends here, or else at `end`."""
        from projections.diff import Diff

        return Diff.between(
            self.ledger,
            point_text(start),
            None if end is None else point_text(end),
            filters=Filters.of(**only),
            edition=self.history.asked_edition,
            checkpoint=self.history.checkpoint,
        )

    @contextmanager
    @checked
    def alert(self, file: Url, start: Start | None = None, **only: Unpack[FilterOptions]) -> Iterator["Diff"]:
        """The diff since the checkpoint in a file, which moves here only if the block ends with no error.

        `start` is used until there is such a file.
        """
        if self.history.asked_edition:
            raise WrongUsage("An alert remembers a checkpoint with all its editions, so it cannot stop at `edition=`.")
        remembered = recall(Path(file), self.engine.ledger, self.history)
        first = start if remembered is None else remembered
        if first is None:
            raise WrongUsage(f"There is no file {file} yet, so say where the first alert starts with `start=`.")
        with self.diff(first, **only) as news:
            yield news
        remember(Path(file), self.history)

    @checked
    def award(self, key: str) -> "Timeline":
        """The timeline of the one award that has this id, PIID or supplier."""
        from projections.timeline import timeline

        return timeline(self, key)

    @checked
    def find_awards(self, key: str) -> Rows:
        """Every award that has this id, PIID or supplier."""
        from projections.timeline import find_awards, match_rows

        return match_rows(key, find_awards(self, key))

    @checked
    def reconcile(
        self,
        award_ids: Texts = None,
        *,
        cutoff: str | date | None = None,
        tolerance: Amount = "0.00",
        limit: int | None = None,
    ) -> "Reconciliation":
        """Set the stored transactions of these awards, or of all, against their balances."""
        from projections.reconciliation import Terms, reconcile

        terms = Terms.parse(edition_text(cutoff), tolerance)
        return reconcile(self, at_least_one(award_ids, "award_ids"), terms=terms, limit=limit)

    @checked
    def moved_awards(self, most: int = 100) -> "Moved":
        """The awards whose obligation moved most in the last edition or `sync`: their actions are worth fetching."""
        from projections.reconciliation import moved_awards

        return moved_awards(self, most=most)

    # Auditing

    @checked
    def log(self) -> Rows:
        """Who did what, when and why."""
        from projections.story import story, story_rows

        return story_rows(story(self.ledger, edition=self.history.asked_edition, checkpoint=self.history.checkpoint))

    @checked
    def since_first_reported(self) -> Revised | None:
        """The revisions that have changed this edition's figures since it was loaded, if any."""
        return since_first_reported(self)

    @checked
    def first_figures(self, revised: Revised) -> Figures | None:
        """The totals as first reported, for what `since_first_reported` gave. None if their releases are damaged."""
        return first_figures(self.engine, revised)

    @checked
    def since_checkpoint(self) -> Revised | None:
        """The revisions of this edition that came after this checkpoint, if any."""
        return since_checkpoint(self)

    @checked
    def impact(self, outcomes: Sequence[Outcome], limit: int | None = 20) -> "Impact | None":
        """What the revision with these outcomes did to the figures. None if it committed nothing."""
        from projections.diff import impact

        return impact(self.ledger, outcomes, limit)

    @checked
    def verify(self, *, head: str | None = None, deep: bool = False) -> "Verification":
        """`Ledger.verify`, and then the parts of views that are stored in the ledger."""
        from projections.verifying import verify

        return verify(self.ledger, head=head, deep=deep, projectors=self._projectors)

    @checked
    def verify_receipts(self, place: Url, *, head: str | None = None) -> "ReceiptCheck":
        """Check a pack or a publication for damage, and that it came from this ledger."""
        from projections.evidence.checking import verify_receipts

        core = self.engine.ledger
        return verify_receipts(
            place, head=head, ledger=self.ledger, observer=core.observer, storage_options=core.storage_options
        )

    @checked
    def rebuild(self, view: Texts = None) -> dict[str, LedgerError | None]:
        """Build views afresh, by default all. One failing stops no other: each name has its error, or None."""
        self.engine.start_afresh()
        results: dict[str, LedgerError | None] = {}
        readable = [name for name in self.names if name != CHANGELOG.name or not self.history.asked_edition]
        for name in as_list(view) or readable:
            try:
                self.engine.define(name)
                results[name] = None
            except LedgerError as error:
                results[name] = error
        store_parts(self.engine, complete=False)
        return results

    def store_parts(self) -> None:
        """Bring the narrow views up to date, and put their parts in the ledger for other machines to start from."""
        store_parts(self.engine)

    # Handing on

    @checked
    def report(
        self, file: Url, *, title: str | None = None, start: Start | None = None, **only: Unpack[FilterOptions]
    ) -> Path:
        """Write what changed after `start`, by default the first edition, as one HTML file."""
        from projections.report.page import write_report

        since = None if start is None else point_text(start)
        write_report(self, file, title=title, start=since, filters=Filters.of(**only))
        return Path(file)

    @checked
    def publish(
        self,
        to: Url | None = None,
        *,
        view: Texts = None,
        drop: Texts = None,
        keep: int | None = None,
        min_age: timedelta | None = None,
    ) -> "Publication":
        """Write views as plain Parquet, by default under published/ in the ledger."""
        from projections.publishing.pruning import MIN_AGE
        from projections.publishing.publish import publish

        if to == "":
            raise WrongUsage("`to=` cannot be empty.")
        if min_age is not None and keep is None:
            raise WrongUsage("`min_age=` needs `keep=`.")
        age = MIN_AGE if min_age is None else min_age
        names = at_least_one(view, "view")
        publication = publish(self, to=to, names=names, drop=as_list(drop), keep=keep, min_age=age)
        self._warn_of_repeated_awards(names)
        return publication

    @checked
    def publish_iceberg(
        self, namespace: str, *, catalog: "Catalog | str | None" = None, view: Texts = None, drop: Texts = None
    ) -> "list[IcebergTable]":
        """Write views as Iceberg tables. A catalog's name is looked up in pyiceberg's configuration."""
        from projections.publishing.iceberg import publish_iceberg

        names = at_least_one(view, "view")
        tables = publish_iceberg(self, namespace, catalog=catalog, names=names, drop=as_list(drop))
        self._warn_of_repeated_awards(names)
        return tables

    @checked
    def export(self, folder: Url, *, review_limit: int = 1000) -> "Pack":
        """Write the evidence pack: CSV tables and a receipt."""
        from projections.evidence.pack import export

        return export(self, folder, review_limit=review_limit)

    @checked
    def extract(self, folder: Url, *editions: Edition) -> Rows:
        """Write the delivered files of these editions, or of all, back to a folder that `append` can load."""
        from projections.evidence.extracting import extract

        return extract(self.engine.ledger, self.history, folder, [edition_text(each) for each in editions])

    @checked
    def deliver(
        self,
        target: Url,
        *,
        table: str = "awards",
        accept_malformed: str | None = None,
        repair: bool = False,
        verify: bool = False,
    ) -> "Delivered":
        """Make a table in a DuckDB file or in Snowflake equal to `latest_observed`."""
        from projections.warehouse.delivering import deliver

        return deliver(self, target, table=table, accept_malformed=accept_malformed, repair=repair, verify=verify)

    def _warn_of_repeated_awards(self, published: Sequence[str]) -> None:
        for name in published:
            if name in ("memberships", "content_states"):
                self.engine.ledger.observer.warning(
                    f"An award can have several rows in {name}. Tell its readers to take totals from latest_observed."
                )

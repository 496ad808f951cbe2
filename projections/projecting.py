"""Running projectors on one history. Each has a series of its own, so each goes on from where it stopped."""

from collections.abc import Sequence
from pathlib import Path

from ledger.errors import WrongUsage
from ledger.log.history import History
from ledger.model.events import Release
from projections.engine import sql
from projections.engine.differences import Differences
from projections.engine.fold import Fold
from projections.engine.parts import Shelf, Stock
from projections.engine.scan import Scan
from projections.engine.series import Appended, Folded, Series, Whole
from projections.engine.steps import Steps, step_rows
from projections.projector import Merge, Project, Projector, Step, WholeScan
from projections.projectors.registry import Registry
from projections.projectors.sightings import SIGHTINGS, releases_holding


class Projecting:
    """`relatives` are the releases of other histories whose parts may serve this one."""

    def __init__(self, scan: Scan, stock: Stock, registry: Registry, relatives: Sequence[Sequence[Release]]) -> None:
        self.scan = scan
        self.shelf = Shelf(stock, scan, relatives)
        self.fold = Fold(self.shelf)
        self.differences = Differences(self.fold)
        self.registry = registry
        self.relatives = relatives
        self.opened: dict[str, Series] = {
            each.name: each for each in (self.fold.links, self.fold.heads, self.differences)
        }
        self._defined: set[str] = set()

    def beside(self, history: History) -> "Projecting":
        """Another history on the same connection, to compare with. Use its `view`: `define` would replace ours."""
        relatives = [*self.relatives, self.scan.history.releases]
        return Projecting(self.scan.of(history), self.shelf.stock, self.registry, relatives)

    def steps(self, run: range | None = None) -> Steps:
        return Steps(self, self.scan.releases if run is None else run)

    def steps_of(self, award_ids: Sequence[str], **columns: str | None) -> str:
        """A table of the whole history's step rows of a few awards, from only the segments that hold them."""
        holding = releases_holding(self.scan, self.kept(SIGHTINGS.name, self.scan.releases), award_ids)
        awards = f"SELECT unnest([{', '.join(map(sql.literal, award_ids))}]::VARCHAR[])"
        connection = self.scan.connection
        seen = sql.create_table(connection, f"FROM {self.scan.narrow(holding, awards, columns)}")
        links = self.fold.links_among(seen)
        rows = sql.create_table(connection, f"FROM {step_rows(self.scan.feed, seen, links)}")
        connection.execute(f"DROP TABLE {seen}; DROP TABLE {links}")
        return rows

    def define(self, name: str) -> None:
        """Create the view of this name, and build whatever it lacks."""
        if name not in self._defined:
            self.scan.connection.execute(f"CREATE OR REPLACE VIEW {sql.name(name)} AS FROM {self.view(name)}")
            self._defined.add(name)

    def view(self, name: str) -> str:
        """SQL for a whole view."""
        return self._presented(name, self.scan.releases)

    def kept(self, name: str, run: range) -> str:
        """SQL for the rows that a projector keeps."""
        return self.series(name).rows(run)

    def added_to(self, name: str, run: range) -> str:
        """SQL for the rows that a run adds to a view that only grows."""
        projector = self.registry[name]
        is_appended = projector.step and not (projector.merge or projector.present)
        if not (is_appended or projector.only_grows):
            raise WrongUsage(f"Later editions change the rows of {name}, so a step cannot read it. Use `project`.")
        return self._presented(name, run)

    def series(self, name: str) -> Series:
        if name not in self.opened:
            self.opened[name] = self._open(self.registry[name])
        return self.opened[name]

    def _presented(self, name: str, run: range) -> str:
        projector = self.registry[name]
        rows = self.kept(name, run) if projector.keeps_rows else ""
        return f"({projector.present(self.steps(run), rows)})" if projector.present else rows

    def _open(self, projector: Projector) -> Series:
        if projector.step and projector.merge:
            return self._folded(projector, projector.step, projector.merge)
        if projector.step:
            return self._appended(projector, projector.step)
        assert projector.project
        return self._whole(projector, projector.project)

    def _appended(self, projector: Projector, step: Step) -> Series:
        def add(run: range) -> None:
            select = step(self.steps(run))
            if "edition" not in self.scan.connection.sql(select).columns:
                raise WrongUsage(f"The rows of {projector.name} need an `edition`, or the projector needs `merge`.")
            series.keep(run, select)

        # The SQL for no release goes into the seed. It shows the settings that are read, and a change to the code.
        blank = step(self.steps(range(0)))
        series = Appended(self.shelf, projector.name, blank, projector.version, add)
        return series

    def _folded(self, projector: Projector, step: Step, merge: Merge) -> Series:
        def advance(rows: str, run: range) -> str:
            steps = self.steps(run)
            return merge(steps, f"(FROM {rows} UNION ALL BY NAME ({step(steps)}))")

        no_steps = self.steps(range(0))
        blank = merge(no_steps, f"({step(no_steps)})")
        return Folded(self.shelf, projector.name, blank, projector.version, advance)

    def _whole(self, projector: Projector, project: Project) -> Series:
        scan, history = WholeScan(self.scan), self.scan.history
        select = project(scan)

        def write(path: Path) -> None:
            for name in scan.views:
                self.define(name)
            if scan.observations in select:
                view = f"CREATE OR REPLACE VIEW {scan.observations} AS FROM {scan.wide(scan.releases)}"
                scan.connection.execute(f"CREATE SCHEMA IF NOT EXISTS scan; {view}")
            sql.write_parquet(scan.connection, select, path)

        # Some views show what the log says, which can change while the releases stay the same.
        reads = [(self._made_by(name), history.head, history.last_action_date) for name in scan.views]
        return Whole(self.shelf, projector.name, (projector.version, select, history.digest, reads), write)

    def _made_by(self, name: str) -> object:
        """What changes when the code of a view does."""
        projector = self.registry[name]
        return self.series(name).seed if projector.keeps_rows else projector.version

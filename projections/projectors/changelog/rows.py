"""The changelog as SQL: whole, or a checkpoint at a time."""

from collections.abc import Iterator

from ledger.errors import WrongUsage
from ledger.log.history import History
from ledger.log.point import At
from projections.engine.engine import ComputedView, Engine
from projections.projectors.changelog.appends import AppendedRows
from projections.projectors.changelog.columns import Names, select
from projections.projectors.changelog.outline import Outline, Stretch
from projections.projectors.changelog.revisions import revised_rows
from projections.scanning.scan import Scan
from projections.scanning.steps import Steps


class Changelog:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._outline = Outline(engine.ledger, engine.scan)

    def rows(self, since: int = 0) -> str:
        """The rows after a checkpoint, with every column that there has been."""
        names = self._outline.names[-1]
        selects = [f"{select(names, '0', 1, {})} WHERE false"]
        for stretch in self._outline.stretches(since):
            if stretch.is_revision:
                selects.append(self._revised(stretch, names))
            else:
                selects.append(AppendedRows(self._engine, self._steps(stretch), stretch.checkpoints, names).query())
        return " UNION ALL ".join(selects)

    def by_checkpoint(self, since: int) -> Iterator[tuple[int, str]]:
        """Each later checkpoint that may have rows, and its rows, with the columns that there had been by then."""
        names = self._outline.names
        for stretch in self._outline.stretches(since):
            if stretch.is_revision:
                yield stretch.checkpoints[0], self._revised(stretch, names[stretch.checkpoints[0]])
                continue
            steps = self._steps(stretch)
            self._engine.resolve(steps.differences)  # all in one pass over the old segments
            for checkpoint, release in zip(stretch.checkpoints, steps.releases, strict=True):
                step = Steps(steps.scan, range(release, release + 1))
                yield checkpoint, AppendedRows(self._engine, step, [checkpoint], names[checkpoint]).query()

    def _steps(self, stretch: Stretch) -> Steps:
        after = self._scan_at(stretch.checkpoints[-1])
        return Steps(after, after.releases[-len(stretch.checkpoints) :])

    def _revised(self, stretch: Stretch, names: Names) -> str:
        (checkpoint,) = stretch.checkpoints
        return revised_rows(self._engine, self._scan_at(checkpoint - 1), self._scan_at(checkpoint), checkpoint, names)

    def _scan_at(self, checkpoint: int) -> Scan:
        return self._engine.scan.of(self._engine.ledger.history(At(checkpoint=checkpoint)))


def require_no_edition(history: History) -> None:
    if history.asked_edition:
        raise WrongUsage(
            "The changelog follows the log and has no editions. Leave out `edition=`, or give `checkpoint=`."
        )


def _select(engine: Engine, scan: Scan) -> str:
    require_no_edition(scan.history)
    return Changelog(engine).rows()


CHANGELOG = ComputedView("changelog", 1, _select)

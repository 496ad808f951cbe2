"""The changelog as SQL: whole, or a checkpoint at a time."""

from collections.abc import Iterator

from ledger.errors import WrongUsage
from ledger.log.history import History
from projections.engine.steps import Projections, Steps
from projections.projector import Projector
from projections.projectors.changelog.appends import AppendedRows
from projections.projectors.changelog.columns import Names, select
from projections.projectors.changelog.outline import Outline, Stretch
from projections.projectors.changelog.revisions import revised_rows


class Changelog:
    def __init__(self, projections: Projections) -> None:
        self._projections = projections
        self._outline = Outline(projections.scan)

    def rows(self, since: int = 0) -> str:
        """The rows after a checkpoint, with every column that there has been."""
        names = self._outline.names[-1]
        selects = [f"{select(names, '0', 1, {})} WHERE false"]
        for stretch in self._outline.stretches(since):
            if stretch.is_revision:
                selects.append(self._revised(stretch, names))
            else:
                selects.append(AppendedRows(self._steps(stretch), stretch.checkpoints, names).query())
        return " UNION ALL ".join(selects)

    def by_checkpoint(self, since: int) -> Iterator[tuple[int, str]]:
        """Each later checkpoint that may have rows, and its rows, with the columns that there had been by then."""
        names = self._outline.names
        for stretch in self._outline.stretches(since):
            if stretch.is_revision:
                yield stretch.checkpoints[0], self._revised(stretch, names[stretch.checkpoints[0]])
                continue
            steps = self._steps(stretch)
            steps.projections.differences.rows(steps.run)  # all in one pass over the old segments
            for checkpoint, release in zip(stretch.checkpoints, steps.run, strict=True):
                step = Steps(steps.projections, range(release, release + 1))
                yield checkpoint, AppendedRows(step, [checkpoint], names[checkpoint]).query()

    def _steps(self, stretch: Stretch) -> Steps:
        after = self._projections.beside(self._history(stretch.checkpoints[-1]))
        return Steps(after, after.scan.releases[-len(stretch.checkpoints) :])

    def _revised(self, stretch: Stretch, names: Names) -> str:
        (checkpoint,) = stretch.checkpoints
        before = self._projections.beside(self._history(checkpoint - 1))
        return revised_rows(before, before.beside(self._history(checkpoint)), checkpoint, names)

    def _history(self, checkpoint: int) -> History:
        return self._projections.scan.ledger.history(checkpoint=checkpoint)


def require_no_edition(history: History) -> None:
    if history.names_an_edition:
        raise WrongUsage(
            "The changelog follows the log and has no editions. Leave out `edition=`, or give `checkpoint=`."
        )


def _present(steps: Steps, _: str) -> str:
    require_no_edition(steps.scan.history)
    return Changelog(steps.projections).rows()


CHANGELOG = Projector("changelog", 1, present=_present)

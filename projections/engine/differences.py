"""The fields that differ between each membership and the one that it followed.

The earlier rows are scattered over all old segments, so this is the one series whose daily cost grows with the history.
Only what differs is kept: with the new row, that gives the old one whole. The narrow views never ask for it.
"""

from functools import partial

from projections.engine.fields import NO_DIFFERENCES, comparing_settings, text_differences, write_differences
from projections.engine.fold import Fold
from projections.engine.series import Appended

_VERSION = 1


class Differences(Appended):
    def __init__(self, fold: Fold) -> None:
        recipe = _VERSION, fold.links.seed, comparing_settings(fold.scan.feed)
        super().__init__(fold.links.shelf, "_differences", NO_DIFFERENCES, recipe, self._compare)
        self._links = fold.links

    def _fill(self, runs: list[range]) -> None:
        """Make all that is missing at once, since each pass reads every old segment."""
        for missing in self._missing(range(runs[0].start, runs[-1].stop)):
            self._compare(missing)

    def _compare(self, run: range) -> None:
        texts = text_differences(self.scan, f"FROM {self._links.rows(run)} WHERE label <> 'left'")
        self.keep_file(run, partial(write_differences, self.scan, texts))

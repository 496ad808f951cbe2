"""The log in stretches: each is one revision, or the appends between two."""

from dataclasses import dataclass

from ledger.core import LedgerCore
from ledger.log.history import History
from ledger.log.state import State
from ledger.model.events import Accepted
from projections.projectors.changelog.columns import Names, widened
from projections.scanning.scan import Scan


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

"""What every source needs during one `sync`, and its report."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ledger.core import LedgerCore
from ledger.errors import Call, LedgerError, Refused, Remedy, gathered
from ledger.intake.finding.delivery import Delivery
from ledger.log.state import State
from ledger.rules.request import Request
from ledger.web.client import Web
from ledger.writing.loading import load
from ledger.writing.remedies import new_reason


@dataclass(frozen=True)
class Pending:
    """A release that the source has, and the history does not."""

    edition: str
    cause: str
    error: LedgerError | None = None  # if it makes the sync fail


@dataclass
class Report:
    """What a sync did, and what it left."""

    loaded: list[str] = field(default_factory=list)  # editions
    pending: list[Pending] = field(default_factory=list)
    forgone: list[str] = field(default_factory=list)  # editions in a recorded gap, or from before the ledger began

    def check(self, *others: LedgerError) -> None:
        """Raise the errors of the pending releases as one."""
        if errors := [*(each.error for each in self.pending if each.error), *others]:
            raise gathered(errors)


@dataclass
class SyncContext:
    """The options of one `sync`, and its report so far."""

    ledger: LedgerCore
    web: Web
    asked: Request
    pin_new: bool
    since: str | None
    until: str | None
    report: Report = field(default_factory=Report)

    @property
    def state(self) -> State:
        return self.ledger.log.state

    @property
    def request(self) -> Request:
        """A sync covers all of the source's releases, so a reason that the log has anywhere is spent."""
        return self.asked.less_spent(load.event for load in self.state.loads.values())

    def warn(self, message: str) -> None:
        self.ledger.observer.warning(message)

    def leave(self, edition: str, cause: str, error: LedgerError | None = None) -> None:
        """Report a release as pending. With an error, the sync fails."""
        self.report.pending.append(Pending(edition, cause, error))

    def load(self, deliveries: Sequence[Delivery]) -> None:
        missing = {each.edition for each in deliveries} - self.state.releases.keys()
        try:
            load(self.ledger, deliveries, self.request)
        finally:
            self.report.loaded += sorted(missing & self.state.releases.keys())

    def require_no_jump(self, skipped: str) -> None:
        if not self.request.accept_gap:
            raise Refused(
                f"`since={self.since}` would jump over {skipped}, which the history lacks.",
                Remedy("Leave it out, or record the gap with a reason of its own", [self.jumping_to(self.since)]),
            )

    def again(self, **changes: object) -> Call:
        """This sync as a call, with some options changed."""
        call = self.request.call(self.ledger.url)
        return call._replace(options={**call.options, **changes})

    def jumping_to(self, since: str | None, **changes: object) -> Call:
        return self.again(since=since, accept_gap=new_reason(self.state, "accept_gap"), **changes)

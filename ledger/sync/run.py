"""One run of `sync`: what the sources share."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ledger.api import Ledger
from ledger.errors import Quarantined, Refused
from ledger.intake.finding.delivery import Delivery
from ledger.log.state import State
from ledger.rules.request import Request
from ledger.sync.report import Pending, Report
from ledger.web import Web

# As in `ledger.writing.remedies`, in words that fit a release which the operator did not fetch.
_WAIVERS = {
    "schema": ("If the change is real, record it", "accept_schema"),
    "spelling": ("If the source has changed its spelling, record it", "accept_schema"),
    "unexplained-labels": ("If an edition is missing for good, carry on without it", "accept_gap"),
    "truncated": ("If it is known to be whole", "accept_truncated"),
}


@dataclass
class Run:
    ledger: Ledger
    web: Web
    request: Request
    pin_new: bool
    since: str | None
    until: str | None
    report: Report = field(default_factory=Report)

    @property
    def state(self) -> State:
        return self.ledger.context.log.state

    def warn(self, message: str) -> None:
        self.ledger.context.observer.warning(message)

    def leave(self, pending: Pending) -> None:
        self.report.pending.append(pending)

    def load(self, deliveries: Sequence[Delivery], accept_truncated: str | None = None) -> None:
        request = replace(self.request, accept_truncated=accept_truncated or self.request.accept_truncated)
        missing = {each.edition for each in deliveries} - self.state.releases.keys()
        try:
            self.ledger.load(deliveries, request)
        finally:
            if loaded := sorted(missing & self.state.releases.keys()):
                self.report.loaded += loaded
                self.request = replace(self.request, accept_gap=None)  # it goes with the first release only

    def require_no_jump(self, skipped: str) -> None:
        if not self.request.accept_gap:
            raise Refused(
                f"--since {self.since} would jump over {skipped}, which the history lacks. Leave it out, or record "
                f"the gap:\n{self.command(accept_gap='WHY')}"
            )

    def command(self, **changes: object) -> str:
        """This sync again, indented for a message."""
        options = {
            "pins": self.request.pins,
            "since": self.since,
            "until": self.until,
            **{name: getattr(self.request, name) for _, name in _WAIVERS.values()},
            **changes,
        }
        words = ["award-ledger", "sync", self.ledger.url, *["--pin-new"] * self.pin_new]
        for name, value in options.items():
            words += [f"--{name.replace('_', '-')}", str(value)] if value else []
        return f"  {shlex.join(words)}"

    def revision(self, verb: str, *words: str) -> str:
        return f"  {shlex.join(['award-ledger', verb, self.ledger.url, *words, '--reason', 'WHY'])}"

    def reworded(self, error: Quarantined, otherwise: str) -> Quarantined:
        """The loader's advice is for `append`. `otherwise` is the advice where no option of `sync` helps."""
        faults = {
            each.event.fault.cause: each.event.fault
            for each in self.state.quarantines
            if each.event.edition == error.edition
        }
        advice = otherwise
        if error.cause in _WAIVERS:
            # An earlier check may have been waived for one run only, and would fail again.
            waivers = {_WAIVERS[cause][1] for cause in faults.keys() & _WAIVERS}
            changes = {name: getattr(self.request, name) or "WHY" for name in waivers}
            advice = f"{_WAIVERS[error.cause][0]}:\n{self.command(**changes)}"
        message = f"{error.edition} is quarantined. {faults[error.cause].message}\n{advice}"
        return Quarantined(message, edition=error.edition, cause=error.cause)

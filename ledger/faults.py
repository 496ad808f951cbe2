"""How a check of a release fails.

A `Fault` says what is wrong. A check raises it as `Faulty`. The loader records it in a quarantine, and then raises
`Quarantined`. Where nothing is recorded, as in drafting a feed, `Faulty` is itself the refusal.
"""

from ledger.errors import Refused
from ledger.model.events import Fault


class Faulty(Refused):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault

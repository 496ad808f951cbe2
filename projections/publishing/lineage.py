"""Whether something that was published came from this very log."""

from ledger.api import Ledger
from ledger.errors import Refused


def is_in_log(ledger: Ledger, checkpoint: int, head: str) -> bool:
    log = ledger.context.log
    if checkpoint >= len(log.chain):
        log.refresh()
    return log.chain.digests[checkpoint : checkpoint + 1] == [head]


def require_in_log(ledger: Ledger, checkpoint: int, head: str, where: str) -> None:
    if not is_in_log(ledger, checkpoint, head):
        raise Refused(
            f"{where} holds a checkpoint {checkpoint} that is not in the log of {ledger.url}. Either a copy of this "
            "ledger published it, or the log has lost its tail. Publish from that copy, or to another place."
        )

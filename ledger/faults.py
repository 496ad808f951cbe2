"""How a check past the digests fails. The loader turns it into a quarantine."""

from collections.abc import Mapping, Sequence

from ledger.errors import Picklable
from ledger.model.events import Fault

Example = dict[str, str | int | None]


class Unfit(Picklable):
    def __init__(
        self, cause: str, message: str, counts: Mapping[str, int] | None = None, examples: Sequence[Example] = ()
    ) -> None:
        super().__init__(message)
        self.fault = Fault(cause=cause, message=message, counts=dict(counts or {}), examples=tuple(examples))


def clipped(text: str, most: int = 120) -> str:
    return text if len(text) <= most else f"{text[:most]}..."

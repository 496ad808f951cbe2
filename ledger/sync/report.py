"""What a sync did, and what it left."""

from dataclasses import dataclass, field

from ledger.errors import LedgerError, Refused, Unavailable


@dataclass(frozen=True)
class Pending:
    """A release that the source has, and the history does not."""

    edition: str
    cause: str
    error: LedgerError | None = None  # where it fails the sync


@dataclass
class Report:
    loaded: list[str] = field(default_factory=list)  # editions
    pending: list[Pending] = field(default_factory=list)

    def check(self, *others: LedgerError) -> None:
        """Raise what is unsettled as one error: a refusal, unless running again could settle it all."""
        errors = [*(each.error for each in self.pending if each.error), *others]
        if len(errors) == 1:
            raise errors[0]
        if errors:
            kind = Unavailable if all(isinstance(error, Unavailable) for error in errors) else Refused
            lead = f"{len(errors)} things are unsettled. Take them in order, as one may explain the next."
            raise kind("\n\n".join([lead, *map(str, errors)]))

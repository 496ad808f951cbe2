"""Errors, split by what the caller does next."""

from collections.abc import Iterable
from itertools import islice


class LedgerError(Exception):
    """The root of every error that this package raises on purpose."""

    exit_code = 1


class Refused(LedgerError):
    """The input failed a check. History is unchanged: fix the input, or make a decision."""


class Quarantined(Refused):
    """A verified release failed a later check. The log keeps the reason and the files."""

    def __init__(self, message: str, *, edition: str, cause: str) -> None:
        super().__init__(message)
        self.edition = edition
        self.cause = cause


class Damaged(Refused):
    """A stored object is missing, or is not what the log says. Restore it from a copy."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}. Restore it from a copy; `award-ledger verify` lists all damage.")
        self.key = key
        self.problem = problem


class WrongUsage(LedgerError):
    """The call makes no sense, whatever the data."""

    exit_code = 2


class Unavailable(LedgerError):
    """The store or the network failed. Running the command again is safe."""

    exit_code = 3

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class OutcomeUnknown(Unavailable):
    """A commit may have landed. Running the command again finds out, and never applies it twice."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    rest = iter(items)
    shown = ", ".join(str(item) for item in islice(rest, most))
    more = sum(1 for _ in rest)
    return f"{shown} and {more:,} more" if more else shown or "none"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

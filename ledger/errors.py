"""Errors, split by what the caller does next.

An error is worded for Python. Its message names an option by its keyword, as in `since=`, and its remedies are calls
of the library. The command turns both into its own words.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

WHY = "WHY"  # stands in a remedy for the operator's own reason

# A password may hold any character, so it runs to the last @. But after a real host, a colon and digits are a port.
_HOST_AND_PORT = r"(?:localhost|[\w-]+\.[\w.-]+|\[[\w:.]+\]):\d+(?:[/?#\s]|$)|\[[\w:.]+\]/"
_CREDENTIALS = re.compile(rf"(?<=\w\w:)(//?)(?:(?!{_HOST_AND_PORT})[^\s/:]*:(?:\S*|.*?)|[^\s/]*)@")


class Call(NamedTuple):
    """A verb of the library, with its arguments. Options that are None or False are not given."""

    verb: str
    ledger: str | None
    arguments: Sequence[str] = ()
    options: Mapping[str, object] = {}

    @property
    def given(self) -> dict[str, str | bool]:
        """Each option as text, or True for a switch."""
        return {name: True if value is True else str(value) for name, value in self.options.items() if value}

    def __str__(self) -> str:
        words = [*map(repr, self.arguments), *(f"{name}={value!r}" for name, value in self.given.items())]
        return f"{'ledger.' if self.ledger else ''}{self.verb}({', '.join(words)})"


class Remedy(NamedTuple):
    """One way on from an error: advice, and the calls that follow it, in order."""

    advice: str
    calls: Sequence[Call] = ()


class LedgerError(Exception):
    """The root of every error that this package raises on purpose."""

    exit_code = 1

    def __init__(self, message: str, *remedies: Remedy, parts: Sequence["LedgerError"] = ()) -> None:
        self.message = without_credentials(message)
        self.remedies = remedies  # alternatives, the likeliest first
        self.parts = tuple(parts)  # the errors that this one gathers
        super().__init__(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets an error cross between processes, whatever its constructor takes."""
        return Exception.__new__, (type(self), *self.args), vars(self)

    def __str__(self) -> str:
        return self.text()

    def text(self, word: Callable[[str], str] = str, spell: Callable[[Call], str] = str) -> str:
        """The message and the remedies, with sentences put through `word` and calls through `spell`."""
        lines = [word(self.message)]
        for remedy in self.remedies:
            lines.append(word(remedy.advice) + (":" if remedy.calls else "."))
            lines += [f"  {spell(call)}" for call in remedy.calls]
        return "\n\n".join(["\n".join(lines), *(part.text(word, spell) for part in self.parts)])


class Refused(LedgerError):
    """The input failed a check. History is unchanged: fix the input, or make a decision."""


class Quarantined(Refused):
    """A verified release failed a later check. The log keeps the reason and the files."""

    def __init__(self, message: str, *remedies: Remedy, edition: str, cause: str) -> None:
        super().__init__(message, *remedies)
        self.edition = edition
        self.cause = cause


class Damaged(Refused):
    """A stored object is missing, or is not what the log says. Restore it from a copy."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key} {problem}. Restore it from a copy; `verify` lists all damage.")
        self.key = key
        self.problem = problem


class Ambiguous(Refused):
    """A key fits several awards."""

    def __init__(self, message: str, matches: Sequence[Any]) -> None:
        super().__init__(message)
        self.matches = matches


class WrongUsage(LedgerError):
    """The call makes no sense, whatever the data."""

    exit_code = 2


class WrongArgument(WrongUsage, TypeError):
    """A method was given a keyword that it lacks, or a value of the wrong type."""


class Unavailable(LedgerError):
    """The store or the network failed. Running the command again is safe."""

    exit_code = 3

    def __init__(
        self, message: str, *remedies: Remedy, parts: Sequence[LedgerError] = (), transient: bool = False
    ) -> None:
        super().__init__(message, *remedies, parts=parts)
        self.transient = transient


class OutcomeUnknown(Unavailable):
    """A commit may have landed. Running the command again finds out, and never applies it twice."""


def gathered(errors: Sequence[LedgerError]) -> LedgerError:
    """Several errors as one: a refusal, unless running again could settle them all."""
    if len(errors) == 1:
        return errors[0]
    kind = Unavailable if all(isinstance(error, Unavailable) for error in errors) else Refused
    return kind(f"{len(errors)} things are unsettled. Take them in order, as one may explain the next.", parts=errors)


def without_credentials(text: str) -> str:
    """Text whose URLs have lost their user names and passwords, also where `Path` has made one slash of two."""
    return _CREDENTIALS.sub(r"\1", text)


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    rest = iter(items)
    shown = ", ".join(str(item) for item in islice(rest, most))
    more = sum(1 for _ in rest)
    return f"{shown} and {more:,} more" if more else shown or "none"


def clipped(text: str, most: int = 120) -> str:
    return text if len(text) <= most else f"{text[:most]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

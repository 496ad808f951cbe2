"""Printing. Results go to standard output; progress and errors to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import TextIO, TypeVar

import msgspec

Result = TypeVar("Result")

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_CONTROL_BUT_LAYOUT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # tabs and line ends pass


def show(result: Result, text: Callable[[Result], str], as_json: bool) -> None:
    if as_json:
        say_json(result)
    else:
        say(text(result))


def say(text: str = "", file: TextIO | None = None) -> None:
    """Source text may hold a terminal's control codes. They are shown, not obeyed."""
    stream = file or sys.stdout
    with _read_or_not(stream):
        print(_CONTROL_BUT_LAYOUT.sub(_escaped, text), file=stream, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)


def say_json(result: object) -> None:
    with _read_or_not(sys.stdout):
        sys.stdout.flush()
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result), indent=2) + b"\n")
        sys.stdout.buffer.flush()


def discard(stream: TextIO) -> None:
    """Send whatever else is written to a stream nowhere, also what Python flushes as it exits."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def _read_or_not(stream: TextIO) -> Iterator[None]:
    """The work goes on when the reader has gone, as `head` does."""
    try:
        yield
    except BrokenPipeError:
        discard(stream)


def table_text(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = (), grouped: bool = True
) -> str:
    """Aligned columns, never cut short: a clipped id or amount would mislead. Numbers go to the right."""
    from rich.cells import cell_len

    body = [*rows]
    numeric = {at for row in body for at, value in enumerate(row) if isinstance(value, int | float | Decimal)}
    to_right = numeric.union(right)
    lines = [header, *body] if any(header) else body
    cells = [[_cell(value, grouped) for value in line] for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if any(header):
        cells.insert(1, ["-" * width for width in widths])

    def aligned(at: int, cell: str) -> str:
        padding = " " * (widths[at] - cell_len(cell))
        return padding + cell if at in to_right else cell + padding

    return "\n".join("  ".join(aligned(at, cell) for at, cell in enumerate(row)).rstrip() for row in cells)


def _cell(value: object, grouped: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, Decimal) or (grouped and type(value) is int):
        return f"{value:,}"
    return _CONTROL.sub(_escaped, str(value))


def _escaped(match: re.Match[str]) -> str:
    return repr(match[0])[1:-1]

"""Printing. Results go to standard output; progress and errors to standard error."""

import re
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TextIO

import msgspec

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "", file: TextIO | None = None) -> None:
    """Source text may hold a terminal's control codes. They are shown, not obeyed."""
    print(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), file=file or sys.stdout, flush=True)


def warn(text: str) -> None:
    say(text, sys.stderr)


def say_json(result: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result), indent=2) + b"\n")
    sys.stdout.buffer.flush()


def table_text(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = (), grouped: bool = True
) -> str:
    """Aligned columns, never cut short: a clipped id or amount would mislead. Numbers go to the right."""
    from rich.cells import cell_len

    body = [*rows]
    to_right = {
        *right,
        *(at for row in body for at, value in enumerate(row) if isinstance(value, int | float | Decimal)),
    }
    cells = [[_cell(value, grouped) for value in row] for row in ([header] if any(header) else []) + body]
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
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(value))

"""Tables in plain text, and the blocks between them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal

from rich.cells import cell_len

from projections.cli.terminal import escaped


def table_text(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = (), grouped: bool = True
) -> str:
    """Aligned columns, never cut short: a clipped id or amount would mislead.

    Numbers go to the right, as do the columns at the places `right`. With `grouped`, integers have commas.
    """
    body = list(rows)
    numeric = {at for row in body for at, value in enumerate(row) if isinstance(value, int | float | Decimal)}
    to_right = numeric.union(right)
    shown = [header, *body] if any(header) else body
    cells = [[_cell(value, grouped) for value in line] for line in shown]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if any(header):
        cells.insert(1, ["-" * width for width in widths])

    def aligned(at: int, cell: str) -> str:
        padding = " " * (widths[at] - cell_len(cell))
        return padding + cell if at in to_right else cell + padding

    return "\n".join("  ".join(aligned(at, cell) for at, cell in enumerate(row)).rstrip() for row in cells)


def filled_table(rows: Sequence[Mapping[str, object]], right: Collection[str] = (), total: int = 0) -> str:
    """Rows by heading, less the columns that are blank throughout. `total` counts the rows that are not shown too."""
    if not rows:
        return ""
    headings = [heading for heading in rows[0] if any(row[heading] not in (None, "") for row in rows)]
    cells = ([row[heading] for heading in headings] for row in rows)
    table = table_text(headings, cells, [at for at, heading in enumerate(headings) if heading in right])
    return f"{table}\n... and {total - len(rows):,} more" if total > len(rows) else table


def paragraphs(*texts: str) -> str:
    """The texts that are not empty, with a blank line between them."""
    return "\n\n".join(filter(None, texts))


def lines(*texts: str) -> str:
    """The texts that are not empty, each on a new line."""
    return "\n".join(filter(None, texts))


def _cell(value: object, grouped: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, Decimal) or (grouped and type(value) is int):
        return f"{value:,}"
    return escaped(str(value))

"""Tables that leave out what a feed does not have."""

from collections.abc import Collection, Mapping, Sequence

from projections.cli.terminal import table_text


def filled_table(rows: Sequence[Mapping[str, object]], right: Collection[str] = (), total: int = 0) -> str:
    """Rows by heading, less the columns that are blank throughout. `total` counts those that are not shown too."""
    if not rows:
        return ""
    headings = [heading for heading in rows[0] if any(row[heading] not in (None, "") for row in rows)]
    cells = ([row[heading] for heading in headings] for row in rows)
    table = table_text(headings, cells, [at for at, heading in enumerate(headings) if heading in right])
    return f"{table}\n... and {total - len(rows):,} more" if total > len(rows) else table

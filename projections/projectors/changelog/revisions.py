"""The changelog's rows for a revision: each side's latest rows that the other side lacks, as text."""

from collections.abc import Iterable
from pathlib import Path

from projections.engine.comparison import Comparison
from projections.engine.engine import Engine
from projections.projectors.awards import latest_memberships, rows_at
from projections.projectors.changelog.columns import Column, Names, content, select, values_in
from projections.scanning.scan import Scan
from projections.scanning.steps import Steps

_VERSION = 1


def revised_rows(engine: Engine, before: Scan, after: Scan, checkpoint: int, names: Names) -> str:
    """Only the rows' positions are kept, since the segments have their text."""

    def write(path: Path) -> None:
        engine.write_parquet(_differing(engine, before, after), path)

    definition = _VERSION, before.history.digest, after.history.digest
    kept = engine.cached(after, "_revised", definition, write)

    def rows(scan: Scan, sign: int, position: str) -> str:
        columns = select(names, str(checkpoint), sign, values_in(scan, "seen"))
        return f"{columns} FROM {rows_at(engine, scan, kept, position)}"

    return f"{rows(before, -1, 'position_before')} UNION ALL {rows(after, 1, 'position_after')}"


def _differing(engine: Engine, before: Scan, after: Scan) -> str:
    """The two positions of each award whose content differs. Digests are compared, so that no wide row is held."""
    old_content, new_content = content(before), content(after)
    shared = before.source_names.keys() & after.source_names.keys()
    if any(column.key in shared for column in old_content.keys() ^ new_content.keys()):
        # A source column has begun or ceased to be content, which touches rows that have not moved.
        old_rows, new_rows = (latest_memberships(Steps(side, side.releases)) for side in (before, after))
    else:
        moves = Comparison(engine, before, after).moves
        old_rows = rows_at(engine, before, moves, "position_before")
        new_rows = rows_at(engine, after, moves, "position_after")
    columns = list(dict.fromkeys([*old_content, *new_content]))
    return f"""
        SELECT old._position AS position_before, new._position AS position_after
        FROM ({_digests(before, columns)} FROM {old_rows}) AS old
        FULL JOIN ({_digests(after, columns)} FROM {new_rows}) AS new USING (award_id)
        WHERE old.digest IS DISTINCT FROM new.digest
    """


def _digests(scan: Scan, columns: Iterable[Column]) -> str:
    values = values_in(scan, "seen")
    texts = ", ".join(f"{values.get(column, column.blank)}::VARCHAR" for column in columns)
    return f"SELECT seen.award_id, seen._position, md5_number(to_json([{texts}])::VARCHAR) AS digest"

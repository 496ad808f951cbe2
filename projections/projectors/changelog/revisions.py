"""The changelog's rows for a revision: each side's latest rows that the other side lacks, as text."""

from collections.abc import Iterable
from pathlib import Path

from projections.engine import sql
from projections.engine.comparison import Comparison
from projections.engine.positions import release_of
from projections.engine.scan import Scan
from projections.engine.series import Whole
from projections.engine.steps import Projections, Steps
from projections.projectors.awards import standing_steps
from projections.projectors.changelog.columns import Column, Names, content, select, values_in

_VERSION = 1


def revised_rows(before: Projections, after: Projections, checkpoint: int, names: Names) -> str:
    """Only the rows' positions are kept, since the segments have their text."""

    def write(path: Path) -> None:
        sql.write_parquet(after.scan.connection, _differing(before, after), path)

    recipe = _VERSION, before.scan.history.digest, after.scan.history.digest
    kept = Whole(after.shelf, "_revised", recipe, write).rows(after.scan.releases)

    def rows(scan: Scan, sign: int, position: str) -> str:
        return f"{select(names, str(checkpoint), sign, values_in(scan, 'seen'))} FROM {_rows_at(scan, kept, position)}"

    return f"{rows(before.scan, -1, 'position_before')} UNION ALL {rows(after.scan, 1, 'position_after')}"


def _differing(before: Projections, after: Projections) -> str:
    """The two positions of each award whose content differs. Digests are compared, so that no wide row is held."""
    old_content, new_content = content(before.scan), content(after.scan)
    shared = before.scan.source_names.keys() & after.scan.source_names.keys()
    if any(column.key in shared for column in old_content.keys() ^ new_content.keys()):
        # A source column has begun or ceased to be content, which touches rows that have not moved.
        old_rows, new_rows = _latest_rows(before), _latest_rows(after)
    else:
        moves = Comparison(before, after).moves
        old_rows = _rows_at(before.scan, moves, "position_before")
        new_rows = _rows_at(after.scan, moves, "position_after")
    columns = list(dict.fromkeys([*old_content, *new_content]))
    return f"""
        SELECT old._position AS position_before, new._position AS position_after
        FROM ({_digests(before.scan, columns)} FROM {old_rows}) AS old
        FULL JOIN ({_digests(after.scan, columns)} FROM {new_rows}) AS new USING (award_id)
        WHERE old.digest IS DISTINCT FROM new.digest
    """


def _digests(scan: Scan, columns: Iterable[Column]) -> str:
    values = values_in(scan, "seen")
    texts = ", ".join(f"{values.get(column, column.blank)}::VARCHAR" for column in columns)
    return f"SELECT seen.award_id, seen._position, md5_number(to_json([{texts}])::VARCHAR) AS digest"


def _rows_at(scan: Scan, table: str, position: str) -> str:
    """The wide rows, called `seen`, at the positions in a column. Only the segments that hold them are read."""
    wanted = f"(SELECT {position} AS _position FROM {table} WHERE {position} IS NOT NULL)"
    wide = scan.wide(sql.distinct(scan.connection, release_of("_position"), wanted))
    return f"{wide} AS seen SEMI JOIN {wanted} AS wanted ON wanted._position = seen._position"


def _latest_rows(side: Projections) -> str:
    steps = standing_steps(Steps(side, side.scan.releases))
    return f"{steps.wide} AS seen ANTI JOIN {steps.links} AS later ON later._previous = seen._position"

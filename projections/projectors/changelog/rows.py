"""The changelog as SQL: whole, or a checkpoint at a time.

An append's rows come from its steps. A row that is replaced is the new row, patched with what its fields were before,
so no old segment is read. A revision's rows come from comparing the histories before and after it.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ledger.errors import WrongUsage
from ledger.log.history import History
from ledger.log.point import At
from ledger.model.columns import casefold
from projections.engine.comparison import Comparison
from projections.engine.engine import ComputedView, Engine
from projections.projectors.awards import latest_memberships, rows_at
from projections.projectors.changelog.columns import Column, Names, Outline, Stretch, content, select, values_in
from projections.scanning import sql
from projections.scanning.scan import Scan
from projections.scanning.steps import Steps, is_return

_VERSION = 1


class Changelog:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._outline = Outline(engine.ledger, engine.scan)

    def rows(self, since: int = 0) -> str:
        """The rows after a checkpoint, with every column that there has been."""
        names = self._outline.names[-1]
        selects = [f"{select(names, '0', 1, {})} WHERE false"]
        for stretch in self._outline.stretches(since):
            if stretch.is_revision:
                selects.append(self._revised(stretch, names))
            else:
                selects.append(_AppendedRows(self._engine, self._steps(stretch), stretch.checkpoints, names).query())
        return " UNION ALL ".join(selects)

    def by_checkpoint(self, since: int) -> Iterator[tuple[int, str]]:
        """Each later checkpoint that may have rows, and its rows, with the columns that there had been by then."""
        names = self._outline.names
        for stretch in self._outline.stretches(since):
            if stretch.is_revision:
                yield stretch.checkpoints[0], self._revised(stretch, names[stretch.checkpoints[0]])
                continue
            steps = self._steps(stretch)
            self._engine.resolve(steps.differences)  # all in one pass over the old segments
            for checkpoint, release in zip(stretch.checkpoints, steps.releases, strict=True):
                step = Steps(steps.scan, range(release, release + 1))
                yield checkpoint, _AppendedRows(self._engine, step, [checkpoint], names[checkpoint]).query()

    def _steps(self, stretch: Stretch) -> Steps:
        after = self._scan_at(stretch.checkpoints[-1])
        return Steps(after, after.releases[-len(stretch.checkpoints) :])

    def _revised(self, stretch: Stretch, names: Names) -> str:
        (checkpoint,) = stretch.checkpoints
        return _revised_rows(self._engine, self._scan_at(checkpoint - 1), self._scan_at(checkpoint), checkpoint, names)

    def _scan_at(self, checkpoint: int) -> Scan:
        return self._engine.scan.of(self._engine.ledger.history(At(checkpoint=checkpoint)))


def require_no_edition(history: History) -> None:
    if history.asked_edition:
        raise WrongUsage(
            "The changelog follows the log and has no editions. Leave out `edition=`, or give `checkpoint=`."
        )


def _select(engine: Engine, scan: Scan) -> str:
    require_no_edition(scan.history)
    return Changelog(engine).rows()


class _AppendedRows:
    """The rows of some appended releases. `checkpoints` has the checkpoint of each release."""

    def __init__(self, engine: Engine, steps: Steps, checkpoints: Sequence[int], names: Names) -> None:
        self._steps = steps
        self._engine = engine
        self._names = names
        self._checkpoints = sql.numbers(checkpoints)
        self._values = values_in(steps.scan, "seen")
        self._carried = [
            Column("id", "supplier_id"),
            *(Column("measure", measure) for measure in steps.feed.measures),
        ]

    def query(self) -> str:
        return " UNION ALL ".join([self._came_and_replaced(), *self._left()])

    def _came_and_replaced(self) -> str:
        """Each membership, and the row whose place it took. If the two have the same text, neither is there."""
        # The supplier and the measures may come from bookkeeping columns, which have no differences.
        has_moved = " OR ".join(
            f"seen.{sql.name(each.key)} IS DISTINCT FROM step.{each.key}_before" for each in self._carried
        )
        return f"""
            {select(self._names, self._checkpoint("seen"), "coalesce(step.sign, 1)", self._patched())}
            FROM {self._steps.wide} AS seen LEFT JOIN {self._replacements()} AS step ON step._position = seen._position
            WHERE step.sign IS NULL OR step.fields IS NOT NULL OR (NOT step._is_alike AND ({has_moved}))
        """

    def _replacements(self) -> str:
        """Two rows, one of each `sign`, for each membership that took another's place in the latest view."""
        steps = self._steps
        before = ", ".join(f"{column.key}_before" for column in self._carried)
        return f"""(
            SELECT _position, unnest([-1, 1]) AS sign, _is_alike, {before}, fields, texts
            FROM {steps.links} AS link
            LEFT JOIN (
                SELECT _position, list(field) AS fields, list("before") AS texts
                FROM {steps.differences} GROUP BY _position
            ) USING (_position)
            WHERE label <> 'left' AND NOT {is_return(steps.feed)}
        )"""

    def _patched(self) -> dict[Column, str]:
        """The values of a membership, or where the sign is -1, those of the row that it replaced."""
        earlier = {column: ("NOT step._is_alike", f"step.{column.key}_before") for column in self._carried}
        for field in self._engine.distinct("field", self._steps.differences):
            place = f"list_position(step.fields, {sql.literal(field)})"
            earlier[Column("source", casefold(field))] = f"{place} IS NOT NULL", f"step.texts[{place}]"
        values = dict(self._values)
        for column, (differs, before) in earlier.items():
            if column in values:
                values[column] = f"CASE WHEN step.sign = -1 AND {differs} THEN {before} ELSE {values[column]} END"
        return values

    def _left(self) -> list[str]:
        """The rows that went with nothing in their place: one query, or none if no award left."""
        if not self._steps.feed.is_snapshot:
            return []
        left = f"(FROM {self._steps.links} WHERE label = 'left')"
        releases = self._engine.releases_at("_previous", left)
        if not releases:
            return []
        rows = f"{self._steps.scan.wide(releases)} AS seen JOIN {left} AS link ON link._previous = seen._position"
        return [f"{select(self._names, self._checkpoint('link'), -1, self._values)} FROM {rows}"]

    def _checkpoint(self, table: str) -> str:
        return f"{self._checkpoints}[{table}._release + 1 - {self._steps.releases.start}]"


def _revised_rows(engine: Engine, before: Scan, after: Scan, checkpoint: int, names: Names) -> str:
    """Each side's latest rows that the other lacks. Only their positions are kept, as the segments have the text."""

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


CHANGELOG = ComputedView("changelog", 1, _select)

"""A history as SQL sees it: the two tables that every projector starts from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import duckdb
import pyarrow as pa

from ledger.log.history import History
from ledger.model.columns import fold, renames
from ledger.model.feeds.feed import MEASURES, Feed
from ledger.model.segments import stored_names
from ledger.storage.objects import Objects
from projections.engine import sql
from projections.engine.editions_table import editions_table

AWARD_COLUMNS = ("award_id", "content_hash", "supplier_id", *MEASURES)

# Every name that an award-grain view has of its own. A source column with one of them is renamed.
OUR_COLUMNS = frozenset(
    {
        *AWARD_COLUMNS,
        *(f"{which}edition{form}" for which in ("", "first_", "last_", "previous_") for form in ("", "_date")),
        *("first_generated_at", "last_generated_at", "membership_count", "change_type", "reconstructed_change"),
        *("release_id", "_position", "_release", "_until"),
    }
)
_VERBATIM_ROLES = ("award_id", "content_hash", "supplier_id", "change_type")


class Scan:
    """`observations` has a row for each membership, and `editions` one for each release.

    `_release` numbers the releases from 0 in edition order. `_position` numbers the memberships, and rises
    with `_release`, which is its upper 32 bits.
    """

    objects: Objects  # once the tables are defined

    def __init__(self, history: History, schema: str = "scan") -> None:
        self.history = history
        self.feed = history.feed
        self.observations = f"{schema}.observations"
        self.editions = f"{schema}.editions"
        # For windows: in QUALIFY and the like, a source column would win over an alias of the same name.
        self.keys = f"(SELECT _position, _release, award_id, content_hash FROM {self.observations})"
        self._schema = schema

    @cached_property
    def source_names(self) -> dict[str, str]:
        """The union of the releases' columns: each one's first spelling, by its folded name."""
        names: dict[str, str] = {}
        for header in dict.fromkeys(release.header for release in self.history.releases):
            for name in header:
                names.setdefault(fold(name), name)
        return names

    @cached_property
    def source_columns(self) -> dict[str, str]:
        """Each source column's name in the views, by its folded name."""
        roles = self.feed.columns.filled()
        shared = [role for role in _VERBATIM_ROLES if fold(roles.get(role, "")) == role]
        renamed = renames([*self.source_names.values()], OUR_COLUMNS, shared)
        return {folded: renamed.get(name, name) for folded, name in self.source_names.items()}

    def column(self, source_name: str | None, table: str = "") -> str:
        """SQL for a source column's text; NULL if the history has no such column."""
        name = self.source_columns.get(fold(source_name or ""))
        return f"{table}{'.' if table else ''}{sql.name(name)}" if name else sql.literal(None)

    def role(self, role: str, table: str = "") -> str:
        """SQL for the text of the column that plays a role; NULL if the feed gives it to none."""
        return self.column(getattr(self.feed.columns, role), table)

    def award_columns(self, table: str, extra: dict[str, str]) -> str:
        """The select list of an award-grain view: what all share, then its own, then the source's."""
        ours = {name: f"{table}.{name}" for name in AWARD_COLUMNS} | extra
        theirs = [f"{table}.{sql.name(name)}" for name in self.source_columns.values() if name not in ours]
        return ", ".join([*(f"{value} AS {name}" for name, value in ours.items()), *theirs])

    def define(self, connection: duckdb.DuckDBPyConnection, objects: Objects) -> None:
        """Check every segment against its digest, and define the tables over them."""
        self.objects = objects
        paths = iter(objects.local_all(self.history.segments))
        # Releases with the same columns share one reader.
        readers: dict[tuple[tuple[str, str], ...], dict[int, Path]] = defaultdict(dict)
        layouts: dict[tuple[str, ...], tuple[tuple[str, str], ...]] = {}
        for number, release in enumerate(self.history.releases):
            if release.header not in layouts:
                layouts[release.header] = tuple(sorted(stored_names(release).items()))
            position = number << 32
            for segment in release.segments:
                readers[layouts[release.header]][position] = next(paths)
                position += segment.rows
        selects = [self._select(dict(layout), files) for layout, files in readers.items()] or [self._select({}, {})]
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")
        connection.execute(f"CREATE OR REPLACE VIEW {self.observations} AS {' UNION ALL '.join(selects)}")
        load_table(connection, self.editions, editions_table(self.history))

    def _select(self, stored: dict[str, str], files: dict[int, Path]) -> str:
        def text(source_name: str | None) -> str:
            name = stored.get(fold(source_name or ""))
            return f"segment.{sql.name(name)}" if name else sql.literal(None)

        start = f"{_list([*files])}[file_index::BIGINT + 1]"
        ours = {
            "_position": f"{start} + file_row_number",
            "_release": f"({start} >> 32)::INTEGER",
            "award_id": "segment.award_id",
            "content_hash": "segment.content_hash",
            "edition": "segment.edition",
            "edition_date": "left(segment.edition, 10)::DATE",
            "release_id": "segment.release_id",
            **role_values(self.feed, text),
        }
        theirs = {name: text(folded) for folded, name in self.source_columns.items() if name not in ours}
        columns = ", ".join(f"{value} AS {sql.name(name)}" for name, value in (ours | theirs).items())
        return f"SELECT {columns} FROM {sql.parquet(files.values()) if files else _NO_SEGMENT} AS segment"


def role_values(feed: Feed, text: Callable[[str | None], str]) -> dict[str, str]:
    """SQL for the columns that a feed's roles give, from SQL for the text of a source column."""
    roles = feed.columns
    prefixed = [f"{sql.literal(each.scheme + ':')} || {text(each.column)}" for each in feed.supplier_ids]
    return {
        "change_type": text(roles.change_type),
        "supplier_id": f"coalesce({', '.join([text(roles.supplier_id), *prefixed])})",
        **{measure: sql.amount(text(getattr(roles, measure))) for measure in MEASURES},
    }


_NO_SEGMENT = (
    "(SELECT 0 AS file_index, 0 AS file_row_number, '' AS award_id, '' AS content_hash, '' AS release_id, "
    "NULL::VARCHAR AS edition LIMIT 0)"
)


def _list(numbers: Sequence[int]) -> str:
    # As one text, which DuckDB plans far quicker than thousands of literals.
    return f"('{[*numbers]}'::BIGINT[])"


def load_table(connection: duckdb.DuckDBPyConnection, name: str, table: pa.Table) -> None:
    connection.register("_incoming", table)
    connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM _incoming")
    connection.unregister("_incoming")

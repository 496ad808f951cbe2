"""What `publish` returns."""

from typing import Literal

import duckdb
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict

from ledger.log.history import History
from projections.results.display import Tabular, relation_of
from projections.summary import Point


class PublishedView(Struct, frozen=True):
    folder: str
    rows: int
    files: int
    bytes: int


class Publication(Tabular, Point, Struct, frozen=True, kw_only=True):
    """Paths are relative to `target`."""

    status: Literal["published", "unchanged"]
    target: str
    receipt: str | None = None  # none for the changelog alone, as are the pointer and the segments
    pointer: str | None = None  # none also for a history that is cut at an earlier edition
    is_highest: bool = False
    segments: str | None = None
    views: dict[str, PublishedView] = {}
    changelog_files: list[str] = []  # that were added
    left_behind: list[str] = []  # whole views that stay at an earlier checkpoint than the changelog
    pruned: list[str] = []

    @classmethod
    def unchanged(cls, history: History, target: str) -> "Publication":
        return cls(**asdict(Point.of(history)), status="unchanged", target=target)

    def caption(self) -> str:
        point = f"checkpoint {self.checkpoint} (edition {self.edition or 'none'})"
        if self.status == "published":
            return f"Published {point} to {self.target}."
        return f"{self.target} already has {point}. No rows were written."

    def relation(self) -> duckdb.DuckDBPyRelation:
        """A row for each view."""
        rows = ({"view": name} | asdict(view) for name, view in self.views.items())
        counts = dict.fromkeys(("rows", "files", "bytes"), pa.int64())
        return relation_of(rows, {"view": pa.string(), **counts, "folder": pa.string()})

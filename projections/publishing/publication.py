"""What `publish` returns."""

from collections.abc import Sequence
from typing import Literal

import duckdb
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import asdict

from ledger.log.history import History
from projections.results.display import Tabular, relation_of

_VIEWS = pa.schema(
    {"view": pa.string(), "rows": pa.int64(), "files": pa.int64(), "bytes": pa.int64(), "folder": pa.string()}
)


class PublishedView(Struct, frozen=True):
    folder: str
    rows: int
    files: int
    bytes: int


class Publication(Tabular, Struct, frozen=True, kw_only=True):
    """Paths are relative to `target`."""

    status: Literal["published", "unchanged"]
    target: str
    checkpoint: int
    head: str
    history_version: int
    edition: str | None
    receipt: str | None = None  # none for the changelog alone, as are the pointer and the segments
    pointer: str | None = None  # none also for a history that is cut at an earlier edition
    is_highest: bool = False
    segments: str | None = None
    views: dict[str, PublishedView] = {}
    changelog_files: list[str] = []  # that were added
    left_behind: list[str] = []  # whole views that stay at an earlier checkpoint than the changelog
    pruned: list[str] = []

    @classmethod
    def of_nothing(cls, history: History, target: str) -> "Publication":
        return cls(
            status="unchanged",
            target=target,
            checkpoint=history.checkpoint,
            head=history.head,
            history_version=history.history_version,
            edition=history.edition,
        )

    def caption(self) -> str:
        point = f"checkpoint {self.checkpoint} (edition {self.edition or 'none'})"
        if self.status == "published":
            return f"Published {point} to {self.target}."
        return f"{self.target} already has {point}. No rows were written."

    def main_columns(self) -> Sequence[str]:
        return list(_VIEWS.names)

    def relation(self) -> duckdb.DuckDBPyRelation:
        """A row for each view."""
        return relation_of(({"view": name} | asdict(view) for name, view in self.views.items()), _VIEWS)

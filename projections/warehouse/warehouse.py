"""What differs between warehouses. All other SQL is shared."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ledger.errors import LedgerError, OutcomeUnknown
from ledger.model.limits import EXAMPLES
from projections.scanning import sql
from projections.warehouse.schema import Schema

# These two are of the table `t` and the staged rows `s`.
SAME_KEY = "t.source = s.source AND t.award_id = s.award_id"
MATCH_COLUMNS = "s._retracted, s.batch_id, t.award_id AS held_award_id, t.batch_id AS held_batch_id"


class Batch(NamedTuple):
    """Parquet files of rows to write, and of keys to retract."""

    files: Sequence[Path]
    rows: int


class Warehouse(ABC):
    label: str  # for messages

    @abstractmethod
    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Raises only our errors. Parameters are written `?`."""

    @abstractmethod
    def name(self, name: str) -> str:
        """Quoted, in the letter case that lets readers leave the quotes out."""

    @abstractmethod
    def stage(self, batch: Batch, columns: Mapping[str, str]) -> str:
        """Makes the files readable under a fresh name, which ends with the session. Not for use in a transaction."""

    @abstractmethod
    def match(self, table: str, staged: str) -> str:
        """SQL for the `MATCH_COLUMNS` of each staged row: what the table holds under its key, if anything."""

    @abstractmethod
    def merge(self, table: str, staged: str, columns: Collection[str]) -> None:
        """Writes the staged rows and removes the retracted. It follows `match`, in the same transaction."""

    @abstractmethod
    def row_hash(self, schema: Schema) -> str:
        """SQL for a number per row, on which this warehouse and the ledger's DuckDB agree."""

    @abstractmethod
    def close(self) -> None: ...

    def repeated_keys(self, table: str) -> list[str]:
        """The first few awards that have more than one row."""
        repeated = f"SELECT award_id FROM {table} GROUP BY source, award_id HAVING COUNT(*) > 1"
        return [award_id for (award_id,) in self.execute(f"{repeated} ORDER BY 1 LIMIT {EXAMPLES}")]

    def tables_named(self, names: Sequence[str]) -> str:
        """A condition on `information_schema` that finds the tables which these lower-case names would reach."""
        return f"LOWER(table_name) IN ({', '.join(map(sql.literal, names))})"

    def definitions(self, columns: Mapping[str, str]) -> str:
        return ", ".join(f"{self.name(name)} {kind}" for name, kind in columns.items())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No DDL inside: on Snowflake it would commit what came before it."""
        self.execute("BEGIN TRANSACTION")
        try:
            yield
        except BaseException:
            # On Snowflake a failed statement leaves the transaction open. Closing would undo it too.
            with suppress(LedgerError):
                self.execute("ROLLBACK")
            raise
        try:
            self.execute("COMMIT")
        except LedgerError as error:
            raise OutcomeUnknown(f"It is not known whether {self.label} committed. {error}") from error

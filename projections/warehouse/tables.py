"""The delivered table, and the three beside it that say what it holds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import msgspec

from ledger.core import LedgerCore
from ledger.errors import Refused, listed
from ledger.log.point import At
from ledger.model.feeds.measures import MEASURES
from projections.warehouse.receipts import BatchReceipt
from projections.warehouse.schema import Schema, nullable
from projections.warehouse.warehouse import Warehouse

_BATCHES = {
    "batch_id": "BIGINT NOT NULL",
    "checkpoint": "BIGINT NOT NULL",
    "head": "VARCHAR NOT NULL",
    "history_version": "BIGINT NOT NULL",
    "edition": "VARCHAR",
    "applied_at": "TIMESTAMPTZ NOT NULL",
    "receipt": "VARCHAR NOT NULL",
}
_COLUMNS = {"column_number": "BIGINT NOT NULL", "column_name": "VARCHAR NOT NULL", "source_column": "VARCHAR NOT NULL"}
# The column names of the three tables, by the suffix of each. The delivered table has no suffix.
_SIDE_TABLES = {"_batches": set(_BATCHES), "_columns": set(_COLUMNS), "_lock": {"turn"}}
_DELIVERED = ""


class Overtaken(Exception):
    """Another loader has written since the tables were read. Read them again, and decide again."""


class Tables:
    """The tables as they were read when this was made. Every write checks that they are still so."""

    def __init__(self, warehouse: Warehouse, name: str, ledger: LedgerCore) -> None:
        self.warehouse = warehouse
        self.label = f"{name} in {warehouse.label}"
        self.awards = warehouse.name(name)
        self._name = name
        self._batches, self._columns, self._lock = (warehouse.name(name + suffix) for suffix in _SIDE_TABLES)
        self._found = self._find()
        self._require_ours()
        # The turn first: whatever is written after it was read makes it stale.
        self._turn = self._read_turn() if "_lock" in self._found else 0
        self.last = self._read_last() if "_batches" in self._found else None
        source_columns = self._read_source_columns() if "_columns" in self._found else {}
        self.schema = Schema(tuple(self.last.amounts if self.last else MEASURES), source_columns)
        if self._unknown_columns:
            self._adopt_measures(ledger)
        if foreign := self._unknown_columns:
            raise Refused(
                f"{self.label} has columns that no delivery made: {listed(sorted(foreign))}. Deliveries rewrite whole "
                "rows, so move them to a table of their own, or rename them back."
            )

    @property
    def columns_found(self) -> set[str]:
        """Those that the delivered table really has, whatever `schema` expects."""
        return self._found.get(_DELIVERED, set())

    def prepare(self, schema: Schema) -> None:
        """Creates whatever is missing. A name is recorded before its column exists, so a failure cannot shift it."""
        self._create_side_tables()
        numbered = [(number, *names) for number, names in enumerate(schema.source_columns.items(), start=1)]
        if new := numbered[len(self.schema.source_columns) :]:
            with self.turn():
                self._insert(self._columns, _COLUMNS, new)
        self.schema = schema
        self._create_columns()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """A transaction that no other loader runs beside, or has got ahead of.

        Snowflake enforces no key, but an UPDATE holds its lock until the transaction ends. The loader that waited
        then finds the turn taken.
        """
        with self.warehouse.transaction():
            taken = self.warehouse.execute(f"UPDATE {self._lock} SET turn = turn + 1 WHERE turn = {self._turn}")
            if not taken[0][0]:
                raise Overtaken
            yield
        self._turn += 1

    def require_not_overtaken(self) -> None:
        if self._read_turn() != self._turn:
            raise Overtaken

    def record(self, receipt: BatchReceipt) -> None:
        point, text = receipt.point, msgspec.json.encode(receipt).decode()
        when = receipt.applied_at.isoformat()
        row = receipt.batch_id, point.checkpoint, point.head, point.history_version, point.edition, when, text
        self._insert(self._batches, _BATCHES, [row])

    @property
    def _unknown_columns(self) -> set[str]:
        return self.columns_found - set(self.schema.columns)

    def _adopt_measures(self, ledger: LedgerCore) -> None:
        """A delivery that stopped may have added a measure's column, which then no receipt names."""
        for version in range(1, ledger.state().history_version + 1):
            for measure in ledger.state(At(history_version=version)).feed.measures:
                wider = self.schema.with_measures([measure])
                if wider.measure_columns[measure] in self._unknown_columns:
                    self.schema = wider

    def _create_side_tables(self) -> None:
        definitions = {
            "_batches": f"{self._batches} ({self.warehouse.definitions(_BATCHES)})",
            "_columns": f"{self._columns} ({self.warehouse.definitions(_COLUMNS)})",
            "_lock": f"{self._lock} AS SELECT CAST(0 AS BIGINT) AS turn",  # with its one row, in one step
        }
        for suffix, definition in definitions.items():
            if suffix not in self._found:
                self.warehouse.execute(f"CREATE TABLE IF NOT EXISTS {definition}")

    def _create_columns(self) -> None:
        execute, definitions = self.warehouse.execute, self.warehouse.definitions
        if _DELIVERED not in self._found:
            execute(f"CREATE TABLE IF NOT EXISTS {self.awards} ({definitions(self.schema.columns)})")
            self._found = self._find()  # another loader may have been first, with fewer columns
        for name, kind in self.schema.columns.items():
            if name not in self.columns_found:
                execute(f"ALTER TABLE {self.awards} ADD COLUMN IF NOT EXISTS {definitions({name: nullable(kind)})}")

    def _insert(self, table: str, columns: Mapping[str, str], rows: Sequence[Sequence[object]]) -> None:
        row_marks = f"({', '.join('?' for _ in columns)})"
        marks = ", ".join(row_marks for _ in rows)
        names = ", ".join(map(self.warehouse.name, columns))
        self.warehouse.execute(f"INSERT INTO {table} ({names}) VALUES {marks}", [each for row in rows for each in row])

    def _find(self) -> dict[str, set[str]]:
        """The columns of each table that exists, by its suffix."""
        if not self.warehouse.execute("SELECT CURRENT_SCHEMA()")[0][0]:
            raise Refused(
                f"{self.warehouse.label} gives no schema that its role can use. "
                "Name one in connections.toml, or as snowflake://CONNECTION/DATABASE/SCHEMA."
            )
        names = [self._name + suffix for suffix in (_DELIVERED, *_SIDE_TABLES)]
        found = defaultdict(set)
        for table, column in self.warehouse.execute(
            "SELECT LOWER(table_name), LOWER(column_name) FROM information_schema.columns WHERE table_catalog = "
            f"CURRENT_DATABASE() AND table_schema = CURRENT_SCHEMA() AND {self.warehouse.tables_named(names)}"
        ):
            found[table.removeprefix(self._name)].add(column)
        return dict(found)

    def _require_ours(self) -> None:
        foreign = [suffix for suffix, columns in _SIDE_TABLES.items() if self._found.get(suffix, columns) != columns]
        # The delivered table's columns vary, so it is known by the table of batches beside it.
        if _DELIVERED in self._found and "_batches" not in self._found:
            foreign.append(_DELIVERED)
        if foreign:
            raise Refused(
                f"{self.warehouse.label} has a table {self._name}{foreign[0]} that no delivery is known to have made. "
                "It was left as it is. Choose another name with `table=`."
            )

    def _read_turn(self) -> int:
        rows = self.warehouse.execute(f"SELECT turn FROM {self._lock}")
        if len(rows) != 1:
            raise Refused(f"{self._name}_lock in {self.warehouse.label} must have one row. Drop it, and deliver again.")
        return int(rows[0][0])

    def _read_last(self) -> BatchReceipt | None:
        rows = self.warehouse.execute(f"SELECT receipt FROM {self._batches} ORDER BY batch_id DESC LIMIT 1")
        try:
            return msgspec.json.decode(rows[0][0], type=BatchReceipt) if rows else None
        except msgspec.DecodeError as error:
            raise Refused(
                f"The last receipt of {self.label} cannot be read: {error}. If a newer award-ledger wrote it, upgrade. "
                f"If it was edited, empty {self._name}_batches and deliver with `repair=`."
            ) from None

    def _read_source_columns(self) -> dict[str, str]:
        select = f"SELECT column_name, source_column FROM {self._columns} ORDER BY column_number"
        return dict(self.warehouse.execute(select))

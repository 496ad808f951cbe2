"""Snowflake as a warehouse. The connector reads the credentials from its own file, and we never see them."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ledger.errors import Refused, Unavailable, WrongUsage
from ledger.storage.urls import shown
from projections.scanning import sql
from projections.warehouse.checksums import portable_hash
from projections.warehouse.schema import KEY, Schema, nullable
from projections.warehouse.warehouse import MATCH_COLUMNS, SAME_KEY, Batch, Warehouse

_CANCELLED = "57014"  # the SQLSTATE of a statement that timed out, waiting for a lock or otherwise


class Snowflake(Warehouse):
    def __init__(self, label: str, connection_name: str, place: Mapping[str, str]) -> None:
        """`place` may give a `database` and a `schema`, over those of the named connection."""
        try:
            import snowflake.connector as connector
        except ImportError:
            raise WrongUsage('Delivering to Snowflake needs its extra: pip install ".[snowflake]"') from None
        self.label = label
        self._connector = connector
        settings: dict[str, Any] = {
            "connection_name": connection_name,
            "autocommit": True,
            "paramstyle": "qmark",
            **place,
        }
        try:
            self._connection = connector.connect(**settings)
        except Exception as error:
            # Its words are withheld, since an error about a settings file may quote a line of it.
            trial = f"import snowflake.connector as s; s.connect(connection_name='{connection_name}')"
            raise Unavailable(
                f"Could not connect to {label}: {type(error).__name__}, number {getattr(error, 'errno', None)}. "
                f"Check [{connection_name}] in connections.toml. The connector's own message may quote that file. "
                f'To see it, run: python -c "{trial}"'
            ) from None

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        return self._run(statement, parameters, self._connector.cursor.SnowflakeCursor)

    def name(self, name: str) -> str:
        return sql.name(name.upper())

    def tables_named(self, names: Sequence[str]) -> str:
        """By the bare column, since Snowflake is slow to filter by a function of it."""
        return f"table_name IN ({', '.join(_text(name.upper()) for name in names)})"

    def stage(self, batch: Batch, columns: Mapping[str, str]) -> str:
        """PUT and COPY both pass over a file that they have seen, so the stage and the table are new each time."""
        staged = f"award_ledger_{secrets.token_hex(8)}"
        self.execute(f"CREATE TEMPORARY STAGE {staged}_files")
        self.execute(f"CREATE TEMPORARY TABLE {staged} ({self.definitions(columns)})")
        for file in batch.files:
            url = _text(f"file://{file.as_posix()}")
            self._expect(["UPLOADED"], f"PUT {url} @{staged}_files AUTO_COMPRESS = FALSE")
        # Parquet's field names are case-sensitive here. This is how the connector's `write_pandas` loads it too.
        fields = ", ".join(f"$1:{sql.name(name)}::{nullable(kind)}" for name, kind in columns.items())
        self._expect(
            ["LOADED"] * len(batch.files),
            f"COPY INTO {staged} ({', '.join(map(self.name, columns))}) FROM (SELECT {fields} FROM @{staged}_files) "
            "FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE) ON_ERROR = ABORT_STATEMENT",
        )
        return staged

    def match(self, table: str, staged: str) -> str:
        return f"(SELECT {MATCH_COLUMNS} FROM {staged} AS s LEFT JOIN {table} AS t ON {SAME_KEY}) AS matched"

    def merge(self, table: str, staged: str, columns: Collection[str]) -> None:
        names = [self.name(each) for each in columns]
        changes = (f"{self.name(each)} = s.{self.name(each)}" for each in columns if each not in KEY)
        is_newer = "s.batch_id > COALESCE(t.batch_id, 0)"  # NULL if the column was dropped, and added again
        self.execute(f"""
            MERGE INTO {table} AS t USING {staged} AS s ON {SAME_KEY}
            WHEN MATCHED AND {is_newer} AND s._retracted THEN DELETE
            WHEN MATCHED AND {is_newer} THEN UPDATE SET {", ".join(changes)}
            WHEN NOT MATCHED AND NOT s._retracted THEN
                INSERT ({", ".join(names)}) VALUES ({", ".join(f"s.{name}" for name in names)})
        """)

    def row_hash(self, schema: Schema) -> str:
        return portable_hash(schema)

    def close(self) -> None:
        with suppress(self._connector.Error):
            self._connection.close()

    def _expect(self, statuses: list[str], statement: str) -> None:
        """A file that is skipped or missing raises no error: only the status of each tells."""
        found = [row["status"] for row in self._run(statement, (), self._connector.DictCursor)]
        if found != statuses:
            raise Unavailable(f"{self.label} answered {statement.split()[0]} with {found}. Nothing was delivered.")

    def _run(self, statement: str, parameters: Sequence[object], cursor_class: Any) -> list[Any]:
        try:
            with self._connection.cursor(cursor_class) as cursor:
                cursor.execute(statement, parameters or None)
                return list(cursor.fetchall())
        except self._connector.Error as error:
            # A failed upload may quote its signed URL.
            message = f"{statement.split()[0]} failed on {self.label}: {shown(str(error))}"
            is_refusal = isinstance(error, self._connector.ProgrammingError) and error.sqlstate != _CANCELLED
            if is_refusal:
                raise Refused(message) from None
            raise Unavailable(message) from None


def _text(text: str) -> str:
    """A string literal. In Snowflake's, a backslash escapes."""
    return sql.literal(text.replace("\\", "\\\\"))

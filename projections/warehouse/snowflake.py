"""Snowflake as a warehouse. The connector reads the credentials from its own file, and we never see them."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ledger.errors import Refused, Unavailable, WrongUsage
from ledger.storage.urls import shown
from projections import sql
from projections.warehouse.warehouse import SAME_KEY, Batch, Warehouse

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
            "session_parameters": {"ERROR_ON_NONDETERMINISTIC_MERGE": True},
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

    def stage(self, batch: Batch, columns: Mapping[str, str]) -> str:
        """PUT and COPY both pass over a file that they have seen, so the stage and the table are new each time."""
        staged = f"award_ledger_{secrets.token_hex(8)}"
        self.execute(f"CREATE TEMPORARY STAGE {staged}_files")
        self.execute(f"CREATE TEMPORARY TABLE {staged} ({self.definitions(columns)})")
        for file in batch.files:
            self._expect(
                "UPLOADED", [file], f"PUT {_text(f'file://{file.as_posix()}')} @{staged}_files AUTO_COMPRESS = FALSE"
            )
        # A COPY takes at most 1,000 names. Only a file that is named counts as an error when it is missing.
        for at in range(0, len(batch.files), 1000):
            files = batch.files[at : at + 1000]
            self._expect(
                "LOADED",
                files,
                f"COPY INTO {staged} FROM @{staged}_files FILES = ({', '.join(_text(file.name) for file in files)}) "
                "FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE) "
                "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT",
            )
        return staged

    def merge(self, table: str, staged: str, columns: Sequence[str]) -> None:
        names = [*map(self.name, columns)]
        self.execute(f"""
            MERGE INTO {table} AS t USING {staged} AS s ON {SAME_KEY}
            WHEN MATCHED AND s._retracted THEN DELETE
            WHEN MATCHED AND s.batch_id > t.batch_id THEN UPDATE SET {", ".join(f"{name} = s.{name}" for name in names)}
            WHEN NOT MATCHED AND NOT s._retracted THEN
                INSERT ({", ".join(names)}) VALUES ({", ".join(f"s.{name}" for name in names)})
        """)

    def close(self) -> None:
        with suppress(self._connector.Error):
            self._connection.close()

    def _expect(self, status: str, files: Sequence[Path], statement: str) -> None:
        """A file that is skipped raises no error: only its status tells."""
        found = [row["status"] for row in self._run(statement, (), self._connector.DictCursor)]
        if found != [status] * len(files):
            raise Unavailable(f"{self.label} answered {statement.split()[0]} with {found}. Nothing was delivered.")

    def _run(self, statement: str, parameters: Sequence[object], kind: Any) -> list[Any]:
        try:
            with self._connection.cursor(kind) as cursor:
                cursor.execute(statement, parameters or None)
                return [*cursor.fetchall()]
        except self._connector.Error as error:
            # A failed upload may quote its signed URL.
            message = f"{statement.split()[0]} failed on {self.label}: {shown(str(error))}"
            is_refusal = isinstance(error, self._connector.ProgrammingError) and error.sqlstate != _CANCELLED
            raise (Refused if is_refusal else Unavailable)(message) from None


def _text(text: str) -> str:
    """In Snowflake's strings, a backslash escapes."""
    return sql.literal(text.replace("\\", "\\\\"))

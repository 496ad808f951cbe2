"""Views as Iceberg tables. A publication is one snapshot that replaces all rows, and the table owns its files."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from msgspec import Struct

from ledger.errors import LedgerError, Refused, Unavailable, WrongUsage
from ledger.storage.urls import shown
from projections.engine import sql
from projections.evidence.receipt import ledger_id
from projections.publishing.choice import chosen_views
from projections.publishing.lineage import require_in_log
from projections.publishing.parts import FILE_BYTES, parquet_parts
from projections.views import Views

try:
    from pyiceberg import exceptions
    from pyiceberg.catalog import Catalog, load_catalog
    from pyiceberg.io.pyarrow import parquet_file_to_data_file
    from pyiceberg.manifest import DataFile
    from pyiceberg.table import Table, TableProperties, Transaction
    from pyiceberg.types import IcebergType, ListType, MapType, NestedField, StructType
except ImportError as error:
    raise WrongUsage('Iceberg needs an extra. In the source folder, run: pip install ".[iceberg]"') from error
except Exception as error:  # pyiceberg reads its configuration as it is imported
    raise WrongUsage(f"pyiceberg could not read .pyiceberg.yaml or its PYICEBERG_* variables: {error}") from error

_ATTEMPTS = 3
_LOST_RACE = (exceptions.CommitFailedException, exceptions.TableAlreadyExistsError, exceptions.ValidationException)
_LEDGER, _VIEW, _CHECKPOINT, _HEAD = (f"award-ledger.{name}" for name in ("ledger", "view", "checkpoint", "head"))


class IcebergTable(Struct, frozen=True, kw_only=True):
    status: Literal["published", "unchanged"]
    table: str
    checkpoint: int  # the table's, which may be later than the one offered
    snapshot_id: int | None


def publish_iceberg(
    views: Views, namespace: str, *, catalog: Catalog | str | None = None, names: Iterable[str] = ()
) -> list[IcebergTable]:
    """Each view becomes the table `namespace.view`. A catalog's name is looked up in pyiceberg's configuration."""
    if views.history.is_cut:
        raise WrongUsage("An Iceberg table follows the whole history. Publish an earlier edition as Parquet.")
    chosen = chosen_views(views, names)
    with _failing(f"open the namespace {namespace}"):
        opened = catalog if isinstance(catalog, Catalog) else _configured(catalog)
        if not opened.namespace_exists(namespace):
            opened.create_namespace_if_not_exists(namespace)
    return [_Table(views, opened, f"{namespace}.{name}", name).publish() for name in chosen]


class _Table:
    def __init__(self, views: Views, catalog: Catalog, identifier: str, view: str) -> None:
        self._views = views
        self._catalog = catalog
        self._identifier = identifier
        self._view = view
        self._owner = {_LEDGER: ledger_id(views), _VIEW: view}

    def publish(self) -> IcebergTable:
        for _ in range(_ATTEMPTS):
            with _failing(f"publish {self._identifier}"), suppress(*_LOST_RACE):
                table = self._load()
                if table and int(table.properties[_CHECKPOINT]) >= self._views.history.checkpoint:
                    return self._result("unchanged", table)
                self._replace_rows(table)
                return self._result("published", self._catalog.load_table(self._identifier))
        raise Unavailable(f"Other writers kept changing {self._identifier}.")

    def _load(self) -> Table | None:
        try:
            table = self._catalog.load_table(self._identifier)
        except exceptions.NoSuchTableError:
            return None
        held = table.properties
        if any(held.get(key) != value for key, value in self._owner.items()):
            raise Refused(
                f"{self._identifier} was not published from this ledger, and its rows would be replaced. "
                "Give another namespace, or drop the table."
            )
        if not table.spec().is_unpartitioned():
            raise Refused(f"{self._identifier} has been partitioned. Remove its partition fields, and publish again.")
        require_in_log(self._views.ledger, int(held[_CHECKPOINT]), held[_HEAD], self._identifier)
        return table

    def _replace_rows(self, table: Table | None) -> None:
        """The table or its new columns, the rows and the checkpoint all come in one commit."""
        history = self._views.history
        with sql.failing(f"Reading {self._view}"):
            schema = self._views.relation(self._view).limit(0).to_arrow_table().schema
        transaction: Transaction
        if table:
            transaction = table.transaction()
            with transaction.update_schema(case_sensitive=False) as update:
                update.union_by_name(schema)
        else:
            # pyiceberg's own retry would put our rows beside the winner's. The loser must decide again.
            properties = self._owner | {TableProperties.COMMIT_NUM_RETRIES: "0"}
            transaction = self._catalog.create_table_transaction(self._identifier, schema, properties=properties)
        point = {
            _CHECKPOINT: str(history.checkpoint),
            _HEAD: history.head,
            "award-ledger.history-version": str(history.history_version),
            "award-ledger.edition": history.edition or "",
        }
        with transaction.update_snapshot(snapshot_properties=point).overwrite() as snapshot:
            for task in table.scan().plan_files() if table else ():
                snapshot.delete_data_file(task.file)
            for file in self._write(transaction, schema.names):
                snapshot.append_data_file(file)
        transaction.set_properties(point).commit_transaction()

    def _write(self, transaction: Transaction, columns: list[str]) -> Iterator[DataFile]:
        metadata, table = transaction.table_metadata, transaction._table  # a new table has no other handle
        fields = [metadata.schema().find_field(name, case_sensitive=False) for name in columns]
        select = ", ".join(f"{sql.name(field.name)} AS {sql.name(field.name)}" for field in fields)
        ids, attempt = f"FIELD_IDS {{{', '.join(map(_field_id, fields))}}}", secrets.token_hex(8)
        with parquet_parts(
            self._views, f"Writing {self._view}", f"SELECT {select} FROM {sql.name(self._view)}", FILE_BYTES, ids
        ) as parts:
            for number, part in enumerate(parts):
                location = table.location_provider().new_data_location(f"{attempt}-{number:05d}.parquet")
                with part.open("rb") as source, table.io.new_output(location).create() as destination:
                    shutil.copyfileobj(source, destination, 2**23)
                yield parquet_file_to_data_file(table.io, metadata, location)

    def _result(self, status: Literal["published", "unchanged"], table: Table) -> IcebergTable:
        return IcebergTable(
            status=status,
            table=self._identifier,
            checkpoint=int(table.properties[_CHECKPOINT]),
            snapshot_id=table.metadata.current_snapshot_id,
        )


def _field_id(field: NestedField) -> str:
    """Engines match a file's columns to the table's by id."""
    inner = [f"__duckdb_field_id: {field.field_id}", *map(_field_id, _children(field.field_type))]
    return f"{sql.literal(field.name)}: {{{', '.join(inner)}}}"


def _children(kind: IcebergType) -> Iterable[NestedField]:
    match kind:
        case StructType():
            return kind.fields
        case ListType():
            return [kind.element_field]
        case MapType():
            return [kind.key_field, kind.value_field]
    return []


def _configured(name: str | None) -> Catalog:
    try:
        return load_catalog(name)
    except (ValueError, exceptions.NotInstalledError) as error:
        raise WrongUsage(
            f"Cannot open the Iceberg catalog: {shown(str(error))}. Describe it in .pyiceberg.yaml or in "
            "PYICEBERG_CATALOG__* variables; docs/publishing.md has examples."
        ) from None


@contextmanager
def _failing(task: str) -> Iterator[None]:
    """Each catalog and file system has errors of its own."""
    try:
        yield
    except LedgerError:
        raise
    except (ValueError, exceptions.ValidationError) as error:
        raise Refused(f"Could not {task}: {shown(str(error))}") from error
    except Exception as error:
        raise Unavailable(f"Could not {task}: {type(error).__name__}: {shown(str(error))}") from error

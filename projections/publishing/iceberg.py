"""Views as Iceberg tables. A publication is one snapshot, and the table owns its files."""

import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from ledger.errors import LedgerError, Refused, Unavailable, WrongUsage
from ledger.storage.apart import require_apart
from ledger.storage.opening import open_store
from ledger.storage.urls import local_path, shown
from projections.engine.engine import Engine
from projections.engine.sharing import store_parts
from projections.publishing.choosing import (
    DEFAULT_VIEWS,
    chosen_views,
    public_rows,
    require_in_log,
    require_known,
    require_publishable,
    still_dropped,
)
from projections.publishing.fingerprints import Growth
from projections.publishing.writing import FILE_BYTES, parquet_files
from projections.scanning import sql

if TYPE_CHECKING:
    from projections.views import Views

try:
    from pyiceberg import exceptions
    from pyiceberg.catalog import Catalog, load_catalog
    from pyiceberg.io.pyarrow import parquet_file_to_data_file
    from pyiceberg.manifest import DataFile
    from pyiceberg.table import Table, TableProperties, Transaction
    from pyiceberg.table.snapshots import Operation, ancestors_of
    from pyiceberg.types import IcebergType, ListType, MapType, NestedField, StructType
except ImportError as error:
    raise WrongUsage('Iceberg needs an extra. In the source folder, run: pip install ".[iceberg]"') from error
except Exception as error:  # pyiceberg reads its configuration as it is imported
    raise WrongUsage(f"pyiceberg could not read .pyiceberg.yaml or its PYICEBERG_* variables: {error}") from error

_ATTEMPTS = 3
_LOST_RACE = (exceptions.CommitFailedException, exceptions.TableAlreadyExistsError, exceptions.ValidationException)
# Raised by a REST catalog such as Glue's, by a kind of catalog that has none, and by Glue for S3 Tables.
_NO_STAGED_CREATE = (exceptions.RESTError, NotImplementedError, ValueError)
# How Arrow words the replies of S3 that the same request would get again: not allowed, no length, too large.
_REJECTED = re.compile(r"HTTP status (405|411|413|501)|EntityTooLarge")
_CHECKSUMS = "AWS_REQUEST_CHECKSUM_CALCULATION"
_LEDGER = "award-ledger.ledger"
_VIEW = "award-ledger.view"
_VERSION = "award-ledger.view-version"
_CHECKPOINT = "award-ledger.checkpoint"
_HEAD = "award-ledger.head"
_DROPPED = "award-ledger.dropped"  # of the namespace
_FINGERPRINT = "award-ledger.fingerprint"

Status = Literal["published", "unchanged", "dropped"]


class IcebergTable(Struct, frozen=True, kw_only=True):
    status: Status
    table: str
    checkpoint: int  # the table's, which may be later than the one offered
    snapshot_id: int | None


@contextmanager
def _plain_uploads() -> Iterator[None]:
    """AWS's libraries send uploads in chunks with a checksum at the end, which stores such as Ceph 16 reject.

    pyiceberg makes its own clients, so only the environment can turn that off. A user's own setting stands.
    """
    if _CHECKSUMS in os.environ:
        yield
        return
    os.environ[_CHECKSUMS] = "when_required"
    try:
        yield
    finally:
        os.environ.pop(_CHECKSUMS, None)


@_plain_uploads()
def publish_iceberg(
    views: "Views",
    namespace: str,
    *,
    catalog: Catalog | str | None = None,
    names: Iterable[str] = (),
    drop: Collection[str] = (),
) -> list[IcebergTable]:
    """Each view becomes the table `namespace.view`. A catalog's name is looked up in pyiceberg's configuration.

    This ledger's other tables in the namespace move to the same checkpoint, except those in `drop`, which go.
    """
    engine = views.engine
    engine.require_lasting("publish")
    if engine.history.is_cut:
        raise WrongUsage("An Iceberg table follows the whole history. Publish an earlier edition as Parquet.")
    asked_for = list(names)
    chosen = chosen_views(engine, asked_for, drop)
    with _failing(f"open the namespace {namespace}"):
        opened = catalog if isinstance(catalog, Catalog) else _configured(catalog)
        if not opened.namespace_exists(namespace):
            opened.create_namespace_if_not_exists(namespace)
        present = [identifier[-1] for identifier in opened.list_tables(namespace)]
        require_known(drop, dict.fromkeys([*engine.projectors, *present]))
        dropped = _record_dropped(opened, namespace, engine.ledger.id, asked_for, drop)
        chosen = [name for name in chosen if name not in dropped]
        tables = {name: _Table(engine, opened, f"{namespace}.{name}", name) for name in [*engine.projectors, *drop]}
        served = [name for name in tables if name in present and name not in chosen and tables[name].is_ours()]
    wanted = [*chosen, *(name for name in served if name not in drop)]
    require_publishable(engine, wanted)
    published = [tables[name].publish() for name in wanted]
    store_parts(engine)
    return published + [tables[name].drop() for name in served if name in drop]


def _record_dropped(
    catalog: Catalog, namespace: str, ledger_id: str, asked_for: Collection[str], drop: Collection[str]
) -> list[str]:
    """The default views that stay out of a namespace. A property of it remembers them for the next publication."""
    key = f"{_DROPPED}.{ledger_id[:16]}"
    before = catalog.load_namespace_properties(namespace).get(key, "").split()
    dropped = sorted({*still_dropped(before, asked_for), *(name for name in drop if name in DEFAULT_VIEWS)})
    if dropped != before:
        catalog.update_namespace_properties(namespace, updates={key: " ".join(dropped)})
    return dropped


class _Table:
    """The table of one view, which need not exist yet."""

    def __init__(self, engine: Engine, catalog: Catalog, identifier: str, view: str) -> None:
        self._engine = engine
        self._catalog = catalog
        self._identifier = identifier
        self._view = view
        self._owner = {_LEDGER: engine.ledger.id, _VIEW: view}

    def is_ours(self) -> bool:
        return self._owner.items() <= self._catalog.load_table(self._identifier).properties.items()

    def drop(self) -> IcebergTable:
        """From the catalog. Its files stay, for readers that have begun."""
        with _failing(f"drop {self._identifier}"):
            table = self._catalog.load_table(self._identifier)
            self._require_may_change(table)
            self._catalog.drop_table(self._identifier)
        return self._result("dropped", table)

    def publish(self) -> IcebergTable:
        for _ in range(_ATTEMPTS):
            with _failing(f"publish {self._identifier}"), suppress(*_LOST_RACE):
                table = self._load()
                if table and not self._is_behind(table):
                    return self._result("unchanged", table)
                self._commit(table)
                return self._result("published", self._catalog.load_table(self._identifier))
        raise Unavailable(f"Other writers kept changing {self._identifier}.")

    def _is_behind(self, table: Table) -> bool:
        theirs, ours = _checkpoint(table), self._engine.history.checkpoint
        return theirs < ours or (theirs == ours and self._has_older_version(table))

    def _has_older_version(self, table: Table) -> bool:
        version = table.properties.get(_VERSION)
        return version is None or int(version) < self._engine.projectors[self._view].version

    def _load(self) -> Table | None:
        try:
            table = self._catalog.load_table(self._identifier)
        except exceptions.NoSuchTableError:
            return None
        self._require_may_change(table)
        if not table.spec().is_unpartitioned():
            raise Refused(f"{self._identifier} has been partitioned. Remove its partition fields, and publish again.")
        return table

    def _require_may_change(self, table: Table) -> None:
        properties = table.properties
        if not self._owner.items() <= properties.items():
            raise Refused(
                f"{self._identifier} was not published from this ledger, and its rows would be replaced. "
                "Give another namespace, or drop the table."
            )
        if _CHECKPOINT in properties:
            require_in_log(self._engine.ledger, int(properties[_CHECKPOINT]), properties[_HEAD], self._identifier)

    def _commit(self, table: Table | None) -> None:
        """The table or its new columns, the rows and the checkpoint all come in one commit."""
        growth = Growth(self._engine, self._view)
        added = None  # SQL for the rows to append, where those that the table has still stand
        with self._engine.working(f"Reading {self._view}"):
            if table and _has_our_rows(table) and not self._has_older_version(table):
                added = growth.since(_checkpoint(table), table.properties.get(_FINGERPRINT))
            rows = added or public_rows(self._engine, self._view)
            columns = self._engine.sql(rows).limit(0).to_arrow_table().schema
        # Athena cannot query a column with capitals. One that the table has already keeps its spelling.
        schema = pa.schema(field.with_name(field.name.lower()) for field in columns)
        transaction = self._alter(table, schema, is_replacing=not added) if table else self._create(schema)
        location = transaction.table_metadata.location
        if local_path(location):
            require_apart(open_store(location))

        properties = self._properties(growth.fingerprint)
        replaced = [task.file for task in table.scan().plan_files()] if table and not added else []
        # Even with no rows to add there is a snapshot, since only that makes a racing publisher's commit fail.
        snapshots = transaction.update_snapshot(snapshot_properties=properties)
        update = snapshots.overwrite() if replaced else snapshots.fast_append()
        with update as snapshot:
            for file in replaced:
                snapshot.delete_data_file(file)
            for file in self._write(transaction, columns.names, rows):
                snapshot.append_data_file(file)
        transaction.set_properties(properties).commit_transaction()

    def _properties(self, fingerprint: str) -> dict[str, str]:
        """What the table and its snapshot say of their rows."""
        history = self._engine.history
        return {
            _FINGERPRINT: fingerprint,
            _VERSION: str(self._engine.projectors[self._view].version),
            _CHECKPOINT: str(history.checkpoint),
            _HEAD: history.head,
            "award-ledger.history-version": str(history.history_version),
            "award-ledger.edition": history.edition or "",
        }

    def _create(self, schema: pa.Schema) -> Transaction:
        """Staged if the catalog allows, so that no reader sees the table before it has its rows."""
        try:
            return self._catalog.create_table_transaction(self._identifier, schema, properties=self._owner)
        except _NO_STAGED_CREATE:
            return _without_retries(self._catalog.create_table(self._identifier, schema, properties=self._owner))

    def _alter(self, table: Table, schema: pa.Schema, *, is_replacing: bool) -> Transaction:
        transaction = _without_retries(table)
        if is_replacing and not _fits(transaction, schema):
            _delete_retyped_columns(transaction, schema)
        with transaction.update_schema(case_sensitive=False) as update:
            update.union_by_name(schema)
        return transaction

    def _write(self, transaction: Transaction, columns: list[str], rows: str) -> Iterator[DataFile]:
        metadata, table = transaction.table_metadata, transaction._table  # a new table has no other handle
        fields = [metadata.schema().find_field(name, case_sensitive=False) for name in columns]
        renamed = ", ".join(
            f"{sql.name(name)} AS {sql.name(field.name)}" for name, field in zip(columns, fields, strict=True)
        )
        select = f"SELECT {renamed} FROM ({rows})"
        ids = f"FIELD_IDS {{{', '.join(map(_field_id, fields))}}}"
        attempt = secrets.token_hex(8)
        with parquet_files(self._engine, f"Writing {self._view}", select, FILE_BYTES, ids) as files:
            with_rows = [file for file in files if pq.read_metadata(file).num_rows]
            for number, file in enumerate(with_rows):
                location = table.location_provider().new_data_location(f"{attempt}-{number:05d}.parquet")
                with file.open("rb") as source, table.io.new_output(location).create() as destination:
                    shutil.copyfileobj(source, destination, 2**23)
                yield parquet_file_to_data_file(table.io, metadata, location)

    def _result(self, status: Status, table: Table) -> IcebergTable:
        return IcebergTable(
            status=status,
            table=self._identifier,
            checkpoint=_checkpoint(table),
            snapshot_id=table.metadata.current_snapshot_id,
        )


def _checkpoint(table: Table) -> int:
    """-1 for a table that was created empty, and has had no publication yet."""
    return int(table.properties.get(_CHECKPOINT, -1))


def _without_retries(table: Table) -> Transaction:
    """After a lost race, pyiceberg's own retry would put our rows beside the winner's. The loser must decide again.

    The setting is made on our copy of the metadata only, so it never reaches the catalog.
    """
    properties = table.properties | {TableProperties.COMMIT_NUM_RETRIES: "0"}
    table.metadata = table.metadata.model_copy(update={"properties": properties})
    return table.transaction()


def _has_our_rows(table: Table) -> bool:
    """Whether no one has changed the rows, or rolled them back, since we published. Compaction changes none."""
    for snapshot in ancestors_of(table.current_snapshot(), table.metadata):
        if snapshot.summary and snapshot.summary.operation != Operation.REPLACE:
            return bool(snapshot.summary[_CHECKPOINT] == str(_checkpoint(table)))
    return table.current_snapshot() is not None


def _fits(transaction: Transaction, schema: pa.Schema) -> bool:
    """Whether the table can take these columns. Iceberg can add or widen a column, but not retype it."""
    try:
        transaction.update_schema(case_sensitive=False).union_by_name(schema)  # never committed
    except (exceptions.ValidationError, ValueError):
        return False
    return True


def _delete_retyped_columns(transaction: Transaction, schema: pa.Schema) -> None:
    """Only when every row is about to be replaced. The columns are then made anew."""
    with transaction.update_schema(case_sensitive=False) as update:
        for field in schema:
            if not _fits(transaction, pa.schema([field])):
                update.delete_column((field.name,))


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
            "PYICEBERG_CATALOG__* variables; docs/outputs.md has examples."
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
        kind = Refused if _REJECTED.search(str(error)) else Unavailable
        raise kind(f"Could not {task}: {type(error).__name__}: {shown(str(error))}") from error

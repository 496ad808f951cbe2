"""A naive reader of the changelog, and what it must find."""

from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq

from ledger.model.columns import casefold
from ledger.storage.opening import open_store

_NOT_CONTENT = (
    *("edition", "edition_date", "first_edition", "first_edition_date"),
    *("release_id", "content_hash", "change_type"),
)


def filled(row, without=()):
    return {name: value for name, value in row.items() if value is not None and name not in without}


def content(views):
    """Each award's filled columns in `latest_observed`, less those that the changelog leaves out."""
    rows, bookkeeping = views.table("latest_observed"), views.history.feed.bookkeeping_columns
    left_out = [*_NOT_CONTENT, *(name for name in rows.column_names if casefold(name) in bookkeeping)]
    return {row["award_id"]: filled(row, left_out) for row in rows.to_pylist()}


def netted(rows, through):
    """Apply the rows up to a checkpoint, and hold each to the rules."""
    held = {}
    in_order = sorted(rows, key=lambda row: (row["checkpoint"], row["sign"]))
    for _, of_one in groupby((row for row in in_order if row["checkpoint"] <= through), lambda row: row["checkpoint"]):
        before = {**held}
        for row in of_one:
            key, values = row["award_id"], filled(row, ("checkpoint", "sign"))
            if row["sign"] == -1:
                assert held.pop(key) == values, "A -1 row is the award's last 1 row"
            else:
                assert (row["sign"], key in held) == (1, False)
                assert before.get(key) != values, "An award whose content is the same has no rows"
                held[key] = values
    return held


def published_tables(target):
    """By checkpoint. No file is empty, or lacks or retypes a column of the one before."""
    store, tables, columns = open_store(target), {}, []
    for item in store.list("changelog"):
        if item.key.endswith(".parquet"):
            table = pq.ParquetFile(pa.BufferReader(store.read(item.key))).read()
            (checkpoint,) = {*table["checkpoint"].to_pylist()}
            assert item.key == f"changelog/{checkpoint:020d}.parquet"
            assert [*table.schema][: len(columns)] == columns
            tables[checkpoint], columns = table, [*table.schema]
    return tables


def published_rows(target):
    return [row for table in published_tables(target).values() for row in table.to_pylist()]

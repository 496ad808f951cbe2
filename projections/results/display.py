"""Results that display and convert as a DuckDB relation does, so that all of them behave alike in a notebook."""

import html
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import duckdb
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import fields

from ledger.model.formats import MONEY

Columns = dict[str, pa.DataType]

_TYPES: dict[Any, pa.DataType] = {
    int: pa.int64(),
    bool: pa.bool_(),
    Decimal: MONEY,
    date: pa.date32(),
    datetime: pa.timestamp("us", "UTC"),
    list[str]: pa.list_(pa.string()),
}


class Tabular:
    """A result with a caption and one main table."""

    __slots__ = ()
    main_columns: Sequence[str] = ()  # the only ones to display, where all would not fit on a screen

    def caption(self) -> str:
        raise NotImplementedError

    def relation(self) -> duckdb.DuckDBPyRelation:
        raise NotImplementedError

    def df(self) -> Any:
        """As a pandas DataFrame, in which amounts are floats."""
        return self.relation().df()

    def pl(self) -> Any:
        """As a Polars DataFrame, in which amounts stay exact."""
        return self.relation().pl()

    def to_arrow_table(self) -> pa.Table:
        return self.relation().to_arrow_table()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow_table().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"{self.caption()}\n{self._displayed()}"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        caption, table = self.caption(), self._displayed()._repr_mimebundle_()
        lines = "<br>".join(map(html.escape, caption.splitlines()))
        # Without these classes, Jupyter takes what stands between two dollar signs for a formula.
        page = f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table["text/html"]}</div>'
        return {"text/plain": f"{caption}\n{table['text/plain']}", "text/html": page}

    def _displayed(self) -> duckdb.DuckDBPyRelation:
        relation = self.relation()
        return relation.select(*(name for name in self.main_columns or relation.columns if name in relation.columns))


class Rows(Tabular, list[dict[str, Any]]):
    """A list of dictionaries, which keeps its columns and their types even when it is empty."""

    def __init__(
        self, caption: str, rows: Iterable[dict[str, Any]], columns: Columns, main_columns: Sequence[str]
    ) -> None:
        super().__init__(rows)
        self._caption = caption
        self._columns = columns
        self.main_columns = main_columns

    def caption(self) -> str:
        return self._caption

    def relation(self) -> duckdb.DuckDBPyRelation:
        return relation_of(self, self._columns)


def columns_of(struct: type[Struct]) -> Columns:
    """A column for each field. One whose type is not in `_TYPES` is text."""
    types = _TYPES | {kind | None: column for kind, column in _TYPES.items()}
    return {field.name: types.get(field.type, pa.string()) for field in fields(struct)}


def relation_of(rows: Iterable[Mapping[str, object]], columns: Columns) -> duckdb.DuckDBPyRelation:
    """On a connection of its own, so that the result outlives the views that gave it."""
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")
    return connection.from_arrow(pa.Table.from_pylist(list(rows), pa.schema(columns)))


def money(amount: Decimal | None, *, signed: bool = False) -> str:
    """An amount as people read it."""
    if amount is None:
        return "none"
    if amount < 0:
        return f"-${amount.copy_abs():,.2f}"
    sign = "+" if signed and amount else ""
    return f"{sign}${amount.copy_abs():,.2f}"

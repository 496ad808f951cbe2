"""A chunk: some whole rows of a file, with every column as text. Also the tests on a column that checks share."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.columns import casefold
from ledger.model.events import Form


@dataclass(frozen=True)
class Chunk:
    file: str
    table: pa.Table
    rows: np.ndarray  # each row's number in the file, where a header is row 1
    bytes: int
    is_open_ended: bool = False  # the file ends in its last row, with no line end
    form: Form = "csv"

    @cached_property
    def names(self) -> dict[str, str]:
        """Each column's name in this file, by its folded name."""
        return {casefold(name): name for name in self.table.column_names}

    def column(self, name: str) -> pa.Array:
        """All blank, if the file lacks it."""
        if casefold(name) not in self.names:
            return pa.nulls(len(self.table), pa.string())
        values = self.table[self.names[casefold(name)]]
        return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()

    def filter(self, keep: pa.Array) -> "Chunk":
        return replace(self, table=self.table.filter(keep), rows=self.rows[np.asarray(keep)])

    def without_empty_rows(self) -> "Chunk":
        is_empty = reduce(pc.and_, (is_blank(self.column(name)) for name in self.names))
        return self.filter(pc.invert(is_empty))


def is_blank(values: pa.Array) -> pa.Array:
    return pc.or_kleene(pc.utf8_is_space(values), values.is_null())


def is_true(found: pa.Array) -> np.ndarray:
    return np.asarray(pc.and_kleene(found, found.is_valid()))  # as `fill_null`, which is slow to make its scalar

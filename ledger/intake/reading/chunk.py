"""A chunk: some whole rows of a file, with every column as text."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import clipped
from ledger.faults import Faulty
from ledger.model import limits
from ledger.model.columns import casefold
from ledger.model.events import Fault


@dataclass(frozen=True)
class Chunk:
    file: str
    table: pa.Table
    rows: np.ndarray  # each row's number in the file, where the header is row 1
    bytes: int
    is_open_ended: bool = False  # the file ends in its last row, with no line end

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

    def fault(self, cause: str, problem: str, column: str, faulty: pa.Array) -> Fault:
        """A fault of the rows where `faulty` is true."""
        column = self.names[casefold(column)]
        found = pc.indices_nonzero(faulty)
        shown = found[: limits.EXAMPLES]
        values = self.table[column].take(shown).to_pylist()
        examples = [
            {"file": self.file, "row": int(self.rows[at]), "column": column, "value": value and clipped(value)}
            for at, value in zip(shown.to_pylist(), values, strict=True)
        ]
        value = f" is {examples[0]['value']!r}" if values[0] else ""
        message = f"{self.file}, row {examples[0]['row']:,}, column {column!r}{value}: {problem}"
        return Fault(cause, message, {"rows": len(found)}, tuple(examples))


def is_blank(values: pa.Array) -> pa.Array:
    return pc.fill_null(pc.utf8_is_space(values), True)


def whole_rows(table: pa.Table) -> list[bytes]:
    """Two of these are equal only if the rows are identical in every column."""
    fields = [column.cast(pa.binary()) for column in table.columns]
    rows = pc.binary_join_element_wise(*fields, b"\xff", null_handling="replace")  # no UTF-8 text has that byte
    return list(rows.to_pylist())


def check_sizes(chunk: Chunk) -> None:
    if chunk.bytes <= limits.FIELD_BYTES:
        return
    row_sizes = np.zeros(len(chunk.table), np.int32)
    for name in chunk.names:
        values = chunk.column(name)
        # Read from Arrow's own offsets, which is quicker than a call for each of hundreds of columns.
        offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)
        sizes = offsets[1:] - offsets[:-1]
        if sizes.max(initial=0) > limits.FIELD_BYTES:
            too_long = pa.array(sizes > limits.FIELD_BYTES)
            raise Faulty(
                chunk.fault("limit", f"past the limit of {limits.FIELD_BYTES:,} bytes a field.", name, too_long)
            )
        row_sizes += sizes
    if row_sizes.max(initial=0) > limits.ROW_BYTES:
        row = chunk.rows[row_sizes.argmax()]
        raise Faulty(
            Fault("limit", f"{chunk.file}, row {row:,} is past the limit of {limits.ROW_BYTES:,} bytes a row.")
        )

"""All that is wrong with a file, gathered so that one run shows it."""

from collections import Counter
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import clipped, counted, listed
from ledger.intake.reading.chunk import Chunk
from ledger.model import limits
from ledger.model.columns import casefold
from ledger.model.events import Fault, Faulty


class Faults:
    def __init__(self, found: Iterable[Fault] = ()) -> None:
        self._first = {fault.message: fault for fault in found}  # of each problem
        self._rows: dict[str, Counter[str]] = {}  # that have each problem, by column

    def add(self, fault: Fault) -> None:
        self._first[fault.message] = fault

    def flag(self, chunk: Chunk, column: str, faulty: pa.Array, cause: str, problem: str) -> None:
        """A problem of the rows where `faulty` is true, if there are any."""
        if rows := pc.sum(faulty).as_py():
            if problem not in self._first:
                self._first[problem] = fault_of_rows(chunk, column, faulty, cause, problem)
            self._rows.setdefault(problem, Counter())[chunk.names[casefold(column)]] += rows

    def check(self) -> None:
        """Refuse the file, if anything was found. The first fault gives the cause."""
        if not self._first:
            return
        lines = [fault.message + self._extent(problem) for problem, fault in self._first.items()]
        message = lines[0] if len(lines) == 1 else "\n- ".join([f"It has {len(lines)} faults:", *lines])
        first = next(iter(self._first.values()))
        examples = [example for fault in self._first.values() for example in fault.examples]
        raise Faulty(Fault(first.cause, message, first.counts, tuple(examples[: limits.EXAMPLES])))

    def _extent(self, problem: str) -> str:
        columns = self._rows.get(problem, Counter())
        if columns.total() < 2:
            return ""
        places = (f"{counted(rows, 'row')} of {column!r}" for column, rows in columns.items())
        return f" Found in {listed(places, 100)}."


def fault_of_rows(chunk: Chunk, column: str, faulty: pa.Array, cause: str, problem: str) -> Fault:
    """A fault of the rows where `faulty` is true."""
    column = chunk.names[casefold(column)]
    found = pc.indices_nonzero(faulty)
    shown = found[: limits.EXAMPLES]
    values = chunk.table[column].take(shown).to_pylist()
    examples = [
        {"file": chunk.file, "row": int(chunk.rows[at]), "column": column, "value": value and clipped(value)}
        for at, value in zip(shown.to_pylist(), values, strict=True)
    ]
    value = f" is {examples[0]['value']!r}" if values[0] else ""
    message = f"{chunk.file}, row {examples[0]['row']:,}, column {column!r}{value}: {problem}"
    return Fault(cause, message, {"rows": len(found)}, tuple(examples))


def fault_of_row(file: str, row: int, cause: str, problem: str) -> Fault:
    return Fault(cause, f"{file}, row {row:,} {problem}.", examples=({"file": file, "row": row},))

"""Comparing two tables without moving either. The ledger and both warehouses run this same SQL.

The awards fall into 4,096 buckets by their key. Each side hashes every value as it now is, and sends back one count
and one sum per bucket. A stored hash would not do: whoever edits a row leaves its hash as it was.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ledger.errors import listed
from projections import sql
from projections.warehouse.layout import DATE, TEXT, Layout

Checksums = dict[str, tuple[int, int]]
Execute = Callable[[str], Sequence[tuple[Any, ...]]]

_BUCKET = "LEFT(MD5(COALESCE(award_id, '')), 3)"
_GROUP = 64  # fields hashed together, which keeps the expression shallow however wide the table


def in_buckets(buckets: Iterable[str]) -> str:
    return f"{_BUCKET} IN ({', '.join(map(sql.literal, buckets))})"


def row_digest(layout: Layout) -> str:
    fields = [_framed(name, kind) for name, kind in layout.compared.items()]
    groups = [f"MD5(CONCAT({', '.join(fields[at : at + _GROUP])}))" for at in range(0, len(fields), _GROUP)]
    return groups[0] if len(groups) == 1 else f"MD5(CONCAT({', '.join(groups)}))"


class Comparable:
    """One side of the comparison."""

    def __init__(self, execute: Execute, table: str, layout: Layout) -> None:
        self._execute = execute
        self._table = table
        self._digest = row_digest(layout)

    def checksums(self) -> Checksums:
        # The engines share no way to read hexadecimal. Folded into decimal, 18 digits keep 57 bits.
        number = f"CAST(TRANSLATE(LEFT({self._digest}, 18), 'abcdef', '012345') AS BIGINT)"
        rows = self._execute(f"SELECT {_BUCKET}, COUNT(*), SUM({number}) FROM {self._table} GROUP BY 1")
        return {bucket: (int(count), int(total)) for bucket, count, total in rows}

    def digests(self, buckets: Iterable[str]) -> set[tuple[str, str]]:
        return {*self._execute(f"SELECT award_id, {self._digest} FROM {self._table} WHERE {in_buckets(buckets)}")}


def differing(expected: Checksums, found: Checksums) -> list[str]:
    return sorted(bucket for bucket in expected | found if expected.get(bucket) != found.get(bucket))


def examples(ledger: Comparable, target: Comparable, buckets: Sequence[str], most: int = 8) -> str:
    """Names the awards at fault in the first few buckets, in both directions."""
    expected, found = ledger.digests(buckets[:most]), target.digests(buckets[:most])
    lacking, extra = ({award_id for award_id, _ in rows} for rows in (expected - found, found - expected))
    kinds = {"altered": lacking & extra, "missing": lacking - extra, "not in the ledger": extra - lacking}
    named = "; ".join(f"{kind}: {listed(sorted(map(str, ids)))}" for kind, ids in kinds.items() if ids)
    return named + ("; and more" if len(buckets) > most else "")


def _framed(name: str, kind: str) -> str:
    """Its length goes before each text, so that none can pass for a neighbour's, or for NULL."""
    value = sql.name(name.upper())
    if kind == DATE:  # Snowflake prints a date as the account's settings say
        value = f"YEAR({value}) * 10000 + MONTH({value}) * 100 + DAY({value})"
    if not kind.startswith(TEXT):
        return f"COALESCE(CAST({value} AS VARCHAR) || ';', ';')"
    return f"COALESCE(CAST(LENGTH({value}) AS VARCHAR) || ':' || {value}, ';')"

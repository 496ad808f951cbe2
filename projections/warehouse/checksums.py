"""Comparing two tables without moving either. The ledger and the warehouse run the same SQL.

The awards fall into 4,096 buckets by their key. Each side hashes every value as it now is, and sends back one count
and one sum per bucket. A stored hash would not do: whoever edits a row leaves its hash as it was.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ledger.errors import listed
from projections.scanning import sql
from projections.warehouse.schema import DATE, TEXT, Schema

Checksums = dict[str, tuple[int, int]]  # each bucket's count of rows, and the sum of their hashes
Execute = Callable[[str], Sequence[tuple[Any, ...]]]

_BUCKET = "LEFT(MD5(COALESCE(award_id, '')), 3)"
_HALF_BLOCK = "'....'"
_BUCKETS_SHOWN = 8
_GROUP = 64  # fields hashed together, which keeps the expression shallow however wide the table


def in_buckets(buckets: Iterable[str]) -> str:
    return f"{_BUCKET} IN ({', '.join(map(sql.literal, buckets))})"


def portable_hash(schema: Schema) -> str:
    """The same number in DuckDB and Snowflake, which share no way to read hexadecimal. 18 digits keep 57 bits."""
    return f"CAST(TRANSLATE(LEFT({_row_digest(schema)}, 18), 'abcdef', '012345') AS BIGINT)"


def duckdb_hash(schema: Schema) -> str:
    """Much cheaper, but only for two sides in one DuckDB, since another version may hash differently.

    DuckDB hashes -0.01 as it does 0, so amounts go as text. It reads text 8 bytes at a time, and changes to the last
    bytes of two such blocks can cancel, so each text goes in once more, half a block along.
    """
    texts = [f"{sql.name(name)}::VARCHAR" for name in schema.compared]
    return f"hash({', '.join(f'{text}, {_HALF_BLOCK} || {text}' for text in texts)})"


class Comparable:
    """One side of the comparison. `row_hash` is SQL for a whole number."""

    def __init__(self, execute: Execute, table: str, row_hash: str) -> None:
        self._execute = execute
        self._table = table
        self._hash = row_hash

    def checksums(self) -> Checksums:
        rows = self._execute(f"SELECT {_BUCKET}, COUNT(*), SUM({self._hash}) FROM {self._table} GROUP BY 1")
        return {bucket: (int(count), int(total)) for bucket, count, total in rows}

    def hashes(self, buckets: Iterable[str]) -> set[tuple[str, int]]:
        return set(self._execute(f"SELECT award_id, {self._hash} FROM {self._table} WHERE {in_buckets(buckets)}"))


def differing(expected: Checksums, found: Checksums) -> list[str]:
    return sorted(bucket for bucket in expected | found if expected.get(bucket) != found.get(bucket))


def examples(ledger: Comparable, warehouse: Comparable, buckets: Sequence[str]) -> str:
    """Names the awards at fault in the first few buckets."""
    shown = buckets[:_BUCKETS_SHOWN]
    expected, found = ledger.hashes(shown), warehouse.hashes(shown)
    lacking = {award_id for award_id, _ in expected - found}
    extra = {award_id for award_id, _ in found - expected}
    kinds = {"altered": lacking & extra, "missing": lacking - extra, "not in the ledger": extra - lacking}
    named = "; ".join(f"{kind}: {listed(sorted(map(str, ids)))}" for kind, ids in kinds.items() if ids)
    return f"{named}; and more" if len(buckets) > len(shown) else named


def _row_digest(schema: Schema) -> str:
    fields = [_framed(name, kind) for name, kind in schema.compared.items()]
    groups = [f"MD5(CONCAT({', '.join(fields[at : at + _GROUP])}))" for at in range(0, len(fields), _GROUP)]
    return groups[0] if len(groups) == 1 else f"MD5(CONCAT({', '.join(groups)}))"


def _framed(name: str, kind: str) -> str:
    """SQL for a value as text that cannot run into its neighbour's, or pass for NULL."""
    value = sql.name(name.upper())
    if kind == DATE:  # Snowflake prints a date as the account's settings say
        value = f"YEAR({value}) * 10000 + MONTH({value}) * 100 + DAY({value})"
    if not kind.startswith(TEXT):
        return f"COALESCE(CAST({value} AS VARCHAR) || ';', ';')"
    return f"COALESCE(CAST(LENGTH({value}) AS VARCHAR) || ':' || {value}, ';')"

"""A copy of the log in one object, so that opening a long log takes a few requests.

It holds the entries' own bytes. Their hash chain ties it to the real log, so it needs no trust of its own.
"""

from collections.abc import Iterable

import pyarrow as pa

from ledger.errors import Damaged
from ledger.storage.store import Store, sha256

KEY = "index/log.zst"
EVERY = 8  # entries that may pile up after it


def read_snapshot(store: Store) -> list[bytes]:
    data = store.read(KEY)
    if data is None:
        return []
    try:
        lines: list[bytes] = pa.input_stream(pa.py_buffer(data), compression="zstd").read().splitlines(keepends=True)
    except (OSError, pa.ArrowException):
        raise Damaged(KEY, "cannot be decompressed") from None
    return lines


def write_snapshot(store: Store, entries: Iterable[bytes]) -> None:
    data = pa.compress(b"".join(entries), "zstd", asbytes=True)
    store.overwrite(KEY, data, sha256(data))

"""Row files: a segment's rows again, in small blocks, so that a few of them can be read without decoding it all.

A day's updates need their earlier rows, which lie in nearly every old segment. With row files, that costs the same
however long the history is. They are derived, and live only in the ledger.

    offsets of the blocks, then each block: its seal, and its text in Zstandard, a column at a time

A file is read by range, so each block has a seal of its own, which covers the segment's digest and the block's number.
"""

import hashlib
import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import Damaged
from ledger.log.history import History
from ledger.model.events import Release, Segment
from ledger.model.segments import read_segment, stored_names
from ledger.storage.store import Store

FOLDER = "index/rows"

_BLOCK_ROWS = 64
_LEAST_HISTORY_BYTES = 2**26  # below this, reading every segment is quick enough
_SEAL_BYTES = 16
_COLUMN_END, _VALUE_END, _NULL = b"\xff", b"\xfe", b"\xfd"  # never part of UTF-8

Row = dict[str, bytes | None]  # by the column's name in the segment


def are_worthwhile(history: History) -> bool:
    """They add half to a ledger's size. In a whole list, an earlier row is nearly always in the release before."""
    return not history.feed.is_snapshot and sum(each.bytes for each in history.segments) >= _LEAST_HISTORY_BYTES


def are_few(rows: int, segment: Segment) -> bool:
    """Whether so many of a segment's rows are quicker to read from its row file."""
    return 2 * rows <= _count_blocks(segment)


def key_of(segment: Segment) -> str:
    return f"{FOLDER}/{segment.sha256}.rows-2"  # the number is that of the layout


def encode(release: Release, segment: Segment, path: Path) -> bytes:
    """The row file of the segment at a path."""
    packed = (pa.compress(text, "zstd", asbytes=True) for text in _texts(release, segment, path))
    blocks = [_seal(segment, number, data) + data for number, data in enumerate(packed)]
    offsets = _offsets(segment)
    return b"".join([offsets.pack(*accumulate(map(len, blocks), initial=offsets.size)), *blocks])


def read_rows(store: Store, release: Release, segment: Segment, numbers: Sequence[int]) -> list[Row]:
    """Some of a segment's rows, by their numbers in it. Raises `Damaged` if the file is missing or a seal fails."""
    wanted = sorted({number // _BLOCK_ROWS for number in numbers})
    texts = _read_blocks(segment, wanted, partial(store.read_range, key_of(segment)))
    blocks, names = dict(zip(wanted, texts, strict=True)), _columns(release)
    rows = (_row(blocks[number // _BLOCK_ROWS], number % _BLOCK_ROWS) for number in numbers)
    return [dict(zip(names, row, strict=True)) for row in rows]


def check(release: Release, segment: Segment, data: bytes, path: Path | None) -> None:
    """Raises `Damaged` unless every seal of a whole file holds, and its rows are those of the segment at a path."""
    texts = _read_blocks(segment, range(_count_blocks(segment)), lambda start, stop: data[start:stop])
    if path and texts != _texts(release, segment, path):
        raise Damaged(key_of(segment), "does not match its segment. It is derived, and can be deleted")


def _texts(release: Release, segment: Segment, path: Path) -> list[bytes]:
    """The text of each block."""
    table = read_segment(path, _columns(release))
    starts = pa.array([*range(0, segment.rows, _BLOCK_ROWS), segment.rows], pa.int32())
    columns = (table[name].combine_chunks().cast(pa.binary()).fill_null(_NULL) for name in _columns(release))
    joined = (pc.binary_join(pa.ListArray.from_arrays(starts, column), _VALUE_END) for column in columns)
    texts: list[bytes] = pc.binary_join_element_wise(*joined, _COLUMN_END).to_pylist()
    return texts


def _row(block: bytes, number: int) -> list[bytes | None]:
    values = (column.split(_VALUE_END, number + 1)[number] for column in block.split(_COLUMN_END))
    return [None if value == _NULL else value for value in values]


def _read_blocks(segment: Segment, numbers: Iterable[int], read_range: Callable[[int, int], bytes]) -> list[bytes]:
    damage = Damaged(key_of(segment), "does not match its checksums. It is derived, and can be deleted")
    layout = _offsets(segment)
    start = read_range(0, layout.size)
    offsets = layout.unpack(start) if len(start) == layout.size else ()
    if not offsets or list(offsets) != sorted(set(offsets)):
        raise damage
    texts = []
    for number in numbers:
        block = read_range(offsets[number], offsets[number + 1])
        seal, data = block[:_SEAL_BYTES], block[_SEAL_BYTES:]
        if seal != _seal(segment, number, data):
            raise damage
        texts.append(pa.input_stream(pa.py_buffer(data), compression="zstd").read())
    return texts


def _seal(segment: Segment, number: int, data: bytes) -> bytes:
    return hashlib.sha256(f"{segment.sha256} {number} ".encode() + data).digest()[:_SEAL_BYTES]


def _columns(release: Release) -> list[str]:
    return sorted({"award_id", *stored_names(release).values()})


def _count_blocks(segment: Segment) -> int:
    return -(-segment.rows // _BLOCK_ROWS)


def _offsets(segment: Segment) -> struct.Struct:
    return struct.Struct(f"<{_count_blocks(segment) + 1}I")

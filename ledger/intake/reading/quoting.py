"""Where a CSV's quotes stand, found without parsing it."""

import numpy as np

_QUOTE = ord('"')
_BLOCK = 2**18  # stays in the processor's cache


def count(data: memoryview, delimiter: str) -> int | None:
    """How many quotes some rows have, or None if one stands inside a field, as in `5" pipe`.

    Arrow reads on past such a quote. If it was meant to open a field, the rows since an unclosed one are swallowed.
    """
    text = np.frombuffer(data, np.uint8)
    is_edge = np.zeros(256, bool)  # the bytes that may stand before an opening quote and after a closing one
    is_edge[list(f'{delimiter}\r\n"'.encode())] = True
    seen = 0
    for start in range(0, len(text), _BLOCK):
        quotes = np.flatnonzero(text[start : start + _BLOCK] == _QUOTE) + start
        opening, closing = quotes[seen % 2 :: 2], quotes[1 - seen % 2 :: 2]
        outside = text.take(np.concatenate([opening - 1, closing + 1]), mode="clip")
        if not is_edge[outside].all():
            return None
        seen += len(quotes)
    return seen


def last_row_end(data: memoryview, quotes: int) -> int:
    """Just past the last line end that is outside quotes, or 0. `quotes` is their `count`."""
    text = np.frombuffer(data, np.uint8)
    for start in reversed(range(0, len(text), _BLOCK)):
        block = text[start : start + _BLOCK]
        here = np.flatnonzero(block == _QUOTE)
        quotes -= len(here)  # which leaves those before this block
        ends = np.flatnonzero((block == ord("\n")) | (block == ord("\r")))
        outside = ends[(quotes + np.searchsorted(here, ends)) % 2 == 0]
        if len(outside):
            return start + int(outside[-1]) + 1
    return 0

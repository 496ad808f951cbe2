"""Counting how a release's columns spell their values, for `ledger.rules.spellings` to compare."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.model.amounts import matches
from ledger.model.columns import fold
from ledger.model.content_hash import normalised
from ledger.model.events import Recipe
from ledger.model.feeds.feed import Feed
from ledger.rules.spellings import SPELLINGS

_FEW = 3  # values that it takes to show a habit
_NEARLY_ALL = 0.9
_CODE_DIGITS = 20
_SHAPE = bytes.maketrans(b"23456789", b"11111111")
_ANY_SPELLING = "|".join([*(spelling.usual for spelling in SPELLINGS.values()), r"\d+"])


class Survey:
    """Covers the hashed columns, since no other can make an update."""

    def __init__(self, feed: Feed, recipe: Recipe) -> None:
        self._feed = feed
        self._hashed = {*recipe.columns} - {*map(fold, feed.values.verbatim)}
        self._rows = 0
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)

    def take(self, table: pa.Table) -> None:
        """Patterns run once over all columns' distinct shapes, which are few beside the cells."""
        columns = {fold(name): table[name] for name in table.column_names if fold(name) in self._hashed}
        if not columns or not len(table):
            return
        self._rows += len(table)
        amounts, days = self._feed.amount_columns, {*map(fold, self._feed.values.date_only)}
        distinct = [
            pc.value_counts(_shapes(normalised(values, name, self._feed) if name in days else values))
            for name, values in columns.items()
        ]
        shapes, cells = pa.concat_arrays(distinct).flatten()
        names, cells = [*columns], np.asarray(cells)
        places = np.repeat(np.arange(len(names)), [*map(len, distinct)])

        def count(what: str, found: pa.Array) -> None:
            where = np.asarray(pc.fill_null(found, False))
            sums = np.bincount(places[where], cells[where])
            for at in np.flatnonzero(sums):
                self._counts[names[at]][what] += int(sums[at])

        count("filled", pc.not_equal(shapes, "NA"))
        count("blank", pc.is_null(shapes))
        count("NA", pc.equal(shapes, "NA"))
        count("padded", pc.not_equal(pc.utf8_trim_whitespace(shapes), shapes))
        # The hash gives an amount one spelling already.
        kept = np.asarray(pc.fill_null(matches(shapes, _ANY_SPELLING), False))
        kept = kept & np.array([name not in amounts for name in names])[places]
        shapes, cells, places = shapes.filter(kept), cells[kept], places[kept]
        for word, spelling in SPELLINGS.items():
            usual = matches(shapes, spelling.usual)
            count(word, usual)
            count(f"{word} shown", pc.and_(usual, matches(shapes, spelling.telltale)))
        count("leading zero", matches(shapes, r"0\d+"))
        widths = pc.if_else(matches(shapes, rf"\d{{2,{_CODE_DIGITS}}}|[1-9]"), pc.binary_length(shapes), None)
        for width in pc.unique(widths).drop_null().to_pylist():
            count(f"width {width}", pc.equal(widths, width))

    def spellings(self) -> dict[str, str]:
        has_blanks = any(counts["blank"] for counts in self._counts.values())
        found = {name: " ".join(self._words(name, has_blanks)) for name in sorted(self._counts)}
        return {name: words for name, words in found.items() if words}

    def _words(self, column: str, file_has_blanks: bool) -> Iterator[str]:
        counts = self._counts[column]
        filled = counts["filled"]
        words = [
            word
            for word in SPELLINGS
            if counts[word] >= _NEARLY_ALL * filled and counts[f"{word} shown"] >= min(_FEW, self._rows)
        ]
        yield from words
        widths = [width for width in range(1, _CODE_DIGITS + 1) if counts[f"width {width}"]]
        if sum(counts[f"width {width}"] for width in widths) >= max(_FEW, _NEARLY_ALL * filled):
            if not counts["leading zero"]:
                yield f"widths={','.join(map(str, widths))}"
            elif len(widths) == 1:
                yield f"zeros={widths[0]}"
        if filled >= _FEW and (not counts["padded"] or counts["padded"] >= max(_FEW, filled / 2)):
            yield "padded" if counts["padded"] else "bare"
        # Among text, NA may be a code. R's leaves no blank in the whole file.
        is_typed = bool(words) or column in self._feed.amount_columns
        if counts["blank"] and not counts["NA"]:
            yield "blank"
        elif counts["NA"] and not counts["blank"] and (is_typed or (counts["NA"] >= _FEW and not file_has_blanks)):
            yield "NA"


def _shapes(values: pa.ChunkedArray) -> pa.Array:
    """The values with each digit but zero written as 1."""
    array = values.combine_chunks()
    validity, offsets, text = array.buffers()
    shapes = pa.py_buffer(text.to_pybytes().translate(_SHAPE))
    return pa.Array.from_buffers(pa.string(), len(array), [validity, offsets, shapes], offset=array.offset)

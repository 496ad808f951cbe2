"""Counting how a release's columns spell their values, for `ledger.rules.spellings` to compare."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.reading.chunk import is_true
from ledger.model.columns import casefold
from ledger.model.content_hash import normalised
from ledger.model.events import Recipe
from ledger.model.feeds.feed import Feed
from ledger.model.formats import matches
from ledger.rules.spellings import SPELLINGS

_FEW = 3  # values that it takes to show how a column is spelt
_NEARLY_ALL = 0.9
_CODE_DIGITS = 20
_SHAPE = bytes.maketrans(b"23456789", b"11111111")
_ANY_SPELLING = "|".join([*(spelling.usual for spelling in SPELLINGS.values()), r"\d+"])


class _Shapes(NamedTuple):
    """The distinct shapes of several columns' values, end to end."""

    texts: pa.Array
    cells: np.ndarray  # how many have each shape
    columns: np.ndarray  # which of `names` each shape is from
    names: list[str]

    @classmethod
    def of(cls, columns: Mapping[str, pa.ChunkedArray]) -> "_Shapes":
        distinct = [pc.value_counts(_shapes(values)) for values in columns.values()]
        texts, cells = pa.concat_arrays(distinct).flatten()
        numbers = np.repeat(np.arange(len(columns)), [len(each) for each in distinct])
        return cls(texts, np.asarray(cells), numbers, list(columns))

    def where(self, kept: np.ndarray) -> "_Shapes":
        return _Shapes(self.texts.filter(kept), self.cells[kept], self.columns[kept], self.names)


class Survey:
    """Covers the hashed columns, since no other can make an update."""

    def __init__(self, feed: Feed, recipe: Recipe) -> None:
        self._feed = feed
        self._hashed = set(recipe.columns) - set(map(casefold, feed.values.verbatim))
        self._rows = 0
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)

    def take(self, table: pa.Table) -> None:
        """Patterns run once over all columns' distinct shapes, which are few beside the cells."""
        columns = {casefold(name): table[name] for name in table.column_names if casefold(name) in self._hashed}
        if not columns or not len(table):
            return
        self._rows += len(table)
        days = set(map(casefold, self._feed.values.date_only))
        for name in days.intersection(columns):
            columns[name] = normalised(columns[name], name, self._feed)
        shapes = _Shapes.of(columns)
        self._count_blanks(shapes)
        # The hash gives an amount one spelling already.
        is_amount = np.isin(shapes.names, list(self._feed.amount_columns))[shapes.columns]
        self._count_spellings(shapes.where(is_true(matches(shapes.texts, _ANY_SPELLING)) & ~is_amount))

    def _count_blanks(self, shapes: _Shapes) -> None:
        texts = shapes.texts
        self._count("filled", shapes, pc.not_equal(texts, "NA"))
        self._count("blank", shapes, pc.is_null(texts))
        self._count("NA", shapes, pc.equal(texts, "NA"))
        if self._feed.hash_recipe == 1:
            self._count("padded", shapes, pc.not_equal(pc.utf8_trim_whitespace(texts), texts))

    def _count_spellings(self, shapes: _Shapes) -> None:
        texts = shapes.texts
        for word, spelling in SPELLINGS.items():
            usual = matches(texts, spelling.usual)
            if not usual.true_count:
                continue
            if word == "12.0" and self._feed.hash_recipe > 1:  # it overlooks the zeros of 12.0, but not that of 12.50
                spelling = spelling._replace(telltale=r".*\.\d*[1-9]0+")
            self._count(word, shapes, usual)
            self._count(f"{word} shown", shapes, pc.and_(usual, matches(texts, spelling.telltale)))
        self._count("leading zero", shapes, matches(texts, r"0\d+"))
        widths = pc.if_else(matches(texts, rf"\d{{2,{_CODE_DIGITS}}}|[1-9]"), pc.binary_length(texts), None)
        for width in pc.unique(widths).drop_null().to_pylist():
            self._count(f"width {width}", shapes, pc.equal(widths, width))

    def _count(self, what: str, shapes: _Shapes, found: pa.Array) -> None:
        """Add to each column's count the cells that have one of the shapes found."""
        if not found.true_count:
            return
        where = is_true(found)
        sums = np.bincount(shapes.columns[where], shapes.cells[where])
        for column in np.flatnonzero(sums):
            self._counts[shapes.names[column]][what] += int(sums[column])

    def spellings(self) -> dict[str, str]:
        has_blanks = any(counts["blank"] for counts in self._counts.values())
        found = {name: " ".join(self._words(name, has_blanks)) for name in sorted(self._counts)}
        return {name: words for name, words in found.items() if words}

    def _words(self, column: str, file_has_blanks: bool) -> Iterator[str]:
        """How one column spells its values, in the words that `ledger.rules.spellings` knows."""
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
        if counts["padded"] >= max(_FEW, filled / 2) and filled >= _FEW:
            yield "padded"
        elif not counts["padded"] and filled >= _FEW:
            yield "bare"
        # Among text, NA may be a code. R's leaves no blank in the whole file.
        is_typed = bool(words) or column in self._feed.amount_columns
        is_na_for_blank = is_typed or (counts["NA"] >= _FEW and not file_has_blanks)
        if counts["blank"] and not counts["NA"]:
            yield "blank"
        elif counts["NA"] and not counts["blank"] and is_na_for_blank:
            yield "NA"


def _shapes(values: pa.ChunkedArray) -> pa.Array:
    """The values with each digit but zero written as 1."""
    array = values.combine_chunks()
    validity, offsets, text = array.buffers()
    shapes = pa.py_buffer(text.to_pybytes().translate(_SHAPE))
    return pa.Array.from_buffers(pa.string(), len(array), [validity, offsets, shapes], offset=array.offset)

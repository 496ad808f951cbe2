"""Rows that are not awards, in a file that no manifest vouches for: totals, notes and repeated headers."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.intake.reading.chunk import Chunk, is_blank, is_true, may_hold
from ledger.intake.reading.csv_table import FOOTER_ADVICE
from ledger.intake.reading.faults import Faults
from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.formats import MONEY, matches, parse_amounts

TOTAL = r"(?i)\s*((grand |sub-?)?totals?|sum)\s*(:.*|\(.*)?"
_WORD = r"(?:grand |sub[- ]?)?totals?"
_LABEL = rf"(?is)\W*{_WORD}\b.*|.*\b{_WORD}\W*"
_AROUND_NAME = rf"(?i)^\W*{_WORD}\b(?: for\b| of\b)?[\s:-]*|[\s:(-]*\b{_WORD}\W*$"
_NO_NAME = r"(?i)\W*(grand |sub[- ]?)totals?\W*"

_TOTALS_ROW = f"a totals row, not an award. {FOOTER_ADVICE}."
_NOTE = f"a note or a footer, not an award. {FOOTER_ADVICE}."
_HEADER_AGAIN = "the header again, as when files are joined. Remove the row, or load the files as they were downloaded."
_SUBTOTAL = "a subtotal, not an award. Export the list without its subtotals, or remove those rows."
_TOO_MANY_FOR_CHANCE = 10  # no award equals the sum of so many amounts by chance
_FIRST_COLUMNS = 5  # a label is among these or in a role's column. Further on, "total" is a word like any other
_ROWS_KEPT = 1000  # of one chunk, for a subtotal early in the next


class Strays:
    """Takes a file's chunks in order. A supplier may be called Total too, so some totals show only by their amounts."""

    def __init__(self, feed: Feed, faults: Faults) -> None:
        self._feed = feed
        self._faults = faults
        settings = ("columns.supplier_", "supplier_ids")
        self._supplier_columns = {
            casefold(column) for setting, column in feed.named_columns.items() if setting.startswith(settings)
        }
        self._amount = casefold(next(iter(feed.measure_columns.values()), ""))
        self._key = [casefold(name) for name in feed.key_columns]
        self._sum = Decimal()
        self._amounts = 0  # in the sum, zeros apart
        self._above: pa.Table | None = None

    def without(self, chunk: Chunk) -> Chunk:
        """A spreadsheet's empty rows just go. Any other stray row is a fault, as it would become an award."""
        if is_blank(chunk.column(self._key[0])).true_count:
            chunk = chunk.without_empty_rows()
        is_stray = np.zeros(len(chunk.table), bool)
        for column, faulty, problem in self._shown_by_text(chunk):
            self._faults.flag(chunk, column, faulty, "stray-row", problem)
            is_stray |= is_true(faulty)
        if is_stray.any():
            chunk = chunk.filter(pa.array(~is_stray))
        chunk = self._without_subtotals(chunk)
        self._check_last_row(chunk)
        return chunk

    def _shown_by_text(self, chunk: Chunk) -> Iterator[tuple[str, pa.Array, str]]:
        """For each kind: the column that shows it, the rows, and the problem."""
        key = self._feed.key_columns
        keys = chunk.column(key[0])
        yield key[0], matches(keys, rf'(?i)\x{{FEFF}}?[\s"]*{_literal(key[0])}[\s"]*'), _HEADER_AGAIN
        for name in key:
            if casefold(name) not in self._supplier_columns:
                yield name, matches(chunk.column(name), TOTAL), _TOTALS_ROW
        keyless = is_blank(keys)
        if keyless.true_count:  # a total's label may be in any column, with no key beside it
            for name in chunk.names:
                yield name, pc.and_(keyless, matches(chunk.column(name), TOTAL)), _TOTALS_ROW
        is_prose = matches(keys, r"(?s).*\S \S.*")
        if len(chunk.names) > 1 and is_prose.true_count:
            others = (chunk.column(name) for name in chunk.names if name != casefold(key[0]))
            yield key[0], reduce(pc.and_, map(pc.is_null, others), is_prose), _NOTE

    def _without_subtotals(self, chunk: Chunk) -> Chunk:
        """A subtotal that has a key is flagged and stays, since a stored release may have one."""
        rows = self._with_rows_above(chunk)
        is_subtotal = np.zeros(len(chunk.table), bool)
        for column, found in self._subtotals(rows):
            in_chunk = found[len(rows) - len(chunk.table) :] & ~is_subtotal
            self._faults.flag(chunk, column, pa.array(in_chunk), "stray-row", _SUBTOTAL)
            is_subtotal |= in_chunk
        if not is_subtotal.any():
            return chunk
        return chunk.filter(pa.array(~is_subtotal | _any(_is_filled(chunk.column(part)) for part in self._key)))

    def _check_last_row(self, chunk: Chunk) -> None:
        """A last total has all sorts of labels, but it has the sum of the amounts above it."""
        if not self._amount or not len(chunk.table):
            return
        amounts = parse_amounts(chunk.column(self._amount), self._feed.measure_rewrites)
        self._sum += pc.sum(amounts, min_count=0).as_py()
        self._amounts += pc.not_equal(amounts, pa.scalar(Decimal(), MONEY)).true_count
        last = amounts[-1].as_py()
        if not last or last != self._sum - last:
            return
        cells = pa.array([values[-1].as_py() for values in chunk.table.columns], pa.string())
        says_total = matches(cells, r"(?is).*\b(sub)?totals?\b.*").true_count
        if self._amounts > _TOO_MANY_FOR_CHANCE or (self._amounts > 2 and says_total):
            is_last = pa.array(chunk.rows == chunk.rows[-1])
            self._faults.flag(chunk, self._amount, is_last, "stray-row", f"the sum of all above it, so {_TOTALS_ROW}")

    def _with_rows_above(self, chunk: Chunk) -> pa.Table:
        """The columns that can show a subtotal, by their folded names."""
        named = set(map(casefold, self._feed.named_columns.values()))
        columns = [name for at, name in enumerate(chunk.names) if at < _FIRST_COLUMNS or name in named]
        rows = pa.table({name: chunk.column(name) for name in columns})
        if self._above is not None:
            rows = pa.concat_tables([self._above, rows], promote_options="default")
        self._above = rows.take(np.arange(len(rows))[-_ROWS_KEPT:])
        return rows

    def _subtotals(self, rows: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
        """Each column that has labels of subtotals, with the rows that do."""
        for column in rows.column_names:
            if any(may_hold(values, "(?i)total") for values in rows[column].chunks):
                needed = self._rows_to_add_up(rows, column)
                if (needed >= 0).any():
                    yield column, self._adding_up(rows, needed)

    def _rows_to_add_up(self, rows: pa.Table, column: str) -> np.ndarray:
        """Of how many rows beside it each row must be the sum, to be a subtotal. -1 for a row that is an award."""
        at = np.flatnonzero(is_true(matches(rows[column], _LABEL)))
        labelled = rows.take(at)
        above, below = rows.take(pa.array(at - 1, mask=at == 0)), rows.take(pa.array(at + 1, mask=at + 1 == len(rows)))

        # `Acme Total` beside a row of Acme names its group.
        name = _folded(pc.replace_substring_regex(labelled[column], _AROUND_NAME, ""))
        names_group = _any(is_true(pc.equal(name, _folded(cells))) for cells in (*above.columns, *below.columns))
        says_so = names_group | is_true(matches(labelled[column], _NO_NAME))

        other_parts = [part for part in self._key if part != column]
        is_label_its_key = column in self._key and column not in self._supplier_columns
        has_no_key = np.full(len(at), is_label_its_key)
        if other_parts:
            has_no_key |= ~_any(_is_filled(labelled[part]) for part in other_parts)

        details = set(rows.column_names) - {column, *self._key, *self._feed.amount_columns}
        is_bare = _any(_is_filled(above[each]) for each in details) & ~_any(
            _is_filled(labelled[each]) for each in details
        )

        needed = np.full(len(rows), -1)
        needed[at] = np.select([says_so & has_no_key, says_so, has_no_key | is_bare], [0, 1, 2], -1)
        return needed

    def _adding_up(self, rows: pa.Table, needed: np.ndarray) -> np.ndarray:
        """Whether each row's amount is the sum of enough rows just above it, or just below."""
        found: np.ndarray = needed == 0
        if self._amount not in rows.column_names:
            return found
        amounts = parse_amounts(rows[self._amount], self._feed.measure_rewrites).to_pylist()
        of_awards = (amount if amount and count < 0 else 0 for amount, count in zip(amounts, needed, strict=True))
        sums = list(accumulate(of_awards, initial=Decimal()))  # of the rows before each
        last_with = {total: at for at, total in enumerate(sums)}
        first_with = {total: at for at, total in reversed(list(enumerate(sums)))}
        for at in np.flatnonzero(needed > 0):
            if amount := amounts[at]:
                rows_above = at - last_with.get(sums[at] - amount, at)
                rows_below = first_with.get(sums[at] + amount, at) - at - 1
                found[at] = max(rows_above, rows_below) >= needed[at]
        return found


def _literal(name: str) -> str:
    return r"\s+".join(map(re.escape, name.split()))


def _folded(values: pa.Array) -> pa.Array:
    trimmed = pc.utf8_lower(pc.utf8_trim_whitespace(values))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _is_filled(values: pa.Array) -> np.ndarray:
    return np.asarray(pc.invert(is_blank(values)))


def _any(masks: Iterator[np.ndarray]) -> np.ndarray:
    return np.asarray(reduce(np.logical_or, masks, np.zeros(1, bool)))

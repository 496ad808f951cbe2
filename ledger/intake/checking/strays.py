"""Rows that are not awards, in a file that no manifest vouches for: totals, notes and repeated headers."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import reduce
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.errors import clipped
from ledger.intake.reading.chunk import Chunk, is_blank, is_true
from ledger.intake.reading.csv_table import FOOTER_ADVICE
from ledger.intake.reading.faults import Faults
from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.formats import MONEY, literal, matches, may_hold, parse_amounts
from ledger.model.keys import Columns, has_placeholder
from ledger.model.roles import are_known

TOTAL = r"(?i)\s*((grand |sub-?)?totals?|sum)\s*(:.*|\(.*)?"
_WORD = r"(?:grand |sub[- ]?)?totals?"
_ENDS_IN_TOTAL = rf"(?is)(.*\W)?{_WORD}\W*"
_HAS_TOTAL = rf"(?is)(.*\W)?{_WORD}(\W.*)?"
_AROUND_NAME = rf"(?i)^\W*{_WORD}\b(?: for\b| of\b)?[\s:-]*|[\s:(-]*\b{_WORD}\W*$"
_NO_NAME = r"(?i)\W*(grand |sub[- ]?)totals?\W*"
_TYPE_OR_UNIT = (
    r"(?i)\s*([-=]{3,}|#[a-z+_ ]+|[(\[]?(in )?(text|str(ing)?|n?(var)?char(acter)?|object|number|num(eric)?"
    r"|(big)?int(eger)?|float|double|decimal|money|currency|date(time)?|timestamp|bool(ean)?"
    r"|usd|eur|gbp|cad|dollars|thousands|millions|\p{Sc}|%)[\d(), ]*[)\]]?)\s*"
)

_TOTALS_ROW = f"a totals row, not an award. {FOOTER_ADVICE}."
_NOTE = f"a note or a footer, not an award. {FOOTER_ADVICE}."
_HEADER_AGAIN = "the header again, as when files are joined. Remove the row, or load the files as they were downloaded."
_SECOND_HEADER = "probably a second header row, of types or units, and not an award"
_LIKELY_TOTAL = "probably a totals row or a subtotal, not an award"
_SUBTOTAL = "a subtotal, not an award. Export the list without its subtotals, or remove those rows."
_AWARD, _CERTAIN = -1, -2  # other values say how many rows beside it a row must add up, to be in doubt
_TOO_MANY_FOR_CHANCE = 10  # no award equals the sum of so many amounts by chance
_HALF_A_CENT = 0.005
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
        self.doubts: dict[int, str] = {}  # by their numbers, the last chunk's rows that only seem to be no awards
        self._sum = Decimal()
        self._amounts = 0  # in the sum, zeros apart
        self._above: pa.Table | None = None

    def without(self, chunk: Chunk) -> Chunk:
        """A spreadsheet's empty rows just go. Any other stray row is a fault, as it would become an award."""
        self.doubts = {}
        if is_blank(chunk.column(self._key[0])).true_count:
            chunk = chunk.without_empty_rows()
        is_stray = np.zeros(len(chunk.table), bool)
        for column, faulty, problem in self._shown_by_text(chunk):
            self._faults.flag(chunk, column, faulty, "stray-row", problem)
            is_stray |= is_true(faulty)
        if is_stray.any():
            chunk = chunk.filter(pa.array(~is_stray))
        if len(chunk.table):
            self._check_first_row(chunk)
            self._check_last_row(chunk)
            chunk = self._without_subtotals(chunk)
        return chunk

    def _doubt(self, chunk: Chunk, column: str, is_doubtful: np.ndarray, problem: str) -> None:
        """The operator may overrule a doubt, but not for a row that is refused anyway for its blank key."""
        if not self._feed.keeps_unmatched:
            has_no_key = is_doubtful & ~self._has_key(chunk.column)
            self._faults.flag(chunk, column, pa.array(has_no_key), "stray-row", f"{problem}.")
        for at in np.flatnonzero(is_doubtful):
            value = clipped(chunk.column(column)[at].as_py() or "")
            place = f"{chunk.file}, row {chunk.rows[at]:,}, column {chunk.names[column]!r}"
            self.doubts.setdefault(chunk.rows[at], f"{place} is {value!r}: {problem}")

    def _has_key(self, column: Columns) -> np.ndarray:
        return _any(_is_filled(column(part)) for part in self._key)

    def _check_first_row(self, chunk: Chunk) -> None:
        """A second header has only types or units, or else words where the rows below have an amount and a number."""
        first = 1 if chunk.form == "json" else 2
        if chunk.rows[0] != first:
            return
        cells = pa.array([values[0].as_py() for values in chunk.table.columns], pa.string())
        is_header = not matches(cells, rf"{_TYPE_OR_UNIT}|\s*").false_count
        amounts, keys = chunk.column(self._amount)[:2], chunk.column(self._key[0])[:2]
        if not is_header and are_known(amounts, "text", self._feed)[0].as_py():
            has_digits = (is_true(matches(values, r"(?s).*[1-9].*")).tolist() for values in (amounts, keys))
            is_header = all(each == [False, True] for each in has_digits) and matches(amounts, r".*\pL.*")[0].as_py()
        if is_header:
            self._doubt(chunk, self._key[0], chunk.rows == first, _SECOND_HEADER)

    def _shown_by_text(self, chunk: Chunk) -> Iterator[tuple[str, pa.Array, str]]:
        """For each kind: the column that shows it, the rows, and the problem."""
        key = self._feed.key_columns
        keys = chunk.column(key[0])
        yield key[0], matches(keys, rf'(?i)\x{{FEFF}}?[\s"]*{literal(key[0].strip())}[\s"]*'), _HEADER_AGAIN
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
        start, is_subtotal = len(rows) - len(chunk.table), np.zeros(len(chunk.table), bool)
        for column, needed in self._candidates(rows):
            is_certain = (needed[start:] == _CERTAIN) & ~is_subtotal
            self._faults.flag(chunk, column, pa.array(is_certain), "stray-row", _SUBTOTAL)
            is_subtotal |= is_certain
            if (needed >= 0).any():
                self._doubt(chunk, column, self._adding_up(rows, needed)[start:] & ~is_subtotal, _LIKELY_TOTAL)
        if not is_subtotal.any():
            return chunk
        return chunk.filter(pa.array(~is_subtotal | self._has_key(chunk.column)))

    def _check_last_row(self, chunk: Chunk) -> None:
        """A last total has all sorts of labels, but it has the sum of the amounts above it."""
        amounts = parse_amounts(chunk.column(self._amount), self._feed.measure_rewrites)
        self._sum += pc.sum(amounts, min_count=0).as_py()
        self._amounts += pc.not_equal(amounts, pa.scalar(Decimal(), MONEY)).true_count
        last = amounts[-1].as_py()
        if last and last == self._sum - last and self._amounts > _TOO_MANY_FOR_CHANCE:
            problem = f"the sum of all above it, so {_LIKELY_TOTAL}"
            self._doubt(chunk, self._amount, chunk.rows == chunk.rows[-1], problem)

    def _with_rows_above(self, chunk: Chunk) -> pa.Table:
        """The columns that can show a subtotal, by their folded names."""
        named = self._feed.role_columns
        columns = [name for at, name in enumerate(chunk.names) if at < _FIRST_COLUMNS or name in named]
        rows = pa.table({name: chunk.column(name) for name in columns})
        if self._above is not None:
            rows = pa.concat_tables([self._above, rows], promote_options="default")
        self._above = rows.take(np.arange(len(rows))[-_ROWS_KEPT:])
        return rows

    def _candidates(self, rows: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
        """Each column that may show subtotals, with how many rows beside it each row must add up to seem one."""
        for column in rows.column_names:
            if any(may_hold(values, "(?i)total") for values in rows[column].chunks):
                yield column, self._by_label(rows, column)
        if self._amount in rows.column_names:  # a total needs no label where it has no key
            at = np.flatnonzero(~self._has_key(rows.column) & _is_filled(rows[self._amount]))
            if not len(at):
                return
            is_empty, lacks_details = self._details(rows, at, self._amount)
            has_only_a_supplier = self._details(rows, at, *self._supplier_columns)[0]
            is_group_total = has_only_a_supplier & (self._awards_added_up(rows)[at] >= np.where(lacks_details, 1, 2))
            rules = [((is_empty & lacks_details) | is_group_total, 0), (is_empty | lacks_details, 2)]
            yield self._amount, _needed(rows, at, rules)

    def _by_label(self, rows: pa.Table, column: str) -> np.ndarray:
        texts = _folded(rows[column])
        at = np.flatnonzero(is_true(matches(texts, _HAS_TOTAL)))
        labelled, labels = rows.take(at), texts.take(at)
        is_empty, lacks_details = self._details(rows, at, column)
        is_thin = is_empty | lacks_details

        # `Acme Total` beside a row of Acme names its group.
        name = _folded(pc.replace_substring_regex(labels, _AROUND_NAME, ""))
        beside = (side[each] for side in _beside(rows, at) for each in side.column_names if each != self._amount)
        names_its_group = _any(is_true(pc.equal(name, _folded(cells))) for cells in beside)
        says_so = names_its_group | is_true(matches(labels, _NO_NAME))
        ends_in_total = is_true(matches(labels, _ENDS_IN_TOTAL))

        other_parts = [part for part in self._key if part != column]
        is_blank_key = ~_any(_is_filled(labelled[part]) for part in other_parts) & bool(other_parts)
        is_label_its_key = column in self._key and column not in self._supplier_columns
        has_no_key = (
            is_blank_key
            | is_label_its_key
            | is_true(has_placeholder(lambda name: labelled[casefold(name)], self._feed))
        )

        rules = [
            (has_no_key & says_so & is_thin, _CERTAIN),
            ((has_no_key & says_so & ends_in_total) | (is_blank_key & (says_so | ends_in_total)), 0),
            ((has_no_key & ends_in_total & is_thin) | (is_empty & says_so), 1),
            (is_blank_key | (has_no_key & is_thin) | (names_its_group & ends_in_total), 2),
            (is_empty & ends_in_total & (lacks_details | (at == len(rows) - 1)), 2),
        ]
        return _needed(rows, at, rules)

    def _awards_added_up(self, rows: pa.Table) -> np.ndarray:
        """For a row that starts or ends its supplier's rows and has the sum of the rest, how many of them have keys."""
        parsed = parse_amounts(rows[self._amount], self._feed.measure_rewrites)
        amounts = np.asarray(parsed.cast(pa.float64()).fill_null(0))
        is_award, counts = self._has_key(rows.column) & (amounts != 0), np.zeros(len(rows))
        for column in self._supplier_columns.intersection(rows.column_names):
            is_first = np.append(True, ~is_true(pc.equal(rows[column][1:], rows[column][:-1])))
            group = np.cumsum(is_first)
            rest = np.bincount(group, amounts)[group] - amounts
            is_sum = (is_first | np.roll(is_first, -1)) & (amounts != 0) & (abs(rest - amounts) < _HALF_A_CENT)
            counts = np.maximum(counts, is_sum * np.bincount(group, is_award)[group])
        return counts

    def _details(self, rows: pa.Table, at: np.ndarray, *labels: str) -> tuple[np.ndarray, np.ndarray]:
        """Whether some rows have only a key, a label and amounts, and whether they say less than a neighbour."""
        feed = self._feed
        is_empty, lacks_details = np.ones(len(at), bool), np.zeros(len(at), bool)
        above, below = _beside(rows, at)
        for column in set(rows.column_names) - {*labels, *self._key, *feed.amount_columns, *feed.bookkeeping_columns}:
            is_filled = _is_filled(rows[column].take(at))
            is_empty &= ~is_filled
            lacks_details |= ~is_filled & (_is_filled(above[column]) | _is_filled(below[column]))
        return is_empty, lacks_details

    def _adding_up(self, rows: pa.Table, needed: np.ndarray) -> np.ndarray:
        """Whether each row's amount is the sum of enough amounts just above it, or just below."""
        found: np.ndarray = needed == 0
        if self._amount not in rows.column_names:
            return found
        amounts = parse_amounts(rows[self._amount], self._feed.measure_rewrites).to_pylist()
        of_awards = [amount if amount and count == _AWARD else 0 for amount, count in zip(amounts, needed, strict=True)]
        sums = list(accumulate(of_awards, initial=Decimal()))  # of the rows before each
        counts = list(accumulate(map(bool, of_awards), initial=0))
        last_with = {total: at for at, total in enumerate(sums)}
        first_with = {total: at for at, total in reversed(list(enumerate(sums)))}
        for at in np.flatnonzero(needed > 0):
            if amount := amounts[at]:
                above = counts[at] - counts[last_with.get(sums[at] - amount, at)]
                below = counts[first_with.get(sums[at] + amount, at)] - counts[at]
                found[at] = max(above, below) >= needed[at]
        return found


def _needed(rows: pa.Table, at: np.ndarray, rules: Sequence[tuple[np.ndarray, int]]) -> np.ndarray:
    """For each row in `at`, the count of the first rule that fits it. All other rows are awards."""
    needed = np.full(len(rows), _AWARD)
    needed[at] = np.select([fits for fits, _ in rules], [count for _, count in rules], _AWARD)
    return needed


def _beside(rows: pa.Table, at: np.ndarray) -> tuple[pa.Table, pa.Table]:
    """The rows above and below some rows. They are blank at the ends."""
    return rows.take(pa.array(at - 1, mask=at == 0)), rows.take(pa.array(at + 1, mask=at + 1 == len(rows)))


def _folded(values: pa.Array) -> pa.Array:
    trimmed = pc.utf8_lower(pc.utf8_trim_whitespace(pc.replace_substring(values, "_", " ")))
    return pc.if_else(pc.equal(trimmed, ""), None, trimmed)


def _is_filled(values: pa.Array) -> np.ndarray:
    return np.asarray(pc.invert(is_blank(values)))


def _any(masks: Iterator[np.ndarray]) -> np.ndarray:
    return np.asarray(reduce(np.logical_or, masks, np.zeros(1, bool)))

"""One pass over a series of files, which measures their columns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ledger.drafting.keys import Key
from ledger.drafting.samples import Sample
from ledger.drafting.vocabulary import BOOKKEEPING, GENERATED_ID, KEY_PART, PLACEHOLDER, ROLES, Rank, has_exact_name
from ledger.errors import Refused, WrongUsage, listed
from ledger.intake.reading.chunk import Chunk
from ledger.model import limits
from ledger.model.columns import casefold
from ledger.model.content_hash import content_hashes, recipe_for
from ledger.model.feeds.feed import NEWEST_HASH_RECIPE, Feed, Roles
from ledger.model.feeds.measures import MEASURES
from ledger.model.formats import AMOUNT, matches

_KEPT_BYTES = 64 * limits.MIB  # of rows, from the whole series. Values are judged by these
_KEY_COLUMNS = 12  # that are tried as the key
_FIRST_OF_A_PAIR = 3  # of those, the ones that are also tried with each of the others
_NEW_FEED = Feed(columns=Roles(award_id=())).with_default_recipe(NEWEST_HASH_RECIPE)


class Columns:
    """The newest file's columns, each by its first name. A key is tested on every row, and the rest on the first."""

    def __init__(self, samples: Sequence[Sample], key: Sequence[str]) -> None:
        """`samples` are in edition order, and `key` has the columns that the user gave for it."""
        self.samples: list[Sample] = []  # those that could be read
        self.faults: list[Refused] = []  # of the others
        usual = _usual_header(samples)
        alike = [each for each in samples if usual.intersection(map(casefold, each.header))]
        self.aliases = _renamed(alike)
        self.rows = 0
        self.keys: list[Key] = []
        self.given_key: Key | None = None
        self.placeholders: dict[str, set[str]] = defaultdict(set)
        self._filled: Counter[str] = Counter()
        self._kept: list[Chunk] = []
        for sample in samples:
            try:
                if sample not in alike:
                    next(sample.chunks(), None)  # the reader may know what the file is
                    raise Refused(f"{sample.name} has none of the columns of the other files.")
                self._read(sample, key, _KEPT_BYTES // len(samples))
                self.samples.append(sample)
            except Refused as fault:
                self.faults.append(fault)
        if not self.samples:
            raise self.faults[-1]
        self.names = list(map(self._first_name, self.samples[-1].header))
        if not self.rows:
            no_rows = pa.table({name: pa.array([], pa.string()) for name in self.names})
            self.keys = self._possible_keys(Chunk("", no_rows, np.empty(0), 0), key)
        self.keys = [each for each in self.keys if set(map(casefold, each.columns)) <= set(map(casefold, self.names))]
        for each in self.keys:
            each.only_counts_rows = any(map(self.counts_rows, each.columns))

    def _first_name(self, name: str) -> str:
        return next((first for alias, first in self.aliases.items() if casefold(alias) == casefold(name)), name)

    def _read(self, sample: Sample, given: Sequence[str], kept_bytes: int) -> None:
        """Nothing is counted until the whole file has been read, since it may prove faulty."""
        keys, tables, hashes, filled = self.keys, [], [], Counter[str]()
        kept: list[Chunk] = []
        for chunk in sample.chunks(self.aliases):
            if not len(chunk.table):
                continue
            if not kept:
                rows = 1 + len(chunk.table) * kept_bytes // chunk.table.nbytes
                kept = [chunk.filter(pa.array(np.arange(len(chunk.table)) < rows))]
                keys = keys or self._possible_keys(chunk, given)
            tables.append(pa.table({name: chunk.column(name) for key in keys for name in key.columns}))
            hashes.append(_content_hashes(chunk))
            filled.update({name: len(chunk.table) - chunk.column(name).null_count for name in chunk.names})
        if kept:
            self.keys = keys
            self._kept += kept
            self._filled += filled
            self.rows += sum(map(len, hashes))
            self._test_keys(pa.concat_tables(tables), pa.concat_arrays(hashes))

    def _possible_keys(self, chunk: Chunk, given: Sequence[str]) -> list[Key]:
        """A key must be in every file, so the first shows all that are worth trying."""
        names = chunk.table.column_names
        wanted = tuple(chunk.names.get(casefold(name), name) for name in self._listed_columns(given, names))
        any_id = f"(?s).*{GENERATED_ID}.*"
        with_ids = [name for name in names if _all_fit(chunk.column(name), any_id) and "parent" not in name.lower()]
        # Beside USAspending's own key, `award_id` is the PIID.
        exact = [name for name in names if ROLES["award_id"].rank(name) == Rank.SURE]
        exact = exact or [name for name in names if has_exact_name("award_id", name)]

        def rank(name: str) -> Rank:
            if name in exact:
                return Rank.SURE
            return max(ROLES["award_id"].rank(name), Rank.LIKELY if name in with_ids else Rank.NONE)

        def promise(name: str) -> tuple[int, ...]:
            return name in wanted, rank(name), KEY_PART.rank(name), pc.count_distinct(chunk.column(name)).as_py()

        tried = [name for name in names if name in wanted or rank(name) or _may_be_in_a_key(name, chunk.column(name))]
        tried = sorted(tried, key=promise, reverse=True)[:_KEY_COLUMNS]
        firsts = [name for name in tried if name in wanted or rank(name)][:_FIRST_OF_A_PAIR]
        pairs = [(first, second) for at, first in enumerate(firsts) for second in tried[at + 1 :]]
        singles = [(name,) for name in names if name in tried]
        possible = dict.fromkeys(filter(None, [*singles, *pairs, wanted]))
        keys = {columns: Key(columns, rank(columns[0]), columns[0] in with_ids) for columns in possible}
        self.given_key = keys.get(wanted)
        return list(keys.values())

    def _test_keys(self, table: pa.Table, hashes: pa.Array) -> None:
        is_first = np.asarray(pc.index_in(hashes, hashes)) == np.arange(len(hashes))
        parts = {
            name: pc.utf8_trim_whitespace(table[name].combine_chunks().fill_null("")) for name in table.column_names
        }
        firsts = {}  # a later part of a key may well be `N/A`, as for an order with no parent
        for name in {key.columns[0] for key in self.keys}:
            self.placeholders[name].update(_placeholders(parts[name].filter(is_first)))
            is_placeholder = pc.is_in(parts[name], value_set=pa.array(self.placeholders[name], pa.string()))
            firsts[name] = pc.if_else(is_placeholder, None, parts[name])
        for key in self.keys:
            first, *others = key.columns
            key.take([firsts[first], *(parts[name] for name in others)], pa.array(is_first))

    def _listed_columns(self, given: Iterable[str], names: Sequence[str]) -> list[str]:
        """A text that is no column's name may be several names, with commas between them."""
        known = set(map(casefold, [*names, *self.aliases]))
        parts = (part for text in given for part in ([text] if casefold(text) in known else text.split(",")))
        return list(dict.fromkeys(self._first_name(part.strip()) for part in parts))

    def named(self, name: str) -> str:
        for each in self.names:
            if casefold(each) == casefold(self._first_name(name)):
                return each
        raise WrongUsage(f"There is no column {name!r} in the newest file. There are: {listed(self.names, 40)}.")

    def by_file(self, name: str) -> list[pa.Array]:
        return [chunk.column(name) for chunk in self._kept]

    def values(self, name: str) -> pa.Array:
        """The values that were kept, without blanks."""
        return pa.chunked_array(self.by_file(name), pa.string()).combine_chunks().drop_null()

    def has_blanks(self, name: str) -> bool:
        return self._filled[casefold(name)] < self.rows

    def distinct(self, name: str) -> list[str]:
        """The first few distinct values."""
        words: list[str] = pc.unique(self.values(name))[:10].to_pylist()
        return words

    def any_fit(self, name: str, pattern: str) -> bool:
        return bool(matches(self.values(name), pattern).true_count)

    def all_fit(self, name: str, pattern: str) -> bool:
        return _all_fit(self.values(name), pattern)

    def holds_money(self, name: str) -> bool:
        """Some amounts must have cents, since codes and years are digits too."""
        return self.all_fit(name, AMOUNT) and self.any_fit(name, r"[+-]?[0-9]+\.[0-9]{2}")

    def counts_rows(self, name: str) -> bool:
        files = [values for values in self.by_file(name) if values.null_count < len(values)]
        return bool(files) and all(map(_counts_rows, files))

    def stamps_each_file(self, name: str) -> bool:
        """Whether it holds one time for a whole file, which is mostly another in the next."""
        files = self.by_file(name)
        if any(len(values) < 2 or len(pc.unique(values)) > 1 for values in files):
            return False
        times = len(pc.unique(self.values(name)))
        return times > max(1, len(files) // 2) and self.all_fit(name, r".*20[0-9]{2}.*|1[0-9]{9}([0-9]{3}|\.[0-9]+)?")


def _usual_header(samples: Sequence[Sample]) -> set[str]:
    headers = Counter(each.header for each in samples)
    return set(map(casefold, max(headers, key=lambda header: headers[header] * len(header))))


def _renamed(samples: Sequence[Sample]) -> dict[str, str]:
    """The first name of each column that took another's place in the header, and has some of its values."""
    headers = [set(map(casefold, each.header)) for each in samples]
    aliases: dict[str, str] = {}
    for old, new in pairwise(samples):
        for was, now in zip(old.header, new.header, strict=False):
            is_new_name = casefold(was) != casefold(now) and now not in (*aliases, *aliases.values())
            if is_new_name and not any({casefold(was), casefold(now)} <= header for header in headers):
                with suppress(Refused, StopIteration):
                    before, after = (pc.unique(next(old.chunks()).column(was)), next(new.chunks()).column(now))
                    if 10 * pc.is_in(before, value_set=after, skip_nulls=True).true_count >= len(before) > 0:
                        aliases[now] = aliases.get(was, was)
    return aliases


def _content_hashes(chunk: Chunk) -> pa.Array:
    """Equal for rows that a load would count once."""
    content = [name for name in chunk.table.column_names if ROLES["award_id"].rank(name) or not BOOKKEEPING.rank(name)]
    return content_hashes(chunk.table, recipe_for(content or chunk.table.column_names, _NEW_FEED), _NEW_FEED)


def _placeholders(keys: pa.Array) -> list[str]:
    """Where most keys have digits, the texts without any that recur, or that say that there is no key."""
    values, counts = pc.value_counts(keys.filter(pc.not_equal(keys, ""))).flatten()
    is_odd = matches(values, "[^1-9]+")
    if 2 * is_odd.true_count > len(values):
        return []
    is_telling = pc.or_(pc.greater(counts, 2), matches(values, PLACEHOLDER))
    found: list[str] = values.filter(pc.and_(is_odd, is_telling)).to_pylist()
    return found


def _may_be_in_a_key(name: str, values: pa.Array) -> bool:
    has_money = matches(values, r".?\p{Sc}[\s0-9.,)]+").true_count
    return not (has_money or BOOKKEEPING.rank(name) or any(ROLES[measure].rank(name) for measure in MEASURES))


def _all_fit(values: pa.Array, pattern: str) -> bool:
    fits = matches(values, pattern)
    return fits.true_count > 0 and not fits.false_count


def _counts_rows(values: pa.Array) -> bool:
    if not _all_fit(values, "[0-9]{1,9}"):
        return False
    low, high = pc.min_max(values.cast(pa.int64())).as_py().values()
    return bool(low <= 1 and high - low + 1 == len(values) == len(pc.unique(values)))

"""How well a column, or several, tell a list's rows apart, and which to take as the key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median_high

import pyarrow as pa
import pyarrow.compute as pc

from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.vocabulary import KEY_PART, Rank
from ledger.errors import listed

_OFFERS = 3


@dataclass
class Key:
    """The evidence for one possible key, gathered file by file."""

    columns: tuple[str, ...]
    rank: Rank  # of its first column
    holds_generated_ids: bool
    rows: int = 0
    own: int = 0  # rows that share their key with no other
    repeated: int = 0
    blank: int = 0
    placeholders: int = 0
    followed: int = 0  # keys that the next file has too
    overlaps: list[float] = field(default_factory=list)  # the same, as a share of each file's keys
    fails_in_a_list: bool = False
    only_counts_rows: bool = False
    _before: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))

    def take(self, parts: Sequence[pa.Array], is_first: pa.Array) -> None:
        """One file's values, with NULL for a placeholder. `is_first` is false for a row that only repeats another."""
        keys = pc.binary_join_element_wise(*parts, "\0")
        is_blank = pc.equal(keys, "\0" * (len(parts) - 1))
        values, counts = pc.value_counts(keys.filter(pc.and_not(is_first, is_blank))).flatten()
        own = values.filter(pc.equal(counts, 1))
        self.rows += len(keys)
        self.own += len(own)
        self.repeated += pc.sum(counts, min_count=0).as_py() - len(own)
        self.blank += is_blank.true_count
        self.placeholders += keys.null_count
        self.fails_in_a_list |= not len(own)
        if len(self._before):
            followed = pc.is_in(self._before, value_set=own).true_count
            self.followed += followed
            self.overlaps.append(followed / len(self._before))
        self._before = own

    @property
    def holds(self) -> bool:
        return not (self.repeated or self.blank or self.placeholders or self.only_counts_rows)

    @property
    def nearly_holds(self) -> bool:
        """Or holds. A placeholder does not count against it, since the source itself has no key there."""
        return self.own >= self.repeated + self.blank and not (self.fails_in_a_list or self.only_counts_rows)

    @property
    def score(self) -> tuple[int, ...]:
        """The best key follows most awards from list to list. Where the values show no difference, names decide."""
        return self.followed, self.own, -len(self.columns), self.holds_generated_ids, self.rank

    @property
    def evidence(self) -> str:
        counts = {
            "is blank in some rows": self.blank,
            "has a placeholder in some rows": self.placeholders,
            "repeats within a list": self.repeated,
        }
        flaws = " and ".join(f"{flaw} ({count:,} of {self.rows:,})" for flaw, count in counts.items() if count)
        verdict = "only numbers the rows" if self.only_counts_rows else flaws or "is unique in each list"
        return f"{' with '.join(map(quoted, self.columns))} {verdict}."

    @property
    def overlap(self) -> str:
        if not self.overlaps:
            return ""
        spread = f"from {min(self.overlaps):.0%} to {max(self.overlaps):.0%}"
        return f"Of a list's awards, the next has {median_high(self.overlaps):.0%} under the same key ({spread})."

    def finding(self, is_sure: bool, notes: Sequence[str]) -> Finding:
        value = self.columns[0] if len(self.columns) == 1 else list(self.columns)
        return Finding("columns.award_id", "found" if is_sure else "check", value, " ".join(filter(None, notes)))


def draft_key(keys: Sequence[Key], given: Key | None, keeps_unmatched: bool) -> tuple[Finding, Key | None]:
    """Being unique in some files proves little, so a key also needs a name or values that say what it is."""
    if given:
        doubts = [] if given.holds else [*_offers(keys, given), _about_unmatched(keeps_unmatched)]
        return given.finding(given.holds, ["As given.", given.evidence, *doubts]), given

    named = [key for key in keys if key.rank and all(map(KEY_PART.rank, key.columns[1:]))]
    named = [key for key in named if key.rank == Rank.SURE] or named  # these have no rival by another name
    fit = [key for key in named if key.holds or (keeps_unmatched and key.nearly_holds)]
    fit = [key for key in fit if key.rank > Rank.WEAK] or fit  # a line number, say, is in every list too
    top_score = max((key.score for key in fit), default=None)
    best = [key for key in fit if key.score == top_score]
    if len({frozenset(key.columns) for key in best}) == 1:
        key = best[0]
        has_rivals = any(len(other.columns) == 1 and other is not key for other in fit)
        is_telling = key.rank == Rank.SURE or key.holds_generated_ids
        if key.holds and len(key.columns) == 1 and is_telling and not has_rivals:
            return key.finding(True, [key.evidence]), key
        doubt = "It must name one award for good: a contract number (PIID) can be shared by several."
        unmatched = "" if key.holds else _about_unmatched(keeps_unmatched)
        return key.finding(False, [key.evidence, unmatched, doubt, *_offers(keys, key)]), key

    notes = ["The column that names one award for good, or a list of columns."]
    if best:
        notes.append(f"Choose between {listed(' with '.join(map(quoted, key.columns)) for key in best)}.")
    notes += _offers(keys, None)
    if not fit and any(key.nearly_holds for key in named):
        notes.append(_about_unmatched(keeps_unmatched))
    return Finding("columns.award_id", "missing", note=" ".join(notes)), None


def _offers(keys: Sequence[Key], chosen: Key | None) -> Iterator[str]:
    """What speaks against each column that is named like a key, and what would do better."""
    singles = {key.columns[0]: key for key in keys if len(key.columns) == 1}
    yield from (key.evidence for key in singles.values() if key.rank and not key.holds and key is not chosen)
    pairs = [key for key in keys if len(key.columns) == 2 and key.nearly_holds and key is not chosen]
    # A second column is worth having only if the two repeat less often than either does.
    better = [key for key in pairs if all(key.repeated < singles[name].repeated for name in key.columns)]
    better.sort(key=lambda key: (key.score, KEY_PART.rank(key.columns[1])), reverse=True)
    if not (chosen and chosen.holds):
        yield from (key.evidence for key in better[:_OFFERS])
    if unique := [name for name, key in singles.items() if key.holds]:
        yield f"Unique and never blank: {quoted_list(unique)}."


def _about_unmatched(are_kept: bool) -> str:
    if are_kept:
        return "Such rows count in every total, as unmatched, but are not followed from list to list."
    return 'Such rows are refused, unless each file is the whole list: then draft again with releases "snapshot".'

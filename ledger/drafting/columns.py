"""Which column plays which role. A name proposes it, and the values must bear it out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.samples import Sample
from ledger.drafting.vocabulary import DUNS, GENERATED_ID, LABEL_WORDS, ROLES, plain
from ledger.errors import WrongUsage, counted, listed
from ledger.model.amounts import AMOUNT, matches
from ledger.model.columns import fold
from ledger.model.feeds.feed import MEASURES

_WITHOUT = {
    "content_hash": "The ledger hashes each row itself.",
    "change_type": "The ledger labels each row itself.",
}
_MEANING = {
    "obligated": "the award's total obligation so far, in dollars, and not one action's or one year's",
    "outlay": "the award's total outlays so far, in dollars",
    "current_value": "the award's value with the options exercised so far",
    "potential_value": "the award's value with all options",
    "content_hash": "a hash that changes whenever the award does",
    "change_type": "the publisher's label: new, unchanged or updated",
    "piid": "the contract number",
    "supplier_id": "an identifier of the supplier, and not a name",
    "supplier_name": "the supplier's name",
    "supplier_parent_name": "the name of the supplier's parent",
    "agency": "the name of the agency that made the award",
    "end_date": "the day on which the award now ends",
    "url": "the address of the award's page",
    "modified": "when the source last changed the award, and not when it was downloaded",
}


class Columns:
    """The columns that every sample has, with their values."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._tables = [dict(zip(map(fold, each.header), each.table.columns, strict=True)) for each in samples]
        self.names = [name for name in samples[0].header if all(fold(name) in table for table in self._tables)]
        self.rows = sum(len(each.table) for each in samples)

    def named(self, name: str) -> str:
        for each in self.names:
            if fold(each) == fold(name):
                return each
        raise WrongUsage(f"There is no column {name!r} in every file read. There are: {listed(self.names, 40)}.")

    def values(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([chunk for table in self._tables for chunk in table[fold(name)].chunks], pa.string())

    def filled(self, name: str) -> int:
        return self.rows - int(self.values(name).null_count)

    def fitting(self, name: str, pattern: str) -> int:
        return int(pc.sum(matches(self.values(name), pattern)).as_py() or 0)

    def all_fit(self, name: str, pattern: str) -> bool:
        return 0 < self.filled(name) == self.fitting(name, pattern)

    def unfit_as_key(self, name: str) -> str | None:
        if self.filled(name) < self.rows:
            return "is blank in some rows"
        releases = [table[fold(name)] for table in self._tables]
        if any(len(pc.unique(values)) < len(values) for values in releases):
            return "repeats within a release"
        if self.all_fit(name, "[0-9]{1,9}") and all(_counts_rows(values) for values in releases if len(values)):
            return "only numbers the rows"
        return None


def _counts_rows(values: pa.ChunkedArray) -> bool:
    low, high = pc.min_max(values.cast(pa.int64())).as_py().values()
    return bool(low <= 1 and high - low + 1 == len(values))


def draft_roles(columns: Columns, given: Mapping[str, str]) -> dict[str, Finding]:
    """A column plays one role, unless the user says otherwise."""
    if unknown := given.keys() - ROLES.keys():
        raise WrongUsage(f"There is no role {listed(sorted(unknown))}. The roles are: {listed(ROLES, 20)}.")
    chosen = {role: columns.named(name) for role, name in given.items()}
    if "award_id" in chosen and (problem := columns.unfit_as_key(chosen["award_id"])):
        found = {"award_id": Finding("columns.award_id", "check", chosen["award_id"], f"As given, but it {problem}.")}
    else:
        found = {}
    for role in ROLES:
        free = [name for name in columns.names if role == "url" or name not in chosen.values()]
        if role in chosen:
            found.setdefault(role, Finding(f"columns.{role}", "found", chosen[role], "As given."))
        else:
            found[role] = _key(columns, free) if role == "award_id" else _role(columns, role, free)
            chosen |= {role: str(found[role].value)} if found[role].is_filled else {}
    return found


def _key(columns: Columns, free: Sequence[str]) -> Finding:
    """Being unique in a few files proves little, so that alone makes no column the key."""
    setting, names = "columns.award_id", ROLES["award_id"]
    own = [name for name in free if "parent" not in plain(name)]
    with_ids = [name for name in own if columns.all_fit(name, f"(?s).*{GENERATED_ID}.*")]
    likely = [name for name in free if names.rank(name)]
    tiers = (
        ([name for name in with_ids if columns.all_fit(name, f"{GENERATED_ID}.*")], "USAspending's generated award id"),
        ([name for name in free if names.rank(name) == 2], "Named as USAspending's award key"),
        (with_ids, "Holds USAspending's generated award id"),
        ([name for name in likely if "_" in plain(name)] or likely, None),
    )
    proposed, evidence = next(((found, why) for found, why in tiers if found), ([], None))
    problems = {name: columns.unfit_as_key(name) for name in proposed}
    fit = sorted((name for name in proposed if not problems[name]), key=lambda name: -names.rank(name))
    unique = f"unique in each file of the {counted(columns.rows, 'row')} read"
    if fit and evidence and (len(fit) == 1 or names.rank(fit[0]) > names.rank(fit[1])):
        return Finding(setting, "found", fit[0], f"{evidence}; {unique}.")
    if len(fit) == 1:
        doubt = "It must name one award for good: a contract number (PIID) can be shared by several."
        return Finding(setting, "check", fit[0], f"Chosen by its name; {unique}. {doubt}")
    notes = [f"{quoted(name)} {problem}." for name, problem in problems.items() if problem]
    possible = [name for name in free if not columns.unfit_as_key(name)]
    notes.append(f"Unique and never blank: {quoted_list(possible)}.")
    return Finding(setting, "missing", note=" ".join(["The column that names one award for good.", *notes]))


def _role(columns: Columns, role: str, free: Sequence[str]) -> Finding:
    setting, names = f"columns.{role}", ROLES[role]
    proposed = [name for name in free if names.rank(name)]
    problems = {name: _unfit(columns, role, name) for name in proposed}
    best = [name for name in proposed if names.rank(name) == max(map(names.rank, proposed))]
    fit = [name for name in best if not problems[name]]
    if len(fit) == 1:
        (name,) = fit
        doubts = [] if names.rank(name) == 2 else [f"Chosen by its name. It must be {_MEANING[role]}."]
        if role in MEASURES and (odd := columns.filled(name) - columns.fitting(name, AMOUNT)):
            doubts.append(f"{counted(odd, 'value')} of {columns.filled(name):,} would be unparsed, and NULL in totals.")
        return Finding(setting, "check" if doubts else "found", name, " ".join(doubts))
    notes = [f"{quoted(name)} {problem}." for name, problem in problems.items() if problem]
    if fit:
        notes.append(f"It could be any of {quoted_list(fit)}.")
    elif role in MEASURES and (amounts := [name for name in free if holds_money(columns, name)]):
        notes.append(f"Columns of amounts: {quoted_list(amounts)}.")
    return Finding(setting, "not-found", note=" ".join([*notes, _WITHOUT.get(role, "")]).strip() or "Optional.")


def _unfit(columns: Columns, role: str, name: str) -> str | None:
    if role in MEASURES and columns.filled(name) and not columns.fitting(name, AMOUNT):
        return f"holds no plain amounts, but {quoted_list(columns.values(name).drop_null()[:1].to_pylist())}"
    if role in ("content_hash", "change_type") and columns.filled(name) < columns.rows:
        return "is blank in some rows"
    if role == "change_type" and label_words(distinct(columns, name)) is None:
        return f"holds other words than new, unchanged and updated: {quoted_list(distinct(columns, name))}"
    return None


def holds_money(columns: Columns, name: str) -> bool:
    """Some with cents, since codes and years are digits too."""
    return columns.fitting(name, r"[+-]?[0-9]+\.[0-9]{2}") > 0 and columns.all_fit(name, AMOUNT)


def distinct(columns: Columns, name: str) -> list[str]:
    words: list[str] = pc.unique(columns.values(name).drop_null())[:10].to_pylist()
    return words


def label_words(words: Iterable[str]) -> dict[str, str] | None:
    """The publisher's word for each label that occurs; None if some word is no label."""
    found: dict[str, str] = {}
    for word in words:
        label = label_of(word)
        if label is None or found.setdefault(label, word) != word:
            return None
    return found


def label_of(word: str) -> str | None:
    return next((label for label, known in LABEL_WORDS.items() if re.fullmatch(known, plain(word))), None)


def draft_suppliers(columns: Columns, roles: Mapping[str, Finding], by_name: bool) -> Iterator[Finding]:
    """Two suppliers can share a name, and one can have several, so only the user makes names count."""
    name, uei = roles["supplier_name"], roles["supplier_uei"]
    if by_name and roles["supplier_id"].is_filled:
        raise WrongUsage(
            f"Suppliers have an id here, in {roles['supplier_id'].value!r}. Leave out --suppliers-by-name."
        )
    if by_name and not name.is_filled:
        raise WrongUsage("No column of supplier names was found. Name it, as in --column supplier_name=COLUMN.")
    if roles["supplier_id"].is_filled:
        return
    duns = next((each for each in columns.names if DUNS.rank(each)), None)
    found = {"uei": uei.is_filled and uei.value, "duns": duns, "name": by_name and name.value}
    if schemes := [{"scheme": scheme, "column": column} for scheme, column in found.items() if column]:
        yield Finding("supplier_ids", "found", schemes, "The first that is filled identifies the supplier.")
    else:
        note = "No column identifies suppliers, so awards will have none. To let names do so, uncomment this."
        yield Finding("supplier_ids", "not-found", [{"scheme": "name", "column": name.value}], note)

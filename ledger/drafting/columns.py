"""Which column plays which role. A name proposes it, and the values must bear it out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow.compute as pc

from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.samples import Columns
from ledger.drafting.vocabulary import (
    AWARD_NUMBER,
    DUNS,
    GENERATED_ID,
    LABEL_WORDS,
    MEASURE_WORDS,
    ROLES,
    built_in,
    plain,
)
from ledger.errors import WrongUsage, clipped, counted, listed
from ledger.model.amounts import AMOUNT
from ledger.model.columns import fold
from ledger.model.feeds.feed import BUILT_IN, MEASURES

_ANY_AMOUNT = r"[-+(\s\p{Sc}]*[0-9][0-9.,\s\pZ]*[)\s\p{Sc}]*"
_SEVERAL = "A key can also be a list of columns."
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
    "agency_id": "that agency's code",
    "end_date": "the day on which the award now ends",
    "url": "the address of the award's page",
    "modified": "when the source last changed the award, and not when it was downloaded",
}


def draft_roles(columns: Columns, given: Mapping[str, str]) -> dict[str, Finding]:
    """A column plays one role, unless the user says otherwise. But a key may also be the award's address."""
    if unknown := given.keys() - ROLES.keys():
        raise WrongUsage(f"There is no role {listed(sorted(unknown))}. The roles are: {listed(ROLES, 20)}.")
    chosen = {role: columns.named(name) for role, name in given.items() if name}
    found = {}
    for role in ROLES:
        setting = f"columns.{role}"
        free = [name for name in columns.names if role == "url" or name not in chosen.values()]
        if role == "award_id" and role in chosen and (problem := columns.unfit_as_key(chosen[role])):
            found[role] = Finding(setting, "check", chosen[role], f"As given, but it {problem}. {_SEVERAL}")
        elif role in chosen:
            found[role] = Finding(setting, "found", chosen[role], "As given.")
        elif role in given and role != "award_id":
            found[role] = Finding(setting, "not-found", note="Left out, as asked.")
        else:
            found[role] = _key(columns, free) if role == "award_id" else _role(columns, role, free)
            if found[role].is_filled:
                chosen[role] = str(found[role].value)
    return found


def _without_rival(role: str, free: Sequence[str]) -> list[str]:
    """The columns that have the role's own name, or a built-in feed's name for it."""
    own = {role, *(built_in(feed).columns.filled().get(role, role) for feed in BUILT_IN)}
    # But USAspending's "Award ID" is the PIID, which awards can share.
    return [name for name in free if fold(name) in own or plain(name) in own - {"award_id"}]


def _key(columns: Columns, free: Sequence[str]) -> Finding:
    """Being unique in some files proves little, so that alone makes no column the key."""
    setting, names = "columns.award_id", ROLES["award_id"]
    holding_ids = (name for name in free if columns.all_fit(name, f"(?s).*{GENERATED_ID}.*"))
    with_ids = [name for name in holding_ids if "parent" not in plain(name)]
    own = _without_rival("award_id", free)
    proposed = own or [name for name in free if names.rank(name) or name in with_ids]
    problems = {name: columns.unfit_as_key(name) for name in proposed}
    fit = [name for name in proposed if not problems[name]]
    if fit and not own:  # an award's number is never chosen, but it is a rival
        fit += [name for name in free if re.fullmatch(AWARD_NUMBER, plain(name)) and not columns.unfit_as_key(name)]
        fit = [*dict.fromkeys(fit)]
    if len(fit) == 1 and len(own) <= 1:
        unique = f"Unique in each file, of {counted(columns.rows, 'row')} in all."
        if fit[0] in with_ids:
            return Finding(setting, "found", fit[0], f"Holds USAspending's generated award id. {unique}")
        if own or names.rank(fit[0]) == 2:
            return Finding(setting, "found", fit[0], unique)
        doubt = "It must name one award for good: a contract number (PIID) can be shared by several."
        return Finding(setting, "check", fit[0], f"Chosen by its name. {unique} {doubt}")
    notes = [f"{quoted(name)} {problem}." for name, problem in problems.items() if problem]
    if len(fit) > 1:
        notes.append(f"Choose between {quoted_list(fit)}.")
    else:
        possible = [name for name in free if not columns.unfit_as_key(name)]
        notes.append(f"Unique and never blank: {quoted_list(possible)}. {_SEVERAL}")
    return Finding(setting, "missing", note=" ".join(["The column that names one award for good.", *notes]))


def _role(columns: Columns, role: str, free: Sequence[str]) -> Finding:
    setting, names = f"columns.{role}", ROLES[role]
    own, named = _without_rival(role, free), [name for name in free if names.rank(name)]
    if own or not named:
        proposed = own
    elif role in MEASURES:  # a wrong amount is a wrong total, so any that speaks of the same thing is a rival
        proposed = [name for name in free if name in named or re.search(MEASURE_WORDS[role], plain(name))]
    else:
        proposed = [name for name in named if names.rank(name) == max(map(names.rank, named))]
    problems = {name: _unfit(columns, role, name) for name in proposed}
    fit = [name for name in proposed if not problems[name]]
    if len(fit) == 1 and (own or names.rank(fit[0]) == 2):
        return Finding(setting, "found", fit[0])
    if len(fit) == 1 and names.rank(fit[0]):
        return Finding(setting, "check", fit[0], f"Chosen by its name. It must be {_MEANING[role]}.")
    if len(fit) > 1 and role in MEASURES:
        note = f"Choose between {quoted_list(fit)}, or remove this line. It must be {_MEANING[role]}."
        return Finding(setting, "missing", note=note)
    notes = [f"{quoted(name)} {problem}." for name, problem in problems.items() if problem]
    if fit:
        notes.append(f"It could be any of {quoted_list(fit)}.")
    elif role in MEASURES and (amounts := [name for name in free if holds_money(columns, name)]):
        notes.append(f"Columns of amounts: {quoted_list(amounts)}.")
    return Finding(setting, "not-found", note=" ".join([*notes, _WITHOUT.get(role, "")]).strip() or "Optional.")


def _unfit(columns: Columns, role: str, name: str) -> str | None:
    values = columns.values(name)
    if role in MEASURES and len(values) and not columns.fitting(name, _ANY_AMOUNT):
        return f"holds no amounts, but {quoted(clipped(values[0].as_py()))}"
    if role in ("content_hash", "change_type") and columns.has_blanks(name):
        return "is blank in some rows"
    if role == "change_type" and label_words(distinct(columns, name)) is None:
        return f"holds other words than new, unchanged and updated: {quoted_list(distinct(columns, name))}"
    return None


def holds_money(columns: Columns, name: str) -> bool:
    """Some with cents, since codes and years are digits too."""
    return columns.fitting(name, r"[+-]?[0-9]+\.[0-9]{2}") > 0 and columns.all_fit(name, AMOUNT)


def distinct(columns: Columns, name: str) -> list[str]:
    words: list[str] = pc.unique(columns.values(name))[:10].to_pylist()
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
            f"Suppliers have an id here, in {roles['supplier_id'].value!r}. Leave out `suppliers_by_name=`."
        )
    if by_name and not name.is_filled:
        raise WrongUsage("No column of supplier names was found. Give one the role supplier_name, with `columns=`.")
    if roles["supplier_id"].is_filled:
        return
    duns = next((each for each in columns.names if DUNS.rank(each)), None)
    found = {"uei": uei.is_filled and uei.value, "duns": duns, "name": by_name and name.value}
    if schemes := [{"scheme": scheme, "column": column} for scheme, column in found.items() if column]:
        yield Finding("supplier_ids", "found", schemes, "The first that is filled identifies the supplier.")
    else:
        note = "No column identifies suppliers, so awards will have none. To let names do so, uncomment this."
        yield Finding("supplier_ids", "not-found", [{"scheme": "name", "column": name.value}], note)

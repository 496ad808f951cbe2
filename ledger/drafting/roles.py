"""Which column plays which role. A name proposes it, and the values must bear it out."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.samples import Columns
from ledger.drafting.vocabulary import (
    AWARD_NUMBER,
    DUNS,
    GENERATED_ID,
    MEASURE_WORDS,
    ROLES,
    Rank,
    built_in,
    label_of,
    label_words,
    plain,
)
from ledger.errors import WrongUsage, clipped, counted, listed
from ledger.model.columns import casefold
from ledger.model.feeds.feed import BUILT_IN, LABELS
from ledger.model.feeds.measures import MEASURES

_ANY_AMOUNT = r"[-+(\s\p{Sc}]*[0-9][0-9.,\s\pZ]*[)\s\p{Sc}]*|\s*(\p{Sc}\s*-|-\s*\p{Sc})\s*"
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
    """A finding for each role. In `given`, a blank column leaves a role out."""
    if unknown := given.keys() - ROLES.keys():
        raise WrongUsage(f"There is no role {listed(sorted(unknown))}. The roles are: {listed(ROLES, 20)}.")
    chosen = {role: columns.named(name) for role, name in given.items() if name}
    taken = set(chosen.values())
    found = {}
    for role in ROLES:
        # A column plays one role, unless the user says otherwise. But a key may also be the award's address.
        free = [name for name in columns.names if name not in taken or role == "url"]
        if role in chosen:
            finding = _as_given(columns, role, chosen[role])
        elif role == "award_id":
            finding = _key(columns, free)
        elif role in given:
            finding = Finding(f"columns.{role}", "not-found", note="Left out, as asked.")
        else:
            finding = _role(columns, role, free)
        if finding.is_filled:
            taken.add(str(finding.value))
        found[role] = finding
    return found


def _as_given(columns: Columns, role: str, name: str) -> Finding:
    if role == "award_id" and (objection := columns.why_not_key(name)):
        return Finding("columns.award_id", "check", name, f"As given, but it {objection}. {_SEVERAL}")
    return Finding(f"columns.{role}", "found", name, "As given.")


def _with_exact_name(role: str, free: Sequence[str]) -> list[str]:
    """The columns that have the role's own name, or a built-in feed's name for it. No other column is their rival."""
    exact = {role} | {built_in(feed).columns.filled().get(role, role) for feed in BUILT_IN}
    # But USAspending's "Award ID" is the PIID, which awards can share.
    return [name for name in free if casefold(name) in exact or plain(name) in exact - {"award_id"}]


def _key(columns: Columns, free: Sequence[str]) -> Finding:
    """Being unique in some files proves little, so that alone makes no column the key."""
    setting, names = "columns.award_id", ROLES["award_id"]
    any_id = f"(?s).*{GENERATED_ID}.*"
    with_ids = [name for name in free if "parent" not in plain(name) and columns.all_fit(name, any_id)]
    exact = _with_exact_name("award_id", free)
    proposed = exact or [name for name in free if names.rank(name) or name in with_ids]
    objections = {name: columns.why_not_key(name) for name in proposed}
    fit = [name for name in proposed if not objections[name]]
    if fit and not exact:  # an award's number is never chosen, but it is a rival
        numbers = [name for name in free if re.fullmatch(AWARD_NUMBER, plain(name)) and name not in fit]
        fit += [name for name in numbers if not columns.why_not_key(name)]

    if len(fit) == 1 and len(exact) <= 1:
        [key] = fit
        unique = f"Unique in each file, of {counted(columns.rows, 'row')} in all."
        if key in with_ids:
            return Finding(setting, "found", key, f"Holds USAspending's generated award id. {unique}")
        if exact or names.rank(key) == Rank.SURE:
            return Finding(setting, "found", key, unique)
        doubt = "It must name one award for good: a contract number (PIID) can be shared by several."
        return Finding(setting, "check", key, f"Chosen by its name. {unique} {doubt}")

    notes = ["The column that names one award for good.", *_sentences(objections)]
    if len(fit) > 1:
        notes.append(f"Choose between {quoted_list(fit)}.")
    else:
        possible = [name for name in free if not columns.why_not_key(name)]
        notes.append(f"Unique and never blank: {quoted_list(possible)}. {_SEVERAL}")
    return Finding(setting, "missing", note=" ".join(notes))


def _role(columns: Columns, role: str, free: Sequence[str]) -> Finding:
    setting, exact = f"columns.{role}", _with_exact_name(role, free)
    objections = {name: _why_not(columns, role, name) for name in exact or _proposed(role, free)}
    fit = [name for name, objection in objections.items() if not objection]
    if len(fit) == 1:
        rank = Rank.SURE if exact else ROLES[role].rank(fit[0])
        if rank == Rank.SURE:
            return Finding(setting, "found", fit[0])
        if rank == Rank.LIKELY:
            return Finding(setting, "check", fit[0], f"Chosen by its name. It must be {_MEANING[role]}.")
    if len(fit) > 1 and role in MEASURES:
        note = f"Choose between {quoted_list(fit)}, or remove this line. It must be {_MEANING[role]}."
        return Finding(setting, "missing", note=note)

    notes = _sentences(objections)
    if fit:
        notes.append(f"It could be any of {quoted_list(fit)}.")
    elif role in MEASURES and (amounts := list(filter(columns.holds_money, free))):
        notes.append(f"Columns of amounts: {quoted_list(amounts)}.")
    if role in _WITHOUT:
        notes.append(_WITHOUT[role])
    return Finding(setting, "not-found", note=" ".join(notes) or "Optional.")


def _proposed(role: str, free: Sequence[str]) -> list[str]:
    """The columns whose names suggest a role."""
    ranks = {name: ROLES[role].rank(name) for name in free}
    best = max(ranks.values(), default=Rank.NONE)
    if best == Rank.NONE:
        return []
    if role in MEASURES:  # a wrong amount is a wrong total, so any that speaks of the same thing is a rival
        return [name for name in free if ranks[name] or re.search(MEASURE_WORDS[role], plain(name))]
    return [name for name in free if ranks[name] == best]


def _why_not(columns: Columns, role: str, name: str) -> str | None:
    """What in a column's values speaks against a role."""
    values = columns.values(name)
    if role in MEASURES and len(values) and not columns.any_fit(name, _ANY_AMOUNT):
        return f"holds no amounts, but {quoted(clipped(values[0].as_py()))}"
    if role in ("content_hash", "change_type") and columns.has_blanks(name):
        return "is blank in some rows"
    if role == "change_type" and label_words(columns.distinct(name)) is None:
        return f"holds other words than new, unchanged and updated: {quoted_list(columns.distinct(name))}"
    return None


def _sentences(objections: Mapping[str, str | None]) -> list[str]:
    return [f"{quoted(name)} {objection}." for name, objection in objections.items() if objection]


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
    found = {
        "uei": uei.value if uei.is_filled else None,
        "duns": next(filter(DUNS.rank, columns.names), None),
        "name": name.value if by_name else None,
    }
    if schemes := [{"scheme": scheme, "column": column} for scheme, column in found.items() if column]:
        yield Finding("supplier_ids", "found", schemes, "The first that is filled identifies the supplier.")
    else:
        note = "No column identifies suppliers, so awards will have none. To let names do so, uncomment this."
        yield Finding("supplier_ids", "not-found", [{"scheme": "name", "column": name.value}], note)


def draft_labels(columns: Columns, change_type: Finding, counted_labels: Sequence[str]) -> Iterator[Finding]:
    """`counted_labels` are the words of a manifest's change counts."""
    if not change_type.is_filled:
        return
    seen = columns.distinct(str(change_type.value))
    words = label_words(counted_labels) or {}
    for word in seen:
        if label := label_of(word):
            words[label] = word
    unknown = [word for word in seen if word not in words.values()]
    for label in LABELS:
        if label in words:
            yield Finding(f"labels.{label}", "found", words[label])
        elif unknown:
            yield Finding(f"labels.{label}", "missing", note=f"The column also has {quoted_list(unknown)}.")
        else:
            yield Finding(f"labels.{label}", "check", label, "No row that was read has this label.")

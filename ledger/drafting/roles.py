"""Which column plays which role. A name proposes it, and the values must bear it out."""

from collections.abc import Iterator, Mapping, Sequence

from ledger.drafting.columns import Columns
from ledger.drafting.findings import Finding, quoted, quoted_list
from ledger.drafting.vocabulary import (
    ACTION_AMOUNT,
    ACTION_KEYS,
    DUNS,
    ROLES,
    Rank,
    has_exact_name,
    label_of,
    label_words,
    plain,
)
from ledger.errors import WrongUsage, clipped
from ledger.model.feeds.feed import LABELS
from ledger.model.feeds.measures import MEASURES

_ANY_AMOUNT = r"[-+(\s\p{Sc}]*[0-9][0-9.,\s\pZ]*([eE]\+?[0-9]+)?[)\s\p{Sc}]*|\s*(\p{Sc}\s*-|-\s*\p{Sc})\s*"
_WITHOUT = {
    "content_hash": "The ledger hashes each row itself.",
    "change_type": "The ledger labels each row itself.",
}
_MEANING = {
    "obligated": "the amount to add up: each award's total so far, and not one action's or one year's",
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


def draft_roles(columns: Columns, given: Mapping[str, str], key: Sequence[str]) -> dict[str, Finding]:
    """A finding for each role but the key's. In `given`, a blank column leaves a role out."""
    chosen = {role: columns.named(name) for role, name in given.items() if name}
    taken = {*key, *chosen.values()}
    found = {}
    for role in list(ROLES)[1:]:
        # A column plays one role, unless the user says otherwise. But a key may also be the award's address, and a
        # key of several columns may hold any role's.
        shared = key if role == "url" or len(key) > 1 else ()
        if role in chosen:
            finding = Finding(f"columns.{role}", "found", chosen[role], "As given.")
        elif role in given:
            finding = Finding(f"columns.{role}", "not-found", note="Left out, as asked.")
        else:
            finding = _role(columns, role, [name for name in columns.names if name not in taken or name in shared])
        if finding.is_filled:
            taken.add(str(finding.value))
        found[role] = finding
    return found


def _role(columns: Columns, role: str, free: Sequence[str]) -> Finding:
    setting, ranks = f"columns.{role}", _ranks(columns, role, free)
    objections = {name: _why_not(columns, role, name) for name in ranks}
    fit = [name for name in ranks if not objections[name]]
    top = max((ranks[name] for name in fit), default=Rank.NONE)
    # A wrong amount is a wrong total, so even a sure name has a rival in any other that speaks of the same thing.
    best = [name for name in fit if ranks[name] >= (min(top, Rank.LIKELY) if role in MEASURES else top)]
    if len(best) == 1 and top == Rank.SURE:
        return Finding(setting, "found", best[0])
    meaning = f"It must be {_MEANING.get(role, role.replace('_', ' '))}."
    if len(best) == 1:
        others = [name for name in fit if name not in best]
        passed_over = f" Passed over {quoted_list(others)}." if others else ""
        return Finding(setting, "check", best[0], f"Chosen by its name. {meaning}{passed_over}")
    if best and role in MEASURES:
        return Finding(setting, "missing", note=f"Choose between {quoted_list(best)}, or remove this line. {meaning}")

    notes = [f"{quoted(name)} {objection}." for name, objection in objections.items() if objection]
    if best:
        notes.append(f"It could be any of {quoted_list(best)}.")
    elif role in MEASURES and (amounts := list(filter(columns.holds_money, free))):
        notes.append(f"Columns of amounts: {quoted_list(amounts)}.")
    if role in _WITHOUT:
        notes.append(_WITHOUT[role])
    return Finding(setting, "not-found", note=" ".join(notes) or "Optional.", is_asked_for=role == "obligated")


def _ranks(columns: Columns, role: str, free: Sequence[str]) -> dict[str, Rank]:
    """The columns whose names suggest a role. One with an exact name has no rival of another kind."""
    if role in MEASURES and any(plain(name) in ACTION_KEYS for name in columns.names):
        # Each action repeats its award's totals, so only its own amount can be added up.
        return {name: Rank.SURE for name in free if (role, plain(name)) == ("obligated", ACTION_AMOUNT)}
    exact = {name: Rank.SURE for name in free if has_exact_name(role, name)}
    return exact or {name: rank for name in free if (rank := ROLES[role].rank(name))}


def _why_not(columns: Columns, role: str, name: str) -> str | None:
    """What in a column's values speaks against a role."""
    values = columns.values(name)
    if role in MEASURES and len(values) and not columns.any_fit(name, _ANY_AMOUNT):
        return f"holds no amounts, but {quoted(clipped(values[0].as_py()))}"
    if role == "modified" and ROLES[role].rank(name) < Rank.SURE and columns.stamps_each_file(name):
        return "holds the time of each file"
    if role in ("content_hash", "change_type") and columns.has_blanks(name):
        return "is blank in some rows"
    if role == "change_type" and label_words(columns.distinct(name)) is None:
        return f"holds other words than new, unchanged and updated: {quoted_list(columns.distinct(name))}"
    return None


def draft_amount_name(amount: Finding) -> Iterator[Finding]:
    words = plain(str(amount.value)).replace("_", " ")
    if not amount.is_filled or "obligat" in words or not words:
        yield Finding(
            "amount_name", "not-found", "claimed savings", "What reports call the amount, if not obligations."
        )
    else:
        yield Finding("amount_name", "found", words, "What reports call the amount in `obligated`.")


def draft_suppliers(columns: Columns, roles: Mapping[str, Finding], by_name: bool) -> Iterator[Finding]:
    """Two suppliers can share a name, and one can have several, so beside ids, names count only if the user asks."""
    name, uei = roles["supplier_name"], roles["supplier_uei"]
    if by_name and roles["supplier_id"].is_filled:
        raise WrongUsage(
            f"Suppliers have an id here, in {roles['supplier_id'].value!r}. Leave out `suppliers_by_name=`."
        )
    if by_name and not name.is_filled:
        raise WrongUsage("No column of supplier names was found. Give one the role supplier_name, with `columns=`.")
    if roles["supplier_id"].is_filled:
        return
    ids = {"uei": uei.value if uei.is_filled else None, "duns": next(filter(DUNS.rank, columns.names), None)}
    schemes: list[dict[str, object]] = [{"scheme": scheme, "column": ids[scheme]} for scheme in ids if ids[scheme]]
    note = "The first that is filled identifies the supplier."
    if name.is_filled and (by_name or not schemes):
        schemes.append({"scheme": "name", "column": name.value, "normalise": True})
        note += " Names that differ only in case, spacing or punctuation are one supplier's."
    if schemes:
        yield Finding("supplier_ids", "found", schemes, note)
    else:
        yield Finding("supplier_ids", "not-found", [{"scheme": "name", "column": ""}], "No column names suppliers.")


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

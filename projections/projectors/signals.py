"""The signals: the kinds of change that people watch for. To add one, add its row to `_SIGNALS`."""

from decimal import Decimal
from typing import NamedTuple

from ledger.model.columns import casefold
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.measures import MEASURES
from projections.scanning import sql


class _Signal(NamedTuple):
    condition: str  # on a step row
    role: str | None = None  # without which a feed never gives it
    evidence: tuple[str, ...] = ()  # the columns that make it the same signal in another history


def _moved(value: str, operator: str) -> _Signal:
    return _Signal(f"{value} {operator} {value}_before", value, (f"{value}_before", value))


_SIGNALS = {
    "added": _Signal("label = 'new' AND NOT is_unmatched"),
    "left": _Signal("label = 'left' AND NOT is_unmatched"),
    "returned": _Signal("is_return AND NOT is_unmatched"),
    "unmatched": _Signal("is_unmatched AND (label IN ('new', 'left') OR is_return)", evidence=("obligated_change",)),
    "raised": _moved("obligated", ">"),
    "cut": _moved("obligated", "<"),
    "ceiling_raised": _moved("potential_value", ">"),
    "ceiling_cut": _moved("potential_value", "<"),
    "extended": _moved("end_date", ">"),
    "ended_earlier": _moved("end_date", "<"),
    "blanked": _Signal(
        "label IN ('unchanged', 'updated') AND ({any_blanked})",
        evidence=("obligated_before", "obligated", "end_date_before", "end_date"),
    ),
    "supplier_changed": _Signal(
        "{supplier} <> {supplier_before}", "supplier_id", ("supplier_id_before", "supplier_id")
    ),
    "went_back": _moved("modified", "<"),
    "terminated": _Signal("terminated_on IS NOT NULL"),
    "other": _Signal("false", evidence=("_digest_before", "_digest")),  # for a change that has no signal above
}
SIGNALS = tuple(_SIGNALS)
SIGNAL_ROLES = {name: signal.role for name, signal in _SIGNALS.items() if signal.role}
WATCHED = tuple(dict.fromkeys(SIGNAL_ROLES.values()))  # each is compared with the last value that was known


def signals_of(feed: Feed) -> str:
    """SQL for the list of a step row's signals."""
    any_blanked = " OR ".join(
        f"{sql.name(name)} IS NULL AND {name}_before IS NOT NULL" for name in (*feed.measures, "end_date")
    )
    values = {"any_blanked": any_blanked, "supplier": supplier(feed), "supplier_before": supplier(feed, "_before")}
    cases = (f"CASE WHEN {signal.condition.format(**values)} THEN '{name}' END" for name, signal in _SIGNALS.items())
    return f"list_filter([{', '.join(cases)}], lambda signal: signal IS NOT NULL)"


def supplier(feed: Feed, suffix: str = "") -> str:
    """SQL that is equal for one supplier. Where an id may be a name, another spelling of it is the same supplier."""
    ids = [feed.columns.supplier_id or "", *(each.column for each in feed.supplier_ids)]
    is_name = casefold(feed.columns.supplier_name or "-") in map(casefold, ids)
    is_name = is_name or any(each.scheme == "name" for each in feed.supplier_ids)
    return sql.normalised(f"supplier_id{suffix}") if is_name else f"supplier_id{suffix}"


def evidence() -> str:
    """SQL for what makes a change's `signal` the same one in two histories, in whichever edition each has it."""
    cases = (
        f"WHEN '{name}' THEN row({', '.join(signal.evidence)})::VARCHAR"
        for name, signal in _SIGNALS.items()
        if signal.evidence
    )
    return f"CASE signal {' '.join(cases)} ELSE '' END"


def without_smaller(amount: Decimal) -> str:
    """SQL for a change's signals, less those by which a balance rose or fell by under an amount."""
    cases = (
        f"WHEN '{name}' THEN abs({role} - {role}_before) >= {amount:f}"
        for name, role in SIGNAL_ROLES.items()
        if role in MEASURES
    )
    return f"list_filter(signals, lambda name: CASE name {' '.join(cases)} ELSE true END)"


def in_order(signals: str) -> str:
    """SQL for a list of signals in their usual order, each once. NULL gives an empty one."""
    return f"list_filter({list(SIGNALS)}, lambda name: list_contains({signals}, name))"

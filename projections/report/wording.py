"""The report's plain words for signals, measures, dates and amounts."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from ledger.errors import counted
from projections.filters import Filters
from projections.results.display import money

SIGNAL_WORDS = {
    "added": "First seen",
    "left": "Left the list",
    "returned": "Came back",
    "unmatched": "No id of its own",
    "raised": "Raised",
    "cut": "Cut",
    "ceiling_raised": "Ceiling raised",
    "ceiling_cut": "Ceiling cut",
    "extended": "Extended",
    "ended_earlier": "Ends earlier",
    "blanked": "Value removed",
    "filled": "Amount filled in",  # the kind of a part, and no signal
    "supplier_changed": "Supplier changed",
    "went_back": "Older record",
    "terminated": "Terminated",
    "other": "Other details",
}
OUTCOME_WORDS = SIGNAL_WORDS | {
    "raised": "Raised overall",
    "cut": "Cut overall",
    "passed": "Came and went",
    "unmatched": "Rows with no id of their own",
    "blanked": "Amount removed or filled in",
    "undone": "Cancelled out",
}
_MEASURE_WORDS = {"outlay": "Paid so far", "potential_value": "Ceiling (potential value)"}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")  # whatever the locale
_UNITS = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K"))


def measure(name: str) -> str:
    return _MEASURE_WORDS.get(name) or name[0].upper() + name[1:].replace("_", " ")


def filters_in_words(filters: Filters) -> str:
    """What follows "Only". It is empty if there are no filters."""
    kinds = " or ".join(f"“{SIGNAL_WORDS[name]}”" for name in filters.signals if "any" not in filters.signals)
    lasted = f"changes that still held {counted(filters.lasted, 'update')} of the data later"
    clauses = [
        kinds and f"the kind {kinds}",
        str(replace(filters, signals=(), lasted=0)),
        lasted if filters.lasted else "",
    ]
    return "; ".join(filter(None, clauses))


def month(moment: datetime) -> str:
    return _MONTHS[moment.month - 1]


def day(edition: str, *, with_year: bool = True) -> str:
    """As in Mar 8, 2026. An edition with a time of day has that too."""
    moment = datetime.fromisoformat(edition)
    year = f", {moment.year}" if with_year else ""
    time = f", {edition[11:]} UTC" if edition[11:] else ""
    return f"{month(moment)} {moment.day}{year}{time}"


def days(first: str, last: str) -> str:
    if first[:10] == last[:10] and first != last:
        return f"{day(first[:10])}, {first[11:]} to {last[11:]} UTC"
    return day(last) if first == last else f"{day(first, with_year=first[:4] != last[:4])} to {day(last)}"


def rounded(number: Decimal, places: int = 1) -> str:
    """As in 1.5M."""
    for unit, suffix in _UNITS:
        if abs(number) >= unit * Decimal("0.99995"):  # what rounds to 1,000K is 1M
            return f"{round(number / unit * 10**places) / Decimal(10**places):,f}{suffix}"
    return f"{round(number * 10**places) / Decimal(10**places):,f}"


def rounded_money(amount: Decimal, places: int = 1) -> str:
    sign = "-" if amount < 0 else ""
    return f"{sign}${rounded(amount.copy_abs(), places)}"


def about(amount: Decimal) -> str:
    """An amount to take in at a glance: $6.12M, $48,200 or $0.25."""
    if amount.copy_abs() >= 10**6:
        return rounded_money(amount, 2)
    if amount.copy_abs() >= 1000:
        amount = round(amount, 0)
    return money(amount).removesuffix(".00")

"""Whether a ledger is being kept up to date."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from ledger.errors import Call, Refused, Remedy, WrongUsage, listed
from ledger.model.editions import cutoff, now, parse_moment
from ledger.rules.acceptance import is_future
from ledger.writing.remedies import withdrawing_future

if TYPE_CHECKING:
    from ledger.api import Ledger

_UNITS = {"d": "days", "h": "hours", "m": "minutes"}


@dataclass(frozen=True, repr=False)
class Freshness:
    edition: str | None  # the newest
    age: timedelta | None  # None if there is no edition, or it is in the future
    max_age: timedelta
    ledger: str
    quarantined: list[str]  # editions after the newest

    @property
    def is_fresh(self) -> bool:
        return self.age is not None and self.age <= self.max_age and not self.quarantined

    @property
    def errors(self) -> list[Refused]:
        if self.edition and self.age is None:
            return [future_error(self.ledger, self.edition)]
        if self.quarantined:
            advice = "Correct and load it, or `withdraw` it. The log says why it was refused"
            return [Refused(str(self), Remedy(advice, [Call("log", self.ledger)]))]
        return [] if self.is_fresh else [Refused(str(self))]

    def __bool__(self) -> bool:
        return self.is_fresh

    def __repr__(self) -> str:
        if self.edition and self.age is None:
            return self.errors[0].message
        if self.quarantined:
            return f"Stale: the newest delivery is in quarantine ({listed(self.quarantined)})."
        if self.age is None:
            return "Stale: the ledger has no edition."
        verdict, side = ("Fresh", "within") if self.is_fresh else ("Stale", "past")
        return (
            f"{verdict}: the newest edition, {self.edition}, is {_text(self.age)} old, "
            f"{side} the limit of {_text(self.max_age)}."
        )


def freshness(ledger: "Ledger", *, max_age: timedelta) -> Freshness:
    """An edition that is a date covers its whole day, so it starts to age when that day ends in UTC."""
    state = ledger.state()
    newest, age = state.newest, None
    if newest and not is_future(newest, now()):
        age = max(now() - parse_moment(cutoff(newest)), timedelta())
    quarantined = [edition for edition in state.quarantined_editions if edition > (newest or "")]
    return Freshness(newest, age, max_age, ledger.url, sorted(quarantined))


def future_error(ledger: str, edition: str) -> Refused:
    return Refused(
        f"The newest edition, {edition}, is in the future, so no release can follow it.",
        withdrawing_future(ledger, edition),
    )


def parse_age(text: str) -> timedelta:
    if match := re.fullmatch("([0-9]{1,6})([dhm])", text):
        return timedelta(**{_UNITS[match[2]]: int(match[1])})
    raise WrongUsage(f"{text!r} is not an age. Give days, hours or minutes, as in 2d, 36h or 90m.")


def _text(age: timedelta) -> str:
    hours, minutes = divmod(age.seconds // 60, 60)
    amounts = age.days, hours, minutes
    return " ".join(f"{amount}{unit}" for amount, unit in zip(amounts, _UNITS, strict=True) if amount) or "0m"

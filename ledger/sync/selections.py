"""What one download asks USAspending for, and how to ask for less. This is pure."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from msgspec import structs

from ledger.errors import WrongUsage, counted, listed
from ledger.model.editions import day_after
from ledger.model.feeds.feed import Feed
from ledger.model.feeds.toml import load_feed
from ledger.sync.windows import Ask, days_of, stretches
from ledger.writing.notes import span

T = TypeVar("T")

EARLIEST = "2007-10-01"  # the search takes no earlier day
NUMBERS_A_REQUEST = 500  # each is a clause, and the search engine allows 1,024
SHORT_NUMBER = 6  # characters. Thousands of delivery orders are numbered 0001


class Slice(NamedTuple):
    due: str  # the day of the window that brings it
    date_type: str
    day: str


@dataclass(frozen=True)
class ByDay:
    """The awards, or the actions, of some types and some days."""

    slices: tuple[Slice, ...]
    award_types: tuple[str, ...]
    level: Literal["awards", "transactions"] = "awards"
    is_last: bool = True  # of the parts of its days

    @classmethod
    def modified_on(cls, days: Sequence[str], award_types: tuple[str, ...]) -> Self:
        return cls(tuple(Slice(day, "last_modified_date", day) for day in days), award_types)

    @classmethod
    def of(cls, ask: Ask, award_types: tuple[str, ...], late_days: int) -> Self:
        """Each day brings what may have become public on it. The Defense embargo runs from the action date."""
        slices = []
        for day in days_of(ask.window):
            earlier = day_after(day, -late_days)
            if late_days and earlier >= EARLIEST:
                slices.append(Slice(day, "action_date", earlier))
            if earlier in ask.late:
                slices.append(Slice(day, "last_modified_date", earlier))
            slices.append(Slice(day, "last_modified_date", day))
        return cls(tuple(slices), award_types)

    @property
    def days(self) -> list[str]:
        return sorted({each.due for each in self.slices})

    @property
    def filters(self) -> dict[str, Any]:
        """A row matches if it is in any of the periods."""
        periods = [
            {"date_type": date_type, "start_date": days.start, "end_date": days.end}
            for date_type in ("action_date", "last_modified_date")
            for days in stretches(sorted({each.day for each in self.slices if each.date_type == date_type}))
        ]
        return {"award_type_codes": list(self.award_types), "time_period": periods}

    def halves(self) -> list[Self]:
        """By day, then by award type, then by slice."""
        if by_day := _halves(self.days):
            return [replace(self, slices=tuple(each for each in self.slices if each.due in half)) for half in by_day]
        halves = [replace(self, award_types=half) for half in _halves(self.award_types)]
        halves = halves or [replace(self, slices=half) for half in _halves(self.slices)]
        return [replace(halves[0], is_last=False), halves[1]] if halves else []

    def __str__(self) -> str:
        what = "the actions of " if self.level == "transactions" else ""
        return f"{what}{' and '.join(map(span, stretches(self.days)))} (award types {listed(self.award_types)})"


@dataclass(frozen=True)
class ByName:
    """Certain awards. Several can be named only by their numbers, which other awards may share."""

    award_types: tuple[str, ...]
    numbers: tuple[str, ...] = ()
    key: str | None = None
    level: Literal["awards"] = "awards"

    @classmethod
    def covering(cls, awards: Mapping[str, set[str]], award_types: tuple[str, ...]) -> Iterator[Self]:
        """`awards` has the numbers of each key: its PIID, or its FAIN and URI."""
        numbers: set[str] = set()
        for key, its_numbers in sorted(awards.items()):
            is_short = min(map(len, its_numbers), default=0) <= SHORT_NUMBER
            if is_short and re.fullmatch(r"[\w.-]+", key):  # a key is read as a search query
                yield cls(award_types, key=key)
            else:
                # A number is read as a regular expression, less some punctuation. A dot matches what stood there.
                numbers |= {re.sub("[^A-Za-z0-9]", ".", number) for number in its_numbers}
        ordered = sorted(numbers)
        for at in range(0, len(ordered), NUMBERS_A_REQUEST):
            yield cls(award_types, tuple(ordered[at : at + NUMBERS_A_REQUEST]))

    @property
    def filters(self) -> dict[str, Any]:
        # `award_unique_id` is a search filter that the download's contract omits. If it is dropped, the echo shows it.
        names = {"award_unique_id": self.key} if self.key else {"award_ids": list(self.numbers)}
        return {"award_type_codes": list(self.award_types), **names}

    def halves(self) -> list[Self]:
        return [replace(self, numbers=half) for half in _halves(self.numbers)]

    def __str__(self) -> str:
        return self.key or f"the awards with {counted(len(self.numbers), 'number')} ({listed(self.numbers, 3)})"


Selection = ByDay | ByName


def narrowed(feed: Feed | str | Path, *, agency: str | None = None, recipient: str | None = None) -> Feed:
    """The feed, with filters that `sync` sends with each request."""
    whole = load_feed(feed)
    if whole.github or whole.manifest or not whole.usaspending:
        raise WrongUsage(f"The {whole.name} feed is not synced from USAspending, so it takes no agency or recipient.")
    if any(name is not None and not name.strip() for name in (agency, recipient)):
        raise WrongUsage("The name of an agency or a recipient cannot be blank.")
    filters = dict(whole.usaspending.filters)
    if agency:
        # An agency such as the Forest Service is a part of another. Either tier may match.
        tiers = ("toptier", "subtier")
        filters["agencies"] = [{"type": "awarding", "tier": tier, "name": agency.strip()} for tier in tiers]
    if recipient:
        filters["recipient_search_text"] = [recipient.strip()]
    return structs.replace(whole, usaspending=structs.replace(whole.usaspending, filters=filters))


def _halves(items: Sequence[T]) -> list[tuple[T, ...]]:
    middle = (len(items) + 1) // 2
    return [tuple(items[:middle]), tuple(items[middle:])] if len(items) > 1 else []

"""Where a chart's marks go, in percent of its plot. The page stretches the marks to fit, and never the text."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import chain, count
from typing import NamedTuple

from projections.report.wording import SIGNAL_WORDS, about, days, month, rounded, rounded_money

_MOST_BARS = 140
_MOST_DOTS = 31
_LABEL_SPACING, _NARROW_LABEL_SPACING = 15, 28
_LEAST_HEIGHT = 1.2  # so that a few changes among thousands still show
_DIRECTIONS = {"increase": "Increases", "decrease": "Decreases"}
_KINDS = {"changed": "Changed"} | {name: SIGNAL_WORDS[name] for name in ("left", "returned", "added")}

Editions = Mapping[str, Mapping[str, Decimal]]  # the figures of each


class Tick(NamedTuple):
    at: float
    text: str
    is_minor: bool = False  # left out of a narrow plot


class Bar(NamedTuple):
    key: str  # its edition, or its first and last with a slash between them
    dates: str
    slot_x: float
    slot_width: float
    x: float
    width: float
    parts: list[tuple[str, float, float]]  # kind, top and height, in the order of drawing
    hint: str


class Bars(NamedTuple):
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    bars: list[Bar]
    editions_each: int
    legend: dict[str, str]


class Dot(NamedTuple):
    x: float
    y: float
    edition: str
    total: Decimal


class Line(NamedTuple):
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    stroke: str
    area: str
    dots: list[Dot]


class Scale:
    """An axis that includes zero, with round ticks."""

    def __init__(self, values: Sequence[Decimal]) -> None:
        low, high = min(Decimal(0), *values), max(Decimal(0), *values)
        steps = (Decimal(digit * 10**power) for power in count() for digit in (1, 2, 5))
        self._step = next(step for step in steps if step * 5 >= high - low)
        self._first = int((low / self._step).to_integral(ROUND_FLOOR))
        self._last = max(int((high / self._step).to_integral(ROUND_CEILING)), self._first + 1)

    def __call__(self, value: Decimal) -> float:
        """The distance from the top."""
        return round(float((self._last - value / self._step) * 100 / (self._last - self._first)), 2)

    def ticks(self, text: Callable[[Decimal], str]) -> list[Tick]:
        values = (self._step * number for number in range(self._first, self._last + 1))
        return [Tick(self(value), text(value)) for value in values]


def money_bars(editions: Editions) -> Bars:
    return _bars(editions, _DIRECTIONS, rounded_money, about)


def count_bars(editions: Editions) -> Bars:
    return _bars(editions, _KINDS, rounded, "{:,}".format)


def _bars(
    editions: Editions, kinds: dict[str, str], tick: Callable[[Decimal], str], text: Callable[[Decimal], str]
) -> Bars:
    """A bar for each edition. Past what can be told apart, a bar adds up whole weeks' worth of them."""
    names = [*editions]
    sizes = chain([1], (7 * 4**power for power in count()))
    size = next(size for size in sizes if len(names) <= size * _MOST_BARS)
    runs = [names[start : start + size] for start in range(0, len(names), size)]
    stacks = [_added_up([editions[name] for name in run], kinds) for run in runs]
    ends = [sum(value for value in stack.values() if value * sign > 0) for stack in stacks for sign in (1, -1)]
    scale, slot = Scale([*map(Decimal, ends)]), 100 / len(runs)
    width, bars = round(min(slot * 0.76, 14), 2), []
    for number, (run, stack) in enumerate(zip(runs, stacks, strict=True)):
        dates = days(run[0], run[-1])
        figures = ", ".join(f"{kinds[kind].lower()} {text(value)}" for kind, value in stack.items())
        slot_x = round(slot * number, 2)
        x = round(slot_x + (slot - width) / 2, 2)
        key = "/".join(dict.fromkeys([run[0], run[-1]]))
        hint = f"{dates}: {figures or 'none'}"
        bars.append(Bar(key, dates, slot_x, round(slot, 2), x, width, _stacked(stack, scale), hint))
    centres = [(slot * (number + 0.5), run[0]) for number, run in enumerate(runs)]
    legend = {kind: words for kind, words in kinds.items() if any(kind in stack for stack in stacks)}
    return Bars(_edition_ticks(centres), scale.ticks(tick), bars, size, legend)


def _added_up(figures: list[Mapping[str, Decimal]], kinds: dict[str, str]) -> dict[str, Decimal]:
    totals = {kind: sum((each[kind] for each in figures if kind in each), Decimal(0)) for kind in kinds}
    return {kind: total for kind, total in totals.items() if total}


def _stacked(values: dict[str, Decimal], scale: Scale) -> list[tuple[str, float, float]]:
    """Positive values stand on the axis, and a negative one hangs from it."""
    parts: list[tuple[str, float, float]] = []
    base = Decimal(0)
    for kind, value in values.items():
        height = max(abs(scale(Decimal(0)) - scale(value)), _LEAST_HEIGHT)
        top = scale(base) - height if value > 0 else scale(Decimal(0))
        parts.insert(0, (kind, round(top, 2), round(height, 2)))
        base += max(value, Decimal(0))
    return parts


def total_line(totals: dict[str, Decimal]) -> Line:
    """Steps along an axis of time, since a total holds until the next edition."""
    times = [*map(datetime.fromisoformat, totals)]
    span, scale = times[-1] - times[0], Scale([*totals.values()])
    dots = [
        Dot(round(4 + 92 * (time - times[0]) / span, 2) if span else 50, scale(total), edition, total)
        for time, (edition, total) in zip(times, totals.items(), strict=True)
    ]
    stroke = f"M{dots[0].x} {dots[0].y}" + "".join(f"H{dot.x}V{dot.y}" for dot in dots[1:])
    return Line(
        _edition_ticks([(dot.x, dot.edition) for dot in dots]),
        scale.ticks(rounded_money),
        stroke,
        f"{stroke}V{scale(Decimal(0))}H{dots[0].x}Z",
        dots if len(dots) <= _MOST_DOTS else dots[-1:],
    )


def _edition_ticks(places: Sequence[tuple[float, str]]) -> list[Tick]:
    times = [datetime.fromisoformat(edition) for _, edition in places]
    span = times[-1] - times[0]

    def text(time: datetime) -> str:
        if span and times[0].date() == times[-1].date():
            return f"{time:%H:%M}"
        return f"{month(time)} {time.day}" if span < timedelta(days=300) else f"{time:%Y-%m}"

    ticks: list[Tick] = []
    for (at, _), time in zip(places, times, strict=True):
        if not ticks or (at - ticks[-1].at >= _LABEL_SPACING and text(time) != ticks[-1].text):
            is_minor = any(at - tick.at < _NARROW_LABEL_SPACING for tick in ticks if not tick.is_minor)
            ticks.append(Tick(round(at, 2), text(time), is_minor))
    return ticks

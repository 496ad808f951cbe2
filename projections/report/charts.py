"""Where a chart's marks go, in percent of its plot. The page stretches the marks to fit, and never the text."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import chain, count
from typing import Any, NamedTuple

_MOST_BARS = 140
_MOST_DOTS = 31
_LABEL_SPACING, _NARROW_LABEL_SPACING = 13, 25
_LEAST_HEIGHT = 1.2  # so that a few updates among thousands of rows still show
_STACK = ("updated", "new", "unchanged")  # the rarest stands on the axis, where it can be compared
_UNITS = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "K"))


class Tick(NamedTuple):
    at: float
    text: str
    is_minor: bool = False  # left out of a narrow plot


class Bar(NamedTuple):
    x: float
    width: float
    parts: list[tuple[str, float, float]]  # label, top and height, in the order of drawing
    hint: str


class Bars(NamedTuple):
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    bars: list[Bar]
    editions_each: int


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


def label_bars(editions: Sequence[dict[str, Any]]) -> Bars:
    """A bar for each edition. Past what can be told apart, a bar is the mean of whole weeks' worth of them."""
    sizes = chain([1], (7 * 4**power for power in count()))
    size = next(size for size in sizes if len(editions) <= size * _MOST_BARS)
    runs = [editions[start : start + size] for start in range(0, len(editions), size)]
    means = [{label: Decimal(sum(row[label] for row in run)) / len(run) for label in _STACK} for run in runs]
    scale, slot = Scale([sum(mean.values(), Decimal(0)) for mean in means]), 100 / len(runs)
    width, bars = min(slot * 0.76, 14), []
    for number, (run, mean) in enumerate(zip(runs, means, strict=True)):
        parts: list[tuple[str, float, float]] = []
        base = Decimal(0)
        for label, value in mean.items():
            if value:
                height = max(scale(base) - scale(base + value), _LEAST_HEIGHT)
                parts.insert(0, (label, round(scale(base) - height, 2), round(height, 2)))
            base += value
        span = " to ".join(dict.fromkeys([run[0]["edition"], run[-1]["edition"]]))
        hint = f"{span}: {', '.join(f'{value:,.0f} {label}' for label, value in mean.items())}"
        bars.append(Bar(round(slot * (number + 0.5) - width / 2, 2), round(width, 2), parts, hint))
    centres = [(slot * (number + 0.5), run[0]["edition"]) for number, run in enumerate(runs)]
    return Bars(_edition_ticks(centres), scale.ticks(rounded), bars, size)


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


def rounded(number: Decimal, places: int = 1) -> str:
    """As in 1.5M."""
    unit, suffix = next(((unit, suffix) for unit, suffix in _UNITS if abs(number) >= unit), (1, ""))
    return f"{round(number / unit * 10**places) / Decimal(10**places):,f}{suffix}"


def rounded_money(amount: Decimal, places: int = 1) -> str:
    return f"{'-' * (amount < 0)}${rounded(amount.copy_abs(), places)}"


def _edition_ticks(places: Sequence[tuple[float, str]]) -> list[Tick]:
    times = [datetime.fromisoformat(edition) for _, edition in places]
    span = times[-1] - times[0]
    if span and times[0].date() == times[-1].date():
        form = "%H:%M"
    else:
        form = "%b %d" if span < timedelta(days=300) else "%Y-%m"
    ticks: list[Tick] = []
    for (at, _), time in zip(places, times, strict=True):
        if not ticks or (at - ticks[-1].at >= _LABEL_SPACING and f"{time:{form}}" != ticks[-1].text):
            is_minor = any(at - tick.at < _NARROW_LABEL_SPACING for tick in ticks if not tick.is_minor)
            ticks.append(Tick(round(at, 2), f"{time:{form}}", is_minor))
    return ticks

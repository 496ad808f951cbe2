"""Where a chart's marks go, in percent of its plot. The page stretches the marks to fit, and never the text."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import count
from typing import NamedTuple

from projections.report.wording import SIGNAL_WORDS, about, days, month, rounded, rounded_money

_MOST_BARS = 140
_MOST_DOTS = 31
_LABEL_SPACING = 15
_NARROW_LABEL_SPACING = 28
_BAR_SHARE = 0.76  # of its slot
_WIDEST_BAR = 14
_LINE_MARGIN = 4
_LEAST_HEIGHT = 1.2  # so that a few changes among thousands still show
_DIRECTIONS = {"increase": "Increases", "decrease": "Decreases", "coverage": SIGNAL_WORDS["added"]}
_KINDS = {"changed": "Changed"} | {name: SIGNAL_WORDS[name] for name in ("left", "returned", "added")}

Editions = Mapping[str, Mapping[str, Decimal]]  # the figures of each


class Tick(NamedTuple):
    at: float
    text: str
    is_minor: bool = False  # left out of a narrow plot


class Block(NamedTuple):
    kind: str
    top: float
    height: float


class Bar(NamedTuple):
    """Its slot is the wider strip around it, all of which can be clicked."""

    key: str  # its edition, or its first and last with a slash between them
    dates: str
    slot_x: float
    slot_width: float
    x: float
    width: float
    blocks: list[Block]  # in the order of drawing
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
    """`tick` words an amount on the axis, and `text` one in a bar's hint."""
    names = list(editions)
    size = _editions_in_a_bar(len(names))
    groups = [names[start : start + size] for start in range(0, len(names), size)]
    stacks = [_added_up([editions[name] for name in group], kinds) for group in groups]
    scale = Scale([end for stack in stacks for end in _ends(stack)])
    slot = 100 / len(groups)
    width = round(min(slot * _BAR_SHARE, _WIDEST_BAR), 2)
    bars = []
    for number, (group, stack) in enumerate(zip(groups, stacks, strict=True)):
        dates = days(group[0], group[-1])
        figures = ", ".join(f"{kinds[kind].lower()} {text(value)}" for kind, value in stack.items())
        slot_x = round(slot * number, 2)
        bar = Bar(
            key=group[0] if len(group) == 1 else f"{group[0]}/{group[-1]}",
            dates=dates,
            slot_x=slot_x,
            slot_width=round(slot, 2),
            x=round(slot_x + (slot - width) / 2, 2),
            width=width,
            blocks=_stacked(stack, scale),
            hint=f"{dates}: {figures or 'none'}",
        )
        bars.append(bar)
    centres = [(slot * (number + 0.5), group[0]) for number, group in enumerate(groups)]
    legend = {kind: words for kind, words in kinds.items() if any(kind in stack for stack in stacks)}
    return Bars(_edition_ticks(centres), scale.ticks(tick), bars, size, legend)


def _editions_in_a_bar(editions: int) -> int:
    """One, or if there would be too many bars to tell apart, a week's worth, four weeks', and so on."""
    if editions <= _MOST_BARS:
        return 1
    size = 7
    while editions > size * _MOST_BARS:
        size *= 4
    return size


def _ends(stack: dict[str, Decimal]) -> tuple[Decimal, Decimal]:
    """How far a bar reaches above the axis, and below it."""
    above = sum((value for value in stack.values() if value > 0), Decimal(0))
    below = sum((value for value in stack.values() if value < 0), Decimal(0))
    return above, below


def _added_up(figures: list[Mapping[str, Decimal]], kinds: dict[str, str]) -> dict[str, Decimal]:
    totals = {kind: sum((each[kind] for each in figures if kind in each), Decimal(0)) for kind in kinds}
    return {kind: total for kind, total in totals.items() if total}


def _stacked(values: dict[str, Decimal], scale: Scale) -> list[Block]:
    """Positive values stand on the axis, and a negative one hangs from it."""
    blocks: list[Block] = []
    base = Decimal(0)
    for kind, value in values.items():
        height = max(abs(scale(Decimal(0)) - scale(value)), _LEAST_HEIGHT)
        top = scale(base) - height if value > 0 else scale(Decimal(0))
        blocks.insert(0, Block(kind, round(top, 2), round(height, 2)))
        base += max(value, Decimal(0))
    return blocks


def total_line(totals: dict[str, Decimal]) -> Line:
    """Steps along an axis of time, since a total holds until the next edition."""
    times = [datetime.fromisoformat(edition) for edition in totals]
    span = times[-1] - times[0]
    scale = Scale(list(totals.values()))
    dots = []
    for time, (edition, total) in zip(times, totals.items(), strict=True):
        share = (time - times[0]) / span if span else 0.5
        x = round(_LINE_MARGIN + (100 - 2 * _LINE_MARGIN) * share, 2)
        dots.append(Dot(x, scale(total), edition, total))
    stroke = f"M{dots[0].x} {dots[0].y}" + "".join(f"H{dot.x}V{dot.y}" for dot in dots[1:])
    return Line(
        _edition_ticks([(dot.x, dot.edition) for dot in dots]),
        scale.ticks(rounded_money),
        stroke,
        f"{stroke}V{scale(Decimal(0))}H{dots[0].x}Z",
        dots if len(dots) <= _MOST_DOTS else dots[-1:],
    )


def _edition_ticks(places: Sequence[tuple[float, str]]) -> list[Tick]:
    """Labels for as many of these editions, each at its place, as there is room for."""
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

"""The geometry of a chart. The page draws it as SVG, so the browser sets its text, in any script."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Point = tuple[float, float]

LEFT, TOP, RIGHT, BOTTOM = 46, 12, 18, 42  # the margins around the axes, in pixels
_LINE_HEIGHT, _LETTER_WIDTH = 15, 8


@dataclass(frozen=True)
class Series:
    name: str
    style: str  # a CSS class
    points: list[Point]
    spread: tuple[float, float] | None = None  # an interval along y, for a lone point


class Label(NamedTuple):
    series: Series
    x: float
    y: float
    anchor: str


def round_ticks(high: float, low: float = 0, least_step: float = 0) -> list[float]:
    """About six ticks that cover `low` to `high`, in steps of 1, 2 or 5 times a power of ten."""
    high = high if high > low else low + 1
    wanted = max((high - low) / 5, least_step)
    power = 10.0 ** math.floor(math.log10(wanted))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= wanted)
    return [round(step * count, 12) for count in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    series: list[Series]
    x_ticks: list[float]
    size: tuple[int, int] = (560, 320)
    y_top: float = 0  # the least that the y axis must reach
    marked: bool = False  # a dot at each point

    @cached_property
    def y_ticks(self) -> list[float]:
        """From zero, except that points with intervals get an axis that is close enough to show them."""
        if bounds := [bound for series in self.series for bound in series.spread or ()]:
            return round_ticks(max(bounds), max(min(bounds) - 1, 0), least_step=1)
        return round_ticks(max([self.y_top, *(y for series in self.series for _, y in series.points)]))

    def x(self, value: float) -> float:
        low, high = self.x_ticks[0], self.x_ticks[-1]
        return round(LEFT + (value - low) / (high - low) * (self.size[0] - LEFT - RIGHT), 1)

    def y(self, value: float) -> float:
        low, high = self.y_ticks[0], self.y_ticks[-1]
        return round(TOP + (high - value) / (high - low) * (self.size[1] - TOP - BOTTOM), 1)

    def line(self, series: Series) -> str:
        return " ".join(f"{self.x(x):g},{self.y(y):g}" for x, y in series.points)

    def labels(self) -> list[Label]:
        """A name beside each series' last point, on the right if it fits, and above any name already there."""
        labels: list[Label] = []
        taken: list[tuple[float, float, float]] = []
        for series in sorted(self.series, key=lambda series: series.points[-1][1]):
            x, y = self.x(series.points[-1][0]), self.y(series.points[-1][1])
            width = _LETTER_WIDTH * len(series.name)
            leftwards = x + 10 + width > self.size[0]
            left = x - 10 - width if leftwards else x + 10
            y = min([y, *(level - _LINE_HEIGHT for start, end, level in taken if start < left + width and left < end)])
            taken.append((left, left + width, y))
            labels.append(Label(series, left + width if leftwards else left, y, "end" if leftwards else "start"))
        # Names that were pushed past the top bring the rest down with them.
        drop = max(TOP - min(label.y for label in labels), 0)
        return [label._replace(y=label.y + drop) for label in labels]

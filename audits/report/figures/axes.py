"""Scales with round ticks, and the frame of gridlines and guides that data is drawn on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.ticker import MaxNLocator

from audits.report.figures.canvas import GUIDE_DASHES, Canvas, width_of, wrap
from audits.results import Figure, Format, Guide

LINE_HEIGHT = 16
PHONE_WIDTH = 340  # A screen of 375 pixels, less the page's margins.
MARGIN = 0.05
RATIO_TICKS = {
    6: (0.25, 0.33, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3, 4),
    60: (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50),
    np.inf: (0.001, 0.01, 0.1, 1, 10, 100, 1000),
}
"""By the widest span, as the top of the scale over its bottom, that each set suits."""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False

    @classmethod
    def of_ratios(cls, values: Iterable[float]) -> Self:
        """Half is as far from 1 as double is."""
        logs = [np.log(value) for value in values if 0 < value < np.inf] or [0.0]
        low, high = np.exp(_padded(min(logs), max(logs)))
        ticks = next(ticks for widest, ticks in RATIO_TICKS.items() if high / low <= widest)
        return cls(low, high, {tick: f"{tick:g}×" for tick in ticks}, logarithmic=True)

    @classmethod
    def of_numbers(cls, values: Iterable[float], style: Format, most_ticks: int) -> Self:
        finite = [value for value in values if np.isfinite(value)] or [0.0]
        low, high = _padded(min(finite), max(finite))
        if style != "decimal":
            low = max(low, min(0, *finite))
        if style in ("percent", "auc"):
            high = min(high, max(1, *finite))
        ticks = MaxNLocator(most_ticks, steps=[1, 2, 5, 10], integer=style == "count").tick_values(low, high)
        factor, unit = (100, "%") if style == "percent" else (1, "")
        places = max(0, -int(np.floor(np.log10(factor * (ticks[1] - ticks[0])) + 1e-9)))
        labels = {tick: f"{factor * tick:z,.{places}f}{unit}".replace("-", "−") for tick in ticks}
        return cls(low, high, labels)

    @classmethod
    def of_days(cls, values: Iterable[float], most_ticks: int) -> Self:
        """Days since 1970."""
        days = [value for value in values if np.isfinite(value)]
        low, high = _padded(min(days), max(days)) if max(days) > min(days) else (days[0] - 3, days[0] + 3)
        locator = dates.AutoDateLocator(minticks=2, maxticks=max(most_ticks, 6))
        ticks = locator.tick_values(dates.num2date(low), dates.num2date(high))
        step = np.diff(ticks).min() if len(ticks) > 1 else 1
        pattern = "%Y" if step >= 365 else "%b %Y" if step >= 28 else "%d %b %Y" if step >= 1 else "%d %b %H:%M"
        return cls(low, high, {tick: dates.num2date(tick).strftime(pattern) for tick in ticks})

    def share(self, value: float) -> float:
        """Where the value lies, from 0 to 1; one beyond the scale lies on its edge."""
        if self.logarithmic:
            return float(np.log(np.clip(value, self.low, self.high) / self.low) / np.log(self.high / self.low))
        return min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))

    def shown_ticks(self) -> dict[float, str]:
        slack = 1e-9 * (self.high - self.low)
        return {tick: label for tick, label in self.ticks.items() if self.low - slack <= tick <= self.high + slack}


@dataclass(frozen=True)
class Plot:
    """The rectangle that holds the data. A figure of named rows has no vertical scale."""

    canvas: Canvas
    left: float
    top: float
    right: float
    bottom: float
    across: Scale
    up: Scale | None = None

    def x(self, value: float) -> float:
        return self.left + self.across.share(value) * (self.right - self.left)

    def y(self, value: float) -> float:
        assert self.up is not None
        return self.bottom - self.up.share(value) * (self.bottom - self.top)

    def draw_frame(self, figure: Figure) -> None:
        self._draw_x_axis(figure.x_label)
        for tick, label in self.up.shown_ticks().items() if self.up else ():
            self.canvas.line([(self.left, self.y(tick)), (self.right, self.y(tick))], "gridline")
            self.canvas.text(self.left - 8, self.y(tick), label, "tick end")
        for position, guide in enumerate(figure.guides):
            self._draw_guide(guide, guide_dash(position))

    def _draw_x_axis(self, title: str) -> None:
        free_from = 0.0
        for tick, label in self.across.shown_ticks().items():
            x, half = self.x(tick), width_of(label) / 2
            self.canvas.line([(x, self.top), (x, self.bottom + 4)], "gridline")
            if free_from <= x - half and x + half <= self.canvas.width:
                self.canvas.text(x, self.bottom + 15, label, "tick middle")
                free_from = x + half + 8
        self.canvas.line([(self.left, self.bottom), (self.right, self.bottom)], "axis")
        middle = (self.left + self.right) / 2 if self.canvas.width > PHONE_WIDTH else self.canvas.width / 2
        room = title_room(self.canvas.width, self.left, self.right)
        for row, line in enumerate(wrap(title, room)):
            self.canvas.text(middle, self.bottom + 36 + row * LINE_HEIGHT, line, "quiet middle", room)

    def _draw_guide(self, guide: Guide, dash: str) -> None:
        end = guide.at if guide.to is None else guide.to
        if guide.axis == "x":
            corners = (self.x(guide.at), self.top, self.x(end), self.bottom)
        elif self.up is None:
            return
        elif guide.axis == "y":
            corners = (self.left, self.y(guide.at), self.right, self.y(end))
        else:
            low, high = max(self.across.low, self.up.low), min(self.across.high, self.up.high)
            corners = (self.x(low), self.y(low), self.x(high), self.y(high))
        if guide.to is None:
            self.canvas.line([corners[:2], corners[2:]], "guide", dash)
        else:
            self.canvas.box(*corners, "band")


def title_room(width: float, left: float, right: float) -> float:
    """Under the plot, or on a phone the whole width."""
    return right - left if width > PHONE_WIDTH else width - 8


def x_axis_height(title: str, room: float) -> float:
    return 30 + LINE_HEIGHT * len(wrap(title, room))


def guide_dash(position: int) -> str:
    return GUIDE_DASHES[position % len(GUIDE_DASHES)]


def guide_values(figure: Figure, axis: str) -> list[float]:
    return [
        value for guide in figure.guides if guide.axis == axis for value in (guide.at, guide.to) if value is not None
    ]


def extent(frame: pd.DataFrame, column: str) -> list[float]:
    """The values that a scale for this column must hold, intervals included."""
    return frame[[column, "low", "high"]].to_numpy(dtype=float).ravel().tolist()


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = MARGIN * (high - low) if high - low > 1e-9 * abs(high) else max(0.1 * abs(high), 0.01)
    return low - margin, high + margin

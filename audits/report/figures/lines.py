"""Figures of one quantity against another."""

from dataclasses import dataclass
from itertools import product

import pandas as pd
from markupsafe import Markup
from matplotlib.dates import date2num
from pandas.api.types import is_numeric_dtype

from audits.formats import cell
from audits.report.figures.axes import LINE_HEIGHT, Plot, Scale, extent, guide_values, title_room, x_axis_height
from audits.report.figures.canvas import BOLD_WIDENING, FONT_SIZE, Canvas, Style, shorten, width_of, wrap
from audits.results import Figure

MOST_MARKERS = 24
WIDEST_LABEL = 170


@dataclass(frozen=True)
class Box:
    """By its centre."""

    x: float
    y: float
    width: float
    height: float

    def meets(self, other: Box) -> bool:
        return (
            2 * abs(self.x - other.x) < self.width + other.width
            and 2 * abs(self.y - other.y) < self.height + other.height
        )


def draw_lines(figure: Figure, panel: pd.DataFrame, styles: dict[str, Style], width: float) -> Markup:
    """Each panel has its own scales, but panels over time share their dates."""
    panel = panel.sort_values("x", kind="stable")
    height = 210 if width > 500 else 170
    up = Scale.of_numbers([*extent(panel, "y"), *guide_values(figure, "y")], figure.y_format, most_ticks=6)
    y_title = wrap(figure.y_label, width - 4)
    top = 12 + LINE_HEIGHT * len(y_title)
    left, right = 14 + max(map(width_of, up.ticks.values())), width - 14
    foot = x_axis_height(figure.x_label, title_room(width, left, right))
    canvas = Canvas(width, top + height + foot, _description(figure, panel))
    plot = Plot(canvas, left, top, right, top + height, _horizontal_scale(figure, panel, round(width / 75) + 1), up)
    for row, line in enumerate(y_title):
        canvas.text(2, 9 + row * LINE_HEIGHT, line, "quiet", width - 4)
    plot.draw_frame(figure)

    points = panel.assign(x=_positions(panel["x"]).map(plot.x), y=panel["y"].map(plot.y))
    for _, series in points.dropna(subset=["low", "high"]).groupby("series", sort=False):
        _draw_band(plot, series, styles[series["series"].iloc[0]])
    for _, series in points.groupby("series", sort=False):
        _draw_series(canvas, series, styles[series["series"].iloc[0]])
    _draw_labels(plot, points)
    return canvas.svg()


def _positions(x: pd.Series) -> pd.Series:
    return x if is_numeric_dtype(x) else pd.Series(date2num(pd.to_datetime(x)), index=x.index)


def _horizontal_scale(figure: Figure, panel: pd.DataFrame, most_ticks: int) -> Scale:
    if is_numeric_dtype(panel["x"]):
        return Scale.of_numbers([*panel["x"], *guide_values(figure, "x")], figure.x_format, most_ticks)
    return Scale.of_days([*_positions(figure.frame["x"]), *guide_values(figure, "x")], most_ticks)


def _draw_band(plot: Plot, series: pd.DataFrame, style: Style) -> None:
    lower, upper = ([*zip(series["x"], series[edge].map(plot.y), strict=True)] for edge in ("low", "high"))
    if len(series) == 1:
        plot.canvas.line(lower + upper, f"stroke {style.colour}")
    else:
        plot.canvas.area(lower + upper[::-1], f"spread {style.colour}")


def _draw_series(canvas: Canvas, series: pd.DataFrame, style: Style) -> None:
    points = list(zip(series["x"], series["y"], strict=True))
    canvas.line(points, f"stroke {style.colour}", style.dash)
    every = 1 if len(points) <= MOST_MARKERS else len(points) // 5
    for position, (point, label, flagged) in enumerate(zip(points, series["label"], series["flagged"], strict=True)):
        if position % every == 0 or label or flagged:
            canvas.marker(*point, style)
        if flagged:
            canvas.ring(*point)


def _draw_labels(plot: Plot, points: pd.DataFrame) -> None:
    """Each label takes the nearest free place, flagged points first. One that finds no room is left out."""
    taken = [Box(x, y, 12, 12) for x, y in zip(points["x"], points["y"], strict=True)]
    for point in points[points["label"] != ""].sort_values("flagged", ascending=False, kind="stable").itertuples():
        text = shorten(point.label, WIDEST_LABEL)
        width = width_of(text) * BOLD_WIDENING
        for rise, side in product((0, -16, 16, -32, 32, -48, 48), (1, -1)):
            place = Box(point.x + side * (11 + width / 2), point.y + rise, width, FONT_SIZE + 3)
            inside = plot.left + width / 2 <= place.x <= plot.right - width / 2 and plot.top < place.y < plot.bottom - 7
            if inside and not any(place.meets(other) for other in taken):
                taken.append(place)
                if rise:
                    plot.canvas.line([(point.x, point.y), (point.x + side * 9, place.y)], "axis")
                look = f"halo {'' if side == 1 else 'end'} {'strong' if point.flagged else ''}"
                plot.canvas.text(point.x + side * 11, place.y, text, look)
                break


def _description(figure: Figure, panel: pd.DataFrame) -> str:
    readings = []
    for name, series in panel.groupby("series", sort=False):
        ends = series.iloc[sorted({0, len(series) - 1})].itertuples()
        course = " to ".join(f"{cell(end.y, figure.y_format)} at {cell(end.x, figure.x_format)}" for end in ends)
        readings.append(f"{str(name)[:80] or 'Values'}: {course}")
    return f"{figure.title}. {'; '.join(readings)}."

"""Figures with a named row for each value: intervals and bars."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from audits.formats import with_interval
from audits.report.figures.axes import Plot, Scale, extent, guide_values, x_axis_height
from audits.report.figures.canvas import BOLD_WIDENING, Canvas, Style, width_of
from audits.results import Figure

WIDEST_NAME = 260
SERIES_HEIGHT = 16
ROW_GAP = 8


def draw_rows(figure: Figure, panel: pd.DataFrame, styles: dict[str, Style], width: float) -> Markup:
    """The scale and the margins come from the whole figure, so that its panels line up."""
    whole = figure.frame
    left = 20 + BOLD_WIDENING * min(WIDEST_NAME, max(map(width_of, whole["y"])))
    right = width - 26 - max(width_of(_reading(point, figure)) for point in whole.itertuples())
    rows = [(str(name), list(points.itertuples())) for name, points in panel.groupby("y", sort=False)]
    bottom = SERIES_HEIGHT * len(panel) + ROW_GAP * len(rows) + 4
    canvas = Canvas(width, bottom + x_axis_height(figure.x_label, right - left), _description(figure, panel))
    plot = Plot(canvas, left, 0, right, bottom, _scale(figure))

    tops = np.cumsum([2, *(SERIES_HEIGHT * len(points) + ROW_GAP for _, points in rows)])
    for top, below in zip(tops[:-1:2], tops[1::2], strict=True):
        canvas.box(0, top, width, below, "stripe")
    plot.draw_frame(figure)
    for (name, points), top, below in zip(rows, tops, tops[1:], strict=False):
        weight = "strong" if any(point.flagged for point in points) else ""
        canvas.text(left - 14, (top + below) / 2, name, f"end {weight}", WIDEST_NAME)
        for position, point in enumerate(points):
            y = top + ROW_GAP / 2 + (position + 0.5) * SERIES_HEIGHT
            _draw_point(plot, figure, point, y, styles)
            canvas.text(width - 6, y, _reading(point, figure), "tick end strong" if point.flagged else "tick end")
    return canvas.svg()


def _scale(figure: Figure) -> Scale:
    values = [*extent(figure.frame, "x"), *guide_values(figure, "x"), *([0.0] if figure.kind == "bars" else [])]
    scale = Scale.of_numbers(values, figure.x_format, most_ticks=7)
    return replace(scale, low=0.0) if figure.kind == "bars" and np.nanmin(values) == 0 else scale


def _draw_point(plot: Plot, figure: Figure, point: Any, y: float, styles: dict[str, Style]) -> None:
    if np.isnan(point.x):
        return
    canvas, style, x = plot.canvas, styles[point.series], plot.x(point.x)
    if figure.kind == "bars":
        canvas.box(plot.x(0), y - 6, x, y + 6, f"bar {style.colour}")
    if point.low < point.high:
        canvas.line([(plot.x(point.low), y), (plot.x(point.high), y)], f"stroke {style.colour}")
    if figure.kind == "intervals" or len(styles) > 1:
        canvas.marker(x, y, style)
    if point.flagged:
        canvas.ring(x, y)


def _reading(point: Any, figure: Figure) -> str:
    return "not known" if np.isnan(point.x) else with_interval(point.x, point.low, point.high, figure.x_format)


def _description(figure: Figure, panel: pd.DataFrame) -> str:
    readings = [
        f"{point.y[:80]} {point.series[:80]}".strip() + f": {_reading(point, figure)}" + ", singled out" * point.flagged
        for point in panel.itertuples()
    ]
    return f"{figure.title}. {'; '.join(readings)}."

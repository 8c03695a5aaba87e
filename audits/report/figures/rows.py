"""Figures with a named row for each value: intervals and bars."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from audits.formats import with_interval
from audits.report.figures.axes import PHONE_WIDTH, Plot, Scale, extent, guide_values, title_room, x_axis_height
from audits.report.figures.canvas import BOLD_WIDENING, Canvas, Style, width_of, wrap
from audits.results import Figure

WIDEST_NAME = 260
NAME_LINES = 3
SERIES_HEIGHT = 16
ROW_GAP = 8
SIDES_HEIGHT = 22


def draw_rows(figure: Figure, panel: pd.DataFrame, styles: dict[str, Style], width: float) -> Markup:
    """The scale and the margins come from the whole figure, so that its panels line up.

    A name stands beside its row, or on a phone above it.
    """
    whole, is_beside = figure.frame, width > PHONE_WIDTH
    room = WIDEST_NAME if is_beside else (width - 12) / BOLD_WIDENING
    left = 20 + BOLD_WIDENING * min(room, max(map(width_of, whole["y"]))) if is_beside else 14
    right = width - 26 - max(width_of(_reading(point, figure)) for point in whole.itertuples())
    right = max(right, left + width / 4)
    rows = [
        (wrap(str(name), room, NAME_LINES), list(points.itertuples()))
        for name, points in panel.groupby("y", sort=False)
    ]
    lines = [max(len(name), len(points)) if is_beside else len(name) + len(points) for name, points in rows]
    head = SIDES_HEIGHT if figure.sides else 0
    tops = np.cumsum([head + 2, *(SERIES_HEIGHT * count + ROW_GAP for count in lines)])
    bottom = tops[-1] + 2
    height = bottom + x_axis_height(figure.x_label, title_room(width, left, right))
    canvas = Canvas(width, height, _description(figure, panel))
    plot = Plot(canvas, left, head, right, bottom, _scale(figure))

    for top, below in zip(tops[:-1:2], tops[1::2], strict=True):
        canvas.box(0, top, width, below, "stripe")
    plot.draw_frame(figure)
    if figure.sides:
        start, end = (left, right) if is_beside else (4, width - 4)
        canvas.text(start, 9, f"← {figure.sides[0]}", "quiet", (end - start) / 2 - 4)
        canvas.text(end, 9, f"{figure.sides[1]} →", "quiet end", (end - start) / 2 - 4)
    for (name, points), top, below in zip(rows, tops, tops[1:], strict=False):
        weight = "strong" if any(point.flagged for point in points) else ""
        places = _centred(len(name) + len(points), top, below)
        for line, y in zip(name, _centred(len(name), top, below) if is_beside else places, strict=False):
            canvas.text(left - 14 if is_beside else 6, y, line, f"{'end' if is_beside else 'halo'} {weight}", room)
        for point, y in zip(
            points, _centred(len(points), top, below) if is_beside else places[len(name) :], strict=True
        ):
            _draw_point(plot, figure, point, y, styles)
            canvas.text(width - 6, y, _reading(point, figure), "tick end strong" if point.flagged else "tick end")
    return canvas.svg()


def _centred(count: int, top: float, below: float) -> list[float]:
    return [(top + below) / 2 + SERIES_HEIGHT * (line - (count - 1) / 2) for line in range(count)]


def _scale(figure: Figure) -> Scale:
    values = [*extent(figure.frame, "x"), *guide_values(figure, "x"), *([0.0] if figure.kind == "bars" else [])]
    if figure.x_format == "ratio":
        return Scale.of_ratios(values)
    scale = Scale.of_numbers(values, figure.x_format, most_ticks=7)
    return replace(scale, low=0.0) if figure.kind == "bars" and np.nanmin(values) == 0 else scale


def _draw_point(plot: Plot, figure: Figure, point: Any, y: float, styles: dict[str, Style]) -> None:
    if np.isnan(point.x):
        return
    canvas, style, x = plot.canvas, styles[point.series], plot.x(point.x)
    if figure.kind == "bars":
        canvas.box(plot.x(0), y - 6, x, y + 6, f"bar {style.colour}")
    if point.band_low < point.band_high:
        canvas.box(plot.x(point.band_low), y - 6, plot.x(point.band_high), y + 6, "band")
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

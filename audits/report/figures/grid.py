"""Figures of shaded cells."""

import math

import pandas as pd
from markupsafe import Markup

from audits.report.figures.axes import LINE_HEIGHT
from audits.report.figures.canvas import Canvas, Style, width_of
from audits.results import Figure

WIDEST_NAME = 240
WIDEST_HEADING = 150
CELL_HEIGHT = 23
SLANT = 50


def draw_grid(figure: Figure, panel: pd.DataFrame, styles: dict[str, Style], width: float) -> Markup:
    """Cells that are not simply on or off also show their value, where it fits."""
    columns, rows = (list(dict.fromkeys(panel[axis])) for axis in "xy")
    name_room = min(WIDEST_NAME, max(map(width_of, rows)))
    left = name_room + 14
    heading_room = min(max(WIDEST_HEADING, (width - left) / len(columns) - 12), max(map(width_of, columns)))
    slanted = heading_room + 8 > (width - left) / len(columns)
    overhang = heading_room * math.cos(math.radians(SLANT)) + 10 if slanted else 0
    cell_width = min(56 if slanted else max(56, heading_room + 12), (width - left - overhang) / len(columns))
    top = 14 + (heading_room * math.sin(math.radians(SLANT)) if slanted else LINE_HEIGHT)
    bottom = top + CELL_HEIGHT * len(rows)
    canvas = Canvas(width, bottom + (28 if figure.x_label else 4), _description(figure, panel))

    for position, name in enumerate(columns):
        look, angle = ("", -SLANT) if slanted else ("middle", 0)
        canvas.text(left + (position + 0.5) * cell_width, top - 10, name, look, heading_room, angle)
    for position, name in enumerate(rows):
        canvas.text(left - 10, top + (position + 0.5) * CELL_HEIGHT, name, "end", name_room)
    canvas.text(left - 10, top - 10, figure.y_label, "quiet end", name_room)
    canvas.text(left, bottom + 16, figure.x_label, "quiet", width - left)
    numbered = cell_width >= 36 and not panel["value"].isin([0, 1]).all()
    for cell in panel.itertuples():
        x, y = left + columns.index(cell.x) * cell_width, top + rows.index(cell.y) * CELL_HEIGHT
        canvas.box(x + 1, y + 1, x + cell_width - 1, y + CELL_HEIGHT - 1, "cell", 0.06 + 0.94 * cell.value)
        if numbered:
            look = "middle light" if cell.value > 0.6 else "middle"
            canvas.text(x + cell_width / 2, y + CELL_HEIGHT / 2, f"{cell.value:.0%}", look)
    return canvas.svg()


def _description(figure: Figure, panel: pd.DataFrame) -> str:
    darkest = panel[panel["value"] > 0].nlargest(40, "value")
    readings = [f"{cell.y[:60]}, {cell.x[:60]}: {cell.value:.0%}" for cell in darkest.itertuples()]
    return f"{figure.title}. Darkest cells: {'; '.join(readings) or 'none'}."

"""Drawing a `Figure` as inline SVG: one picture for each panel, with its legend."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from markupsafe import Markup

from audits.formats import cell
from audits.report.figures.axes import PHONE_WIDTH, guide_dash
from audits.report.figures.canvas import MARKERS, Canvas, Style
from audits.report.figures.grid import draw_grid
from audits.report.figures.lines import draw_lines
from audits.report.figures.rows import draw_rows
from audits.results import Figure

WIDTH, GUTTER = 780, 20
MOST = {"panel": 12, "series": 16, "y": 60, "x": 30}
PAINTERS = {"intervals": draw_rows, "bars": draw_rows, "lines": draw_lines, "grid": draw_grid}
NAMING_COLUMNS = {"intervals": ["y"], "bars": ["y"], "lines": [], "grid": ["x", "y"]}

Legend = list[tuple[Markup, str]]


@dataclass(frozen=True)
class Panel:
    title: str
    legend: Legend
    svg: Markup
    narrow: Markup | None
    """Drawn anew for a phone, where shrinking would make its text too small. A grid scrolls instead."""


@dataclass(frozen=True)
class Drawing:
    kind: str
    title: str
    caption: str
    legend: Legend
    panels: list[Panel]
    across: int
    """How many panels stand side by side."""
    note: str


def draw(figure: Figure) -> Drawing:
    complete = _completed(figure)
    frame = _trimmed(complete, ["panel", "series", *NAMING_COLUMNS[figure.kind]])
    figure = replace(figure, frame=frame)
    parts = [(str(title), part) for title, part in frame.groupby("panel", sort=False)]
    across = {1: 1, 3: 3}.get(len(parts), 2) if figure.kind == "lines" else 1
    shared = frame["series"].nunique() <= len(MARKERS) and len({frozenset(part["series"]) for _, part in parts}) == 1
    panels = []
    for title, part in parts:
        styles = _styles(frame if shared else part)
        svg = PAINTERS[figure.kind](figure, part, styles, (WIDTH + GUTTER) / across - GUTTER)
        is_wide = across == 1 and figure.kind != "grid"
        narrow = PAINTERS[figure.kind](figure, part, styles, PHONE_WIDTH) if is_wide else None
        panels.append(Panel(title, [] if shared else _series_legend(figure, part), svg, narrow))
    legend = (_series_legend(figure, frame) if shared else []) + _marks_legend(figure)
    note = f"Shows {len(frame):,} of {len(complete):,} values." if len(frame) < len(complete) else ""
    return Drawing(figure.kind, figure.title, figure.caption, legend, panels, across, note)


def _completed(figure: Figure) -> pd.DataFrame:
    """The frame with every optional column, names as text, and no point that lacks a place."""
    frame = figure.frame.reset_index(drop=True)
    optional = ["low", "high", "band_low", "band_high", "value"]
    frame = frame.reindex(columns=["x", "y", *optional, "series", "panel", "label", "flagged"])
    names = NAMING_COLUMNS[figure.kind]
    for column in ("series", "panel", "label", *names):
        frame[column] = [cell(value) if column in names or pd.notna(value) else "" for value in frame[column]]
    numbers = [*optional, *{"lines": ["y"], "grid": []}.get(figure.kind, ["x"])]
    frame[numbers] = frame[numbers].astype("Float64").to_numpy(dtype=float, na_value=np.nan)
    frame["flagged"] = frame["flagged"].astype("boolean").fillna(False).astype(bool)
    return frame.dropna(subset={"lines": ["x", "y"], "grid": ["value"]}.get(figure.kind, [])).infer_objects()


def _trimmed(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """No more names than can be read, keeping those that are flagged."""
    for column in columns:
        names = frame.sort_values("flagged", ascending=False, kind="stable")[column].unique()
        frame = frame[frame[column].isin(names[: MOST[column]])]
    return frame


def _styles(frame: pd.DataFrame) -> dict[str, Style]:
    return {name: Style(position) for position, name in enumerate(frame["series"].unique())}


def _series_legend(figure: Figure, frame: pd.DataFrame) -> Legend:
    legend = []
    for name, style in _styles(frame).items():
        key = Canvas(30, 16)
        if figure.kind == "lines" and (frame["series"] == name).sum() > frame["panel"].nunique():
            key.line([(0, 8), (30, 8)], f"stroke {style.colour}", style.dash)
        key.marker(15, 8, style)
        legend.append((key.svg(), name))
    return [entry for entry in legend if entry[1]]


def _marks_legend(figure: Figure) -> Legend:
    legend = []
    for position, guide in enumerate(figure.guides):
        key = Canvas(30, 16)
        if guide.to is None:
            key.line([(0, 8), (30, 8)], "guide", guide_dash(position))
        else:
            key.box(4, 1, 26, 15, "band")
        legend.append((key.svg(), guide.label))
    if figure.band_label:
        key = Canvas(30, 16)
        key.box(4, 1, 26, 15, "band")
        legend.append((key.svg(), figure.band_label))
    if figure.frame["flagged"].any():
        key = Canvas(20, 18)
        key.ring(10, 9)
        legend.append((key.svg(), "Singled out"))
    return [entry for entry in legend if entry[1]]

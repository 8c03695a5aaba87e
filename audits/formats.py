"""Numbers, dates and users' text as a reader sees them."""

import math
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from audits.results import Format
from expectations.shares import Contrast

ABSENT = "–"
ROUNDING_ERROR = 1e-12  # What floating point leaves of a difference between equal numbers near 1.


def number(value: float, style: Format) -> str:
    """Never rounds a value to a zero or a whole that it is not."""
    if math.isnan(value):
        return ABSENT
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    value = _without_rounding_error(value)
    match style:
        case "count":
            text = f"{round(value):,}"
        case "percent" if 0 < value < 0.0005:
            text = "<0.1%"
        case "percent" if 0.9995 <= value < 1:
            text = ">99.9%"
        case "percent":
            text = f"{value:z.1%}"
        case "ratio" if value >= 2:
            text = f"{value:,.{1 if value < 10 else 0}f}"
        case "auc":
            text = f"{value:z.3f}"
        case _ if 0 < abs(value) < 0.0001:
            text = np.format_float_positional(value, precision=2, fractional=False, trim="-")
        case _ if abs(value) >= 1e15:
            text = f"{value:.2g}"
        case _ if 0 < abs(value) < 0.005:
            text = f"{value:.4f}".rstrip("0")
        case _:
            text = f"{value:z,.{0 if abs(value) >= 1000 else 2}f}"
    return text.replace("-", "−")


def _without_rounding_error(value: float) -> float:
    return 0.0 if abs(value) < ROUNDING_ERROR else value


def percent(share: float) -> str:
    """For a sentence: whole, unless the share is small or all but everything."""
    return number(share, "percent") if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def between(low: float, high: float, style: Format) -> str:
    return ABSENT if math.isnan(low) else f"{number(low, style)} to {number(high, style)}"


def with_interval(value: float, low: float, high: float, style: Format) -> str:
    """The value alone where the interval is unknown, or is a point."""
    return number(value, style) + (f" ({between(low, high, style)})" if low < high else "")


def points(contrast: Contrast) -> str:
    """The difference between two shares, with its 95% interval."""
    gap, margin = 100 * abs(contrast.second - contrast.first), 100 * contrast.margin
    digits = 0 if margin >= 1 else 1
    return f"a difference of {gap:.{digits}f} points, give or take {max(margin, 0.1):.{digits}f}"


def cell(value: Any, style: Format | None = None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ABSENT
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if style and isinstance(value, int | float | np.number):
        return number(float(value), style)
    if isinstance(value, float | np.floating):
        return f"{_without_rounding_error(float(value)):.12g}"
    return day(value) if isinstance(value, date) else str(value)


def day(value: date) -> str:
    return f"{value.day} {value:%B %Y}"


def clipped(text: str, most: int) -> str:
    """At most this many characters, cut from the middle since long names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"

"""Where to draw a record's number beside the usual ranges of two categories."""

import math
from dataclasses import dataclass
from typing import Any

MARGIN = 4.0  # Percent of the width, so that a mark at either end is drawn whole.


@dataclass(frozen=True)
class Band:
    low: float
    middle: float
    high: float


@dataclass(frozen=True)
class Strip:
    """Every place is a percentage of the picture's width."""

    value: float
    declared: Band | None
    suggested: Band | None


def strip(position: dict[str, Any] | None) -> Strip | None:
    """None for a value that is no number."""
    if not position or position.get("value") is None:
        return None
    value = position["value"]
    ranges = {side: position[side] for side in ("declared", "suggested") if None not in (position.get(side) or [None])}
    numbers = [value, *(number for usual in ranges.values() for number in usual)]
    # Amounts that span orders of magnitude would squeeze the smaller category into a dot.
    scale = math.log if min(numbers) > 0 and max(numbers) > 50 * min(numbers) else float
    start, end = scale(min(numbers)), scale(max(numbers))

    def place(number: float) -> float:
        share = (scale(number) - start) / (end - start) if end > start else 0.5
        return round(MARGIN + share * (100 - 2 * MARGIN), 2)

    bands = {side: Band(*map(place, usual)) for side, usual in ranges.items()}
    return Strip(place(value), bands.get("declared"), bands.get("suggested"))

"""What counts as far outside a column's training values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SAMPLE = 50_000
"""Enough to place the thousandth of the values at either end, and quick to sort."""
FEWEST_VALUES = 10
"""Fewer that are not zero show no scale, and bounds would describe single rows."""
REACH = 2
"""In spans beyond either end. Further out, a skewed column that is a hundred times too large would pass."""
SMALLER = 10
"""A value this many times smaller than any in training is in another unit."""
DEVIATIONS = 20
"""By Chebyshev's inequality, at most 1 value in 400 lies further from the mean, whatever the distribution."""


@dataclass(frozen=True)
class Bounds:
    """Values belong between `low` and `high`, and are zero or at least `least` in size."""

    low: float
    high: float
    least: float = 0.0

    @classmethod
    def fit(cls, values: np.ndarray) -> Self | None:
        """From values without gaps. None for a column that is constant or almost empty.

        No row's value can be read off: the outermost are left out, and each bound is rounded to two digits.
        """
        if len(values) > SAMPLE:
            values = np.random.default_rng(0).choice(values, SAMPLE)
        # Zeros are set apart, or a column that is mostly zero would seem to have no other values.
        filled = np.sort(values[values != 0])
        if len(filled) < FEWEST_VALUES or np.ptp(values) == 0:
            return None
        trimmed = max(2, len(filled) // 1000)  # So that a few typing errors do not widen the bounds.
        first, last, sizes = filled[trimmed], filled[-1 - trimmed], np.sort(np.abs(filled))
        span = np.ptp([first, last, 0] if len(filled) < len(values) else [first, last]) or abs(last)
        # A long tail on one side of zero makes no room on the other, or a flipped sign would pass.
        past_zero = sizes[len(sizes) // 10] / 2
        low = max(first - REACH * span, (1 + REACH) * min(first, 0) - past_zero)
        high = min(last + REACH * span, (1 + REACH) * max(last, 0) + past_zero)
        # Where values run through zero or close up to it, no size is too small.
        keeps_off_zero = (first > 0) == (last > 0) and sizes[trimmed] * SMALLER**2 > np.median(sizes)
        least = sizes[trimmed] / SMALLER if keeps_off_zero else 0.0
        return cls(_rounded_down(low), -_rounded_down(-high), _rounded_down(least))

    @classmethod
    def around(cls, mean: float, deviation: float) -> Self:
        """Coarse bounds, for a model that kept nothing else. They miss values that are too small."""
        return cls(mean - DEVIATIONS * deviation, mean + DEVIATIONS * deviation)

    def exclude(self, values: np.ndarray) -> np.ndarray:
        """Which values lie far outside. A gap does not."""
        return (values < self.low) | (values > self.high) | ((np.abs(values) < self.least) & (values != 0))


def _rounded_down(value: float) -> float:
    """To two significant digits."""
    digits, _, exponent = f"{value:e}".partition("e")
    return float(f"{np.floor(float(digits) * 10) / 10}e{exponent}") if exponent else float(value)

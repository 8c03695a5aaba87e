"""Columns that have stopped saying what they said, in most rows of a batch. No drift of a population does that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from riskmodels.bounds import Bounds

Breakage = Literal["emptied", "stuck", "outside", "recoded"]

FEWEST_ROWS = 20
"""As for a batch to be scored: fewer can all be odd for a good reason."""
BY_CHANCE = 1e-9
"""So small that no number of columns and periods adds up to a false alarm."""
ALL_BUT = 0.9
"""A few values that were typed in by hand do not keep a dead input alive."""
NARROWER = 20
"""A season narrows a column to a third or a fifth of its spread, and a change of unit to a hundredth."""


@dataclass(frozen=True)
class Usual:
    """What a column held in the reference rows."""

    values: pd.Series

    @cached_property
    def _filled(self) -> pd.Series:
        return self.values.dropna()

    @cached_property
    def _bounds(self) -> Bounds | None:
        return Bounds.fit(self._filled.to_numpy(dtype=float))

    @cached_property
    def _counts(self) -> pd.Series:
        counts = self._filled.value_counts()
        return counts[counts > 0]

    @cached_property
    def _spread(self) -> float:
        return _spread(self._filled)

    def breakage(self, batch: pd.Series, independent: int) -> Breakage | None:
        """`independent` is how many of the batch's rows, or entities, had a chance of their own to differ."""
        if len(batch) < FEWEST_ROWS or len(self._filled) < FEWEST_ROWS:
            return None

        def unlikely(usual_share: float) -> bool:
            return usual_share ** min(independent, len(self.values)) < BY_CHANCE

        filled, usual_gaps = batch.dropna(), 1 - len(self._filled) / len(self.values)
        if len(filled) / len(batch) <= (1 - ALL_BUT) * (1 - usual_gaps):
            return "emptied" if unlikely(usual_gaps) else None
        if len(filled) < FEWEST_ROWS or len(self._counts) < 2:
            return None
        if is_numeric_dtype(filled):
            numbers = filled.to_numpy(dtype=float)
            # Zero is the same in any unit, and many amounts are mostly zero.
            telling = numbers[numbers != 0] if np.count_nonzero(numbers) >= FEWEST_ROWS else numbers
            if self._bounds and self._bounds.exclude(telling).mean() > 0.5:
                return "outside"
            narrow = np.ptp(numbers) == 0 or (len(self._counts) > 2 and _spread(filled) * NARROWER < self._spread)
            within = max(self._filled.between(numbers.min(), numbers.max()).mean(), 1 / NARROWER)
            return "stuck" if narrow and unlikely(within) else None
        # Where many levels occur only once, as names do, new ones are to be expected.
        if (~filled.isin(self._counts.index)).mean() > 0.5 + (self._counts == 1).sum() / len(self._filled):
            return "recoded"
        stuck = filled.nunique() == 1 and unlikely(self._counts.get(filled.iloc[0], 1) / len(self._filled))
        return "stuck" if stuck else None


def _spread(values: pd.Series) -> float:
    """Of all but the outermost values, which may be typing errors."""
    return float(np.ptp(np.quantile(values.to_numpy(dtype=float), [0.01, 0.99])))

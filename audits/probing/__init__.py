"""Asking a model what it would say if a row were otherwise.

A changed cell takes its value from another row, its donor. So a model only meets values that the file holds, in the
file's own types, and one probe serves both the user's model and ours.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.scorers import Existing, Scorer, rows_for

ROUNDING = 1e-6
"""Of a probability, or of the largest score: what single precision loses."""
ROWS_TO_REPEAT = 200  # Enough to catch a model that draws lots, and to see how far its answers stray.


@dataclass(frozen=True)
class Probe:
    records: Records
    scorer: Scorer

    @cached_property
    def inputs(self) -> pd.DataFrame:
        return self.scorer.inputs(self.records)

    def rows(self, test: str, most: int, calls: int = 1, among: np.ndarray | bool = True) -> np.ndarray:
        """A sample that keeps to the test's share of the budget, if each row is scored so many times."""
        return self.records.sample(min(most, rows_for(self.records, test, calls)), among & ~np.isnan(self.scorer.risk))

    def risk(self, rows: np.ndarray, donors: dict[str, np.ndarray]) -> np.ndarray:
        """Of the `rows`, with the cells of some columns taken from their `donors`."""
        changed = self.inputs.iloc[rows].reset_index(drop=True)
        for name, positions in donors.items():
            changed[name] = self.inputs[name].iloc[positions].reset_index(drop=True)
        return self.scorer.predict(changed)

    def sweep(self, rows: np.ndarray, column: str, donors: np.ndarray) -> np.ndarray:
        """Each row's risk at each donor's value, as (rows, donors): its individual conditional expectation."""
        return self.risk(np.repeat(rows, len(donors)), {column: np.tile(donors, len(rows))}).reshape(len(rows), -1)

    @cached_property
    def rounding(self) -> float:
        return ROUNDING * (1.0 if self.scorer.is_probability else float(np.nanmax(np.abs(self.scorer.risk))))

    @cached_property
    def strays(self) -> float:
        """How far its answer moves, at most, when it is asked again about the same row among other neighbours."""
        if not isinstance(self.scorer, Existing):
            return 0.0
        rows = self.rows("repeat", min(ROWS_TO_REPEAT, max(len(self.inputs) // 2, 1)))
        return float(np.abs(self.risk(rows, {}) - self.scorer.risk[rows]).max())

    @property
    def tolerance(self) -> float:
        """A smaller change says nothing about the cell that was changed. Among many rows some stray further."""
        return self.rounding + 3 * self.strays


def donors_across(values: pd.Series, most: int) -> np.ndarray:
    """Rows whose numbers rise across the column: dense where rows are, and in a long tail too."""
    known = np.flatnonzero(values.notna())
    distinct, first, counts = np.unique(values.to_numpy()[known], return_index=True, return_counts=True)
    if len(distinct) <= most:
        return known[first]
    by_rows = np.searchsorted(counts.cumsum(), np.linspace(1, len(known), 3 * most // 4))
    by_values = np.linspace(0, len(distinct) - 1, most // 4).round().astype(int)
    return known[first[np.union1d(by_rows, by_values)]]

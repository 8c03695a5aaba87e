"""A joint distribution of features and class that conforms to a logistic regression by construction.

P(x, k) = Q(x)·exp(logit_k(x)) has the regression as its P(k | x), whatever Q is. Here Q is a mixture whose components
are a Gaussian times independent discrete columns, so that any gaps can be summed out exactly.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskmodels.conformant import gaussian
from riskmodels.conformant.layout import Layout, Rows
from riskmodels.conformant.logistic import Logistic

CELLS_AT_ONCE = 200_000  # 1.6 MB, which stays in the cache.
_ARRAYS = ("offset", "shift", "precision", "shares")


def log_sum(values: np.ndarray) -> np.ndarray:
    """The log of the summed exponentials along the first axis; several times faster than SciPy's general one."""
    top = values.max(axis=0)
    return top + np.log(np.exp(values - top).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Mixture:
    """Component c of Q is exp(offset[c] + shift[c]·z − ½ z·precision[c]·z) times shares[c] of each discrete state."""

    layout: Layout
    offset: np.ndarray
    shift: np.ndarray
    precision: np.ndarray
    shares: np.ndarray

    def __len__(self) -> int:
        return len(self.offset)

    def take(self, components: np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[components] for name in _ARRAYS})

    def logits(self, codes: np.ndarray) -> np.ndarray:
        """The log of P(class | the values that a row has), up to a constant for each row."""
        logits = self.layout.logistic.logits(codes)
        partial = np.flatnonzero(np.isnan(codes).any(axis=1))
        for batch in self._batches(codes, partial):
            logits[batch] += log_sum(self._log_expectations(self.layout.rows(codes[batch])))
        return logits

    def log_joint(self, rows: Rows) -> np.ndarray:
        """log P(component, the row's values, class), by component, row and class; without the powers of 2π."""
        return self._log_expectations(rows) + rows.logits

    def log_likelihood(self, codes: np.ndarray) -> np.ndarray:
        result = np.empty(len(codes))
        for batch in self._batches(codes, np.arange(len(codes))):
            rows = self.layout.rows(codes[batch])
            result[batch] = log_sum(log_sum(self.log_joint(rows)).T) - (~rows.gaps).sum(axis=1) * np.log(2 * np.pi) / 2
        return result

    def expected_numbers(self, codes: np.ndarray) -> np.ndarray:
        """The codes with the numbers' gaps filled in, for a distribution of one component and one class."""
        filled = codes.copy(order="F")
        for batch in self._batches(codes, np.flatnonzero(np.isnan(codes[:, self.layout.gaussian]).any(axis=1))):
            rows = self.layout.rows(codes[batch])
            expected, _ = self.complete(0, rows.numbers, rows.gaps, np.ones(len(batch)))
            filled[batch[:, None], self.layout.gaussian] = expected[:, 0]
        return filled

    def complete(
        self, c: int, numbers: np.ndarray, gaps: np.ndarray, weight: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In component c: the expected numbers by row and class, and the weighted sum of what covariance remains."""
        pull = self.shift[c] - numbers @ self.precision[c]
        return gaussian.complete(numbers, gaps, pull, self.precision[c], self.layout.slopes, weight)

    def to_data(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return {"logistic": self.layout.logistic.to_data(), "layout": self.layout.to_data(), **arrays}

    @classmethod
    def from_data(cls, logistic: Logistic, data: dict[str, Any]) -> Self:
        offset, shift, precision, shares = (np.array(data[name], dtype=float) for name in _ARRAYS)
        square = precision.reshape(*shift.shape, shift.shape[1])
        return cls(Layout.from_data(logistic, data["layout"]), offset, shift, square, shares)

    def _batches(self, codes: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        size = max(1, CELLS_AT_ONCE // max(codes.shape[1], len(self)))
        batches = (rows[start : start + size] for start in range(0, len(rows), size))
        return [batch[self.layout.by_pattern(codes[batch])] for batch in batches]

    def _log_expectations(self, rows: Rows) -> np.ndarray:
        """log ∑ over the gaps of Q_c(x)·exp(the gaps' terms), by component, row and class."""
        layout, classes = self.layout, rows.logits.shape[1]
        of_state = np.repeat(self.shares[:, None], classes, axis=1)
        table = np.log(np.concatenate([of_state, layout.totals(of_state * layout.tilts)], axis=2))
        result = np.empty((len(self), *rows.logits.shape))
        for c in range(len(self)):
            pull = self.shift[c] - rows.numbers @ self.precision[c]
            known = self.offset[c] + 0.5 * np.einsum("ij,ij->i", rows.numbers, self.shift[c] + pull)
            result[c] = gaussian.log_integrals(rows.gaps, pull, self.precision[c], layout.slopes)
            result[c] += rows.states @ table[c].T + known[:, None]
        return result

"""How the feature distribution sees a table: a block of Gaussian numbers, and discrete columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax

from riskmodels.conformant.logistic import MAX_LEVELS, Logistic, one_hot

# Further out, a number says nothing more about the others, and its square could overflow.
MAX_DEVIATIONS = 1000.0


@dataclass(frozen=True)
class Rows:
    """Rows as the distribution reads them, with their logits from the values that they have."""

    numbers: np.ndarray
    """Zero in the gaps."""
    gaps: np.ndarray
    states: sparse.csr_matrix
    """Marks each discrete column's state, or else its gap, which comes after all states. Unseen levels have no mark."""
    logits: np.ndarray


@dataclass(frozen=True, eq=False)
class Layout:
    """A column that never varied is in neither part: in a gap it takes its one value."""

    logistic: Logistic
    gaussian: list[int]
    discrete: list[int]
    support: list[np.ndarray]
    """The codes of each discrete column's states. Any other code counts as the nearest of them."""

    @classmethod
    def fit(cls, logistic: Logistic, codes: np.ndarray, *, max_values: Literal[1, 2]) -> Self:
        """A number with at most `max_values` values is discrete."""
        gaussian, discrete, support = [], [], []
        for j, column in enumerate(logistic.encoder.columns):
            if column.levels is None:
                values = _up_to_three_values(codes[:, j])
            else:
                values = np.arange(min(len(column.levels), MAX_LEVELS + 1), dtype=float)
            if column.levels is None and len(values) > max_values:
                gaussian.append(j)
            elif len(values) > 1:
                discrete.append(j)
                support.append(values)
        return cls(logistic, gaussian, discrete, support)

    @cached_property
    def owner(self) -> np.ndarray:
        """For each state, the position of its column among the discrete ones."""
        return np.repeat(np.arange(len(self.support)), [len(values) for values in self.support])

    @cached_property
    def starts(self) -> np.ndarray:
        return np.searchsorted(self.owner, np.arange(len(self.support)))

    def totals(self, by_state: np.ndarray) -> np.ndarray:
        """Sums over each discrete column's states, along the last axis."""
        return np.add.reduceat(by_state, self.starts, axis=-1)

    @cached_property
    def slopes(self) -> np.ndarray:
        """By class and Gaussian column."""
        return self._by_class([self.logistic.effects[j] for j in self.gaussian])

    @cached_property
    def tilts(self) -> np.ndarray:
        """The exponential of each state's term, by class and state."""
        terms = [self._terms(j, values) for j, values in zip(self.discrete, self.support, strict=True)]
        return np.exp(self._by_class(terms).clip(-300, 300))

    def rows(self, codes: np.ndarray) -> Rows:
        numbers = np.ascontiguousarray(codes[:, self.gaussian])
        gaps = np.isnan(numbers)
        states = np.empty((len(codes), len(self.discrete)), dtype=np.int32, order="F")
        unseen = np.zeros(states.shape, dtype=bool)
        for position, (j, values) in enumerate(zip(self.discrete, self.support, strict=True)):
            midpoints = (values[1:] + values[:-1]) / 2
            states[:, position] = codes[:, j] > midpoints if len(values) == 2 else midpoints.searchsorted(codes[:, j])
            states[:, position] += self.starts[position]
            states[np.isnan(codes[:, j]), position] = len(self.owner) + position
            if levels := self.logistic.encoder.columns[j].levels:
                unseen[:, position] = codes[:, j] == len(levels)
        marks = one_hot(states, len(self.owner) + len(self.discrete))
        if unseen.any():
            marks.data[unseen.ravel()] = 0
        numbers = np.where(gaps, 0, numbers.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS))
        return Rows(numbers, gaps, marks, self.logistic.logits(codes))

    def by_pattern(self, codes: np.ndarray) -> np.ndarray | slice:
        """An order of the rows in which those that lack the same Gaussian numbers are neighbours."""
        gaps = np.isnan(codes[:, self.gaussian])
        return np.lexsort(np.packbits(gaps, axis=1).T) if gaps.any() else slice(None)

    def to_data(self) -> dict[str, Any]:
        support = [values.tolist() for values in self.support]
        return {"gaussian": self.gaussian, "discrete": self.discrete, "support": support}

    @classmethod
    def from_data(cls, logistic: Logistic, data: dict[str, Any]) -> Self:
        return cls(logistic, data["gaussian"], data["discrete"], [np.array(values) for values in data["support"]])

    def _by_class(self, blocks: list[np.ndarray]) -> np.ndarray:
        return np.vstack([np.empty((0, len(self.logistic.intercept))), *blocks]).T.copy()

    def _terms(self, j: int, values: np.ndarray) -> np.ndarray:
        effects, counts = self.logistic.effects[j], self.logistic.encoder.columns[j].counts
        if counts is None:
            return values[:, None] * effects
        # The last state stands for all remaining levels, among which the classes are mixed as each level mixes them.
        last = len(values) - 1
        pooled = np.log(np.average(softmax(effects[last:-1], axis=1), weights=counts[last:], axis=0).clip(1e-300))
        return np.vstack([effects[:last], pooled + logsumexp(effects[last])])


def _up_to_three_values(numbers: np.ndarray) -> np.ndarray:
    """The lowest, the highest and one between, without the cost of sorting them all."""
    low, high = np.fmin.reduce(numbers, initial=np.nan), np.fmax.reduce(numbers, initial=np.nan)
    values = np.unique([low, *numbers[(low < numbers) & (numbers < high)][:1], high])
    return values[~np.isnan(values)]

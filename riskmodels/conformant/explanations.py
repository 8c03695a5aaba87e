"""Sufficient explanations: the fewest supporting values that keep a decision, with every opposing value in view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import comb

import numpy as np

CELLS_AT_ONCE = 2_000_000  # 16 MB.


@dataclass(frozen=True)
class Explanations:
    """`sufficient` and `opposing` mark columns. `exact` is true where no smaller set can exist."""

    sufficient: np.ndarray
    opposing: np.ndarray
    exact: np.ndarray


@dataclass(frozen=True)
class Explainer:
    """The decision is the class with the highest logit.

    Where the logit of two classes is `additive` in the known values, adding the strongest value first is exact.
    Otherwise every subset of a size is tried while there are at most `max_subsets`, then the best is grown greedily.
    """

    logits: Callable[[np.ndarray], np.ndarray]
    additive: bool
    max_subsets: int

    def explain(self, codes: np.ndarray) -> Explanations:
        width = codes.shape[1]
        size = max(1, CELLS_AT_ONCE // (width * max(width, self.max_subsets)))
        parts = [self._search(codes[start : start + size]) for start in range(0, max(len(codes), 1), size)]
        return Explanations(*map(np.concatenate, zip(*parts, strict=True)))

    def _margins(self, codes: np.ndarray, shown: np.ndarray, decision: np.ndarray) -> np.ndarray:
        """How far the decision leads the next class when only the `shown` values are known."""
        logits = self.logits(np.where(shown, codes, np.nan))
        chosen = np.arange(logits.shape[1]) == decision[:, None]
        return logits[chosen] - np.where(chosen, -np.inf, logits).max(axis=1)

    def _supporting(self, codes: np.ndarray, decision: np.ndarray) -> np.ndarray:
        """A value supports the decision if hiding it alone does not strengthen the decision."""
        known = ~np.isnan(codes)
        row, column = np.nonzero(known)
        without = self._margins(codes[row], np.arange(codes.shape[1]) != column[:, None], decision[row])
        supporting = np.zeros_like(known)
        supporting[row, column] = without <= self._margins(codes, known, decision)[row] + 1e-9
        return supporting

    def _search(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        decision = self.logits(codes).argmax(axis=1)
        supporting = self._supporting(codes, decision)
        opposing = ~np.isnan(codes) & ~supporting
        best, exact = np.zeros_like(supporting), np.ones(len(codes), dtype=bool)
        unexplained, size = np.arange(len(codes)), 0
        while len(unexplained):
            options = [self._subsets(supporting[i], best[i], size) for i in unexplained]
            counts = [len(subsets) for subsets in options]
            row = unexplained.repeat(counts)
            margins = self._margins(codes[row], np.vstack(options) | opposing[row], decision[row])
            remaining = []
            for i, subsets, margin in zip(unexplained, options, np.split(margins, np.cumsum(counts)[:-1]), strict=True):
                best[i], available = subsets[margin.argmax()], supporting[i].sum()
                if margin.max() <= 0 and size < available:
                    remaining.append(i)
                    exact[i] &= self.additive or len(subsets) == comb(available, size)
            unexplained, size = np.array(remaining, dtype=int), size + 1
        return best, opposing, exact

    def _subsets(self, supporting: np.ndarray, best: np.ndarray, size: int) -> np.ndarray:
        available = int(supporting.sum())
        if size == 0 or (not self.additive and comb(available, size) <= self.max_subsets):
            subsets = np.zeros((comb(available, size), len(supporting)), dtype=bool)
            subsets[:, supporting] = _choices(available, size)
            return subsets
        return best | (np.arange(len(best)) == np.flatnonzero(supporting & ~best)[:, None])


@cache
def _choices(count: int, size: int) -> np.ndarray:
    return np.array([[i in chosen for i in range(count)] for chosen in combinations(range(count), size)], dtype=bool)

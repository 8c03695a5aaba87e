"""A table's codes as bins of one byte. Bin 0 holds the gaps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskmodels.encoding import Encoder
from riskmodels.scaff.kernels import fill_bins

PRIOR_ROWS = 20  # Shrinks a small level to the overall rate, so that luck does not put it at an end.


@dataclass(frozen=True)
class Binning:
    """For each column its rule: the cuts between a number's bins, or the bin of each of a category's levels."""

    encoder: Encoder
    rules: list[np.ndarray]

    @classmethod
    def fit(cls, encoder: Encoder, codes: np.ndarray, labels: np.ndarray, weight: np.ndarray, max_bins: int) -> Self:
        rules = [
            _cuts(values, max_bins) if column.levels is None else _level_bins(values, labels, weight, max_bins)
            for column, values in zip(encoder.columns, codes.T, strict=True)
        ]
        return cls(encoder, rules)

    def bins(self, codes: np.ndarray) -> np.ndarray:
        """Features by rows."""
        bins = np.empty(codes.shape[::-1], dtype=np.uint8)
        for column, rule, values, into in zip(self.encoder.columns, self.rules, codes.T, bins, strict=True):
            if column.levels is None:
                fill_bins(into, values, rule)
            else:
                into[:] = np.append(rule, 0)[np.fmin(values, len(rule)).astype(np.intp)]
        return bins


def _cuts(values: np.ndarray, max_bins: int) -> np.ndarray:
    """Cuts between distinct numbers, at quantiles in which no single number, such as a common 0, fills many bins."""
    distinct, counts = np.unique(values, return_counts=True)
    distinct, counts = distinct[~np.isnan(distinct)], counts[~np.isnan(distinct)]
    cuts = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= max_bins:
        return cuts
    for _ in range(3):
        counts = np.minimum(counts, counts.sum() / max_bins)
    below = counts.cumsum()[:-1] / counts.sum()
    return cuts[np.unique(np.searchsorted(below, np.arange(1, max_bins) / max_bins).clip(max=len(cuts) - 1))]


def _level_bins(values: np.ndarray, labels: np.ndarray, weight: np.ndarray, max_bins: int) -> np.ndarray:
    """Each level's bin, in the order of its share of cases, so that a cut parts safer levels from riskier ones."""
    seen = ~np.isnan(values)
    level = values[seen].astype(np.intp)
    pool = np.minimum(np.arange(level.max(initial=0) + 1), max_bins - 1)
    excess = np.bincount(pool[level], (weight * (labels - np.average(labels, weights=weight)))[seen], minlength=1)
    size = np.bincount(pool[level], weight[seen], minlength=1) + PRIOR_ROWS * weight.mean()
    return 1.0 + np.argsort(np.argsort(excess / size, kind="stable"))[pool]

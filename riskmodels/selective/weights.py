"""Statistics of the population that weighted rows stand for."""

from collections.abc import Sequence

import numpy as np


def effective(weight: np.ndarray) -> np.ndarray:
    """The weights, scaled to add up to Kish's effective sample size."""
    return weight * (weight.sum() / (weight @ weight))


def known(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both without the gaps and the rows of no weight."""
    kept = ~np.isnan(values) & (weight > 0)
    return values[kept], weight[kept]


def quantiles(values: np.ndarray, weight: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    # Only unweighted quantiles are found without a sort.
    if np.ptp(weight) == 0:
        return np.quantile(values, shares)
    return np.quantile(values, shares, weights=weight, method="inverted_cdf")

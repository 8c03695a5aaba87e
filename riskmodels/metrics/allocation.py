"""What acting on the top of a ranking finds."""

from typing import Any

import numpy as np

from riskmodels.metrics.ranking import Z_95, Estimate, cluster_codes, standard_error
from riskmodels.metrics.weights import as_counts, as_weights, mass_below


def top_share(priority: np.ndarray, share: float, weight: np.ndarray | None = None) -> np.ndarray:
    """Each row's chance of being among the top `share`. Rows tied at the cut divide the places that are left.

    >>> top_share(np.array([3, 2, 2, 1]), 0.5).tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    counts = as_counts(as_weights(weight, len(priority)))
    ahead, tied = mass_below(-priority, counts)
    return np.clip((share * counts.sum() - ahead) / tied, 0, 1)


def hit_rate(
    outcomes: np.ndarray,
    chosen: np.ndarray,
    *,
    against: np.ndarray | None = None,
    groups: Any = None,
    weight: Any = None,
) -> Estimate:
    """The share of cases among the `chosen`, less that among as many chosen otherwise, if `against` is given.

    `outcomes` is draws by rows. The error covers both the sample of rows and the spread of the draws.
    """
    weight = as_weights(weight, len(chosen))
    weight = weight * (chosen if against is None else chosen - against) / (weight @ chosen)
    if not weight.any():
        return Estimate(0.0, 0.0, 0.0, 0.0)
    by_draw, chance = np.array([draw @ weight for draw in outcomes]), outcomes.mean(axis=0)
    deviation = chance - np.average(chance, weights=np.abs(weight))
    error = float(np.hypot(standard_error(weight * deviation, cluster_codes(groups)), by_draw.std()))
    value = float(by_draw.mean())
    return Estimate(value, error, value - Z_95 * error, value + Z_95 * error)

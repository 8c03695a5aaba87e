"""What acting on the top of a ranking finds."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from riskmodels.metrics.ranking import Z_95, Estimate, cluster_codes, standard_error


def top_share(priority: np.ndarray, share: float) -> np.ndarray:
    """Each row's chance of being among the top `share`. Rows tied at the cut divide the places that are left.

    >>> top_share(np.array([3, 2, 2, 1]), 0.5).tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    ahead, through = rankdata(-priority, method="min") - 1, rankdata(-priority, method="max")
    return np.clip((share * len(priority) - ahead) / (through - ahead), 0, 1)


def hit_rate(
    outcomes: np.ndarray, chosen: np.ndarray, *, against: np.ndarray | None = None, groups: Any = None
) -> Estimate:
    """The share of cases among the `chosen`, less that among as many chosen otherwise, if `against` is given.

    `outcomes` is draws by rows. The error covers both the sample of rows and the spread of the draws.
    """
    weight = (chosen if against is None else chosen - against) / chosen.sum()
    if not weight.any():
        return Estimate(0.0, 0.0, 0.0, 0.0)
    by_draw, chance = np.array([draw @ weight for draw in outcomes]), outcomes.mean(axis=0)
    deviation = chance - np.average(chance, weights=np.abs(weight))
    error = float(np.hypot(standard_error(weight * deviation, cluster_codes(groups)), by_draw.std()))
    value = float(by_draw.mean())
    return Estimate(value, error, value - Z_95 * error, value + Z_95 * error)

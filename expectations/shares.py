"""The test behind most data checks: does a share differ between two sets of rows?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, rel_entr

from riskmodels.metrics.ranking import Z_95, standard_error
from riskmodels.metrics.weights import design_effect

MIN_SIZE = 0.1
"""The smallest difference that matters, as Cohen's h: 50% against 55%, 10% against 13%, or none against 0.25%."""


@dataclass(frozen=True)
class Contrast:
    """A share in the first and in the second set of rows. `margin` is half the 95% interval of the difference."""

    first: float = np.nan
    second: float = np.nan
    margin: float = np.nan
    p_value: float = 1.0

    @property
    def size(self) -> float:
        return float(abs(cohens_h(self.first, self.second)))

    def stands_out(self, alpha: float, min_size: float = MIN_SIZE) -> bool:
        return self.p_value <= alpha and self.size >= min_size


def cohens_h(first: Any, second: Any) -> Any:
    """A difference of shares on a scale that is roughly in standard deviations, also near 0 and 1."""
    # Weights can add up to a hair above their total.
    return 2 * (np.arcsin(np.sqrt(np.minimum(second, 1))) - np.arcsin(np.sqrt(np.minimum(first, 1))))


def share_z(first_hits: Any, first_rows: Any, second_hits: Any, second_rows: Any) -> Any:
    """The root of the G statistic (the likelihood ratio) with Yates's continuity correction.

    Its normal tail follows Fisher's exact test down to single rows, but it takes fractional counts and arrays.
    """
    hits, rows = first_hits + second_hits, first_rows + second_rows
    expected = np.array([[count / rows * side for count in (hits, rows - hits)] for side in (first_rows, second_rows)])
    excess = first_hits - expected[0, 0]
    excess = np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0)
    observed = expected + np.array([[excess, -excess], [-excess, excess]])
    return np.sqrt(np.maximum(2 * rel_entr(observed, expected).sum(axis=(0, 1)), 0))


def compare_shares(
    hit: np.ndarray,
    second: np.ndarray,
    clusters: np.ndarray | None = None,
    *,
    weight: np.ndarray | None = None,
    inflation: float = 1.0,
    dispersion: float = 1.0,
) -> Contrast:
    """The share of `hit` rows outside and inside the `second` set.

    Counts are divided by the design effect of the `clusters` (numbered from 0) and the `weight`, and by `inflation`.
    A `dispersion` between periods has the clusters' effect in it already, so the larger of the two counts.
    """
    rows = np.array([np.count_nonzero(~second), np.count_nonzero(second)])
    if not rows.all():
        return Contrast()
    hits = np.array([np.count_nonzero(hit & ~second), np.count_nonzero(hit & second)])
    shares, mass, varies = hits / rows, rows, 0 < hits.sum() < rows.sum()
    if weight is not None:
        sides, residual = (~second, second), hit - np.average(hit, weights=weight)
        mass = np.array([weight[side].sum() for side in sides])
        shares = np.array([np.average(hit[side], weights=weight[side]) for side in sides])
        rows = rows / [design_effect(weight[side], residual[side]) for side in sides]
        hits = shares * rows
    if clusters is not None and varies:
        influence = (hit - np.average(hit, weights=weight)) * np.where(second, 1 / mass[1], -1 / mass[0])
        influence = influence if weight is None else influence * weight
        clustered = np.nan_to_num(standard_error(influence, clusters), nan=1.0)
        dispersion = max(dispersion, (clustered / standard_error(influence, None)) ** 2)
    hits, rows = hits / (inflation * dispersion), rows / (inflation * dispersion)
    smoothed = (hits + 1) / (rows + 2)  # Agresti and Caffo's interval, which holds up near 0 and 1.
    margin = Z_95 * np.sqrt((smoothed * (1 - smoothed) / (rows + 2)).sum())
    p_value = 2 * ndtr(-share_z(hits[0], rows[0], hits[1], rows[1]))
    return Contrast(float(shares[0]), float(shares[1]), float(margin), float(p_value))

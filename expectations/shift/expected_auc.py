"""The AUC to expect from calibrated risks, before any outcome is known."""

import numpy as np

from riskmodels.metrics.missing_outcomes import auc_draws
from riskmodels.metrics.ranking import Estimate, auc
from riskmodels.metrics.weights import as_weights

DRAWS = 400  # Ten draws lie beyond each end of the 95% interval.
MOST_ROWS_DRAWN = 10_000  # Bounds the memory. For more rows, the errors are scaled by the root of the sample size.


def expected_auc(risk: np.ndarray, seed: int = 0, weight: np.ndarray | None = None) -> Estimate:
    """Each row counts as a case in proportion to its risk. The interval is where the real AUC should fall."""
    scored = ~np.isnan(risk)
    risk, weight = risk[scored], as_weights(weight, len(risk))[scored]
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(risk))[:MOST_ROWS_DRAWN]
    sample = risk[rows]
    draws = auc_draws(rng.random((DRAWS, len(sample)), dtype=np.float32) < sample, sample, weight[rows])
    draws = draws[~np.isnan(draws)]
    if len(draws) < DRAWS / 2:
        return Estimate()
    value = auc(risk, risk, weight)
    errors = (draws - auc(sample, sample, weight[rows])) * np.sqrt(len(sample) / len(risk))
    low, high = (value + np.quantile(errors, [0.025, 0.975])).clip(0, 1)
    return Estimate(value, float(errors.std()), float(low), float(high))

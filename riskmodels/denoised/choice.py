"""Which trees suit a table, and whether the weights help. No single setting matches LightGBM's default everywhere."""

from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from riskmodels.denoised.trials import Trial, Trials

FEWEST_ROWS_FOR_FINE_TREES = 1000  # Their 24 leaves or more would else hold a few dozen rows each.
PLAIN_TREES = {"num_leaves": 31, "lambda_l2": 0.2, "feature_fraction": 1.0}  # Close to LightGBM's defaults.
PLAIN_ROUNDS = 80
"""On a fold; that is LightGBM's default of 100 on all rows."""
FEW_ROWS = 5000  # Beyond it early stopping is steady, and the extra trial costs the most.
IMITATION = 0.01
"""The share of the weighted loss that fine trees may gain merely by imitating the weights."""
CLEAR_GAIN = 0.005
"""The share of the loss that dropping the weights must gain, lest it win by luck on a small table."""


def best_weighted(trials: Trials, small: dict[str, Any]) -> Trial:
    """Small, cautious trees suit most tables, but hardly reach the narrow pockets of values that decide some."""
    if (rows := len(trials.labels)) < FEWEST_ROWS_FOR_FINE_TREES:
        return trials.run(small)
    leaves = int(np.clip(rows // 200, 24, 96))
    fine = trials.run(small | {"num_leaves": leaves, "min_data_in_leaf": 5, "lambda_l2": 0.2})
    return min(trials.run(small, rival=fine.weighted_loss * (1 + IMITATION)), fine, key=attrgetter("loss"))


def best_of_all(trials: Trials, small: dict[str, Any]) -> Trial:
    """Weights do harm where they take honest but hard rows for wrong ones, mostly in a rare class of two."""
    weighted, unweighted = best_weighted(trials, small), replace(trials, trusts=np.ones_like(trials.trusts))
    tried, binary = [unweighted.run(small | PLAIN_TREES)], small["objective"] == "binary"
    if binary and weighted.parameters != small:
        tried.append(unweighted.run(weighted.parameters))
    if binary and len(trials.labels) < FEW_ROWS:
        # On few rows trees grow overconfident, which calibration mends, long before their ranking stops improving.
        tried.append(unweighted.run(small | PLAIN_TREES, fewest_rounds=PLAIN_ROUNDS))
    plain = min(tried, key=attrgetter("loss"))
    return plain if plain.loss < weighted.loss * (1 - CLEAR_GAIN) else weighted

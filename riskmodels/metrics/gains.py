"""The measures of ranking that credit scoring adds to the AUC: KS and the gains table."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from riskmodels.metrics.allocation import top_share
from riskmodels.metrics.weights import as_weights


def ks_statistic(y: np.ndarray, score: np.ndarray, weight: Any = None) -> float:
    """The widest gap, at any cut-off, between the shares of cases and of other rows that lie above it."""
    others, cases, _ = roc_curve(y, score, sample_weight=weight)
    return float(np.abs(cases - others).max())


def gains(y: np.ndarray, score: np.ndarray, weight: Any = None) -> pd.DataFrame:
    """For each tenth from the riskiest down: its `rate` of cases, and the cases' share `captured` and `lift` so far.

    Tied rows are divided between tenths, so the order of the rows does not matter.

    >>> gains(np.repeat([1, 0], [2, 8]), -np.arange(10.0))["captured"].head(3).tolist()
    [0.5, 1.0, 1.0]
    """
    weight, depth = as_weights(weight, len(y)), np.arange(1, 11) / 10
    found = np.array([top_share(score, share, weight) @ (weight * y) for share in depth])
    captured = found / (weight @ y)
    rate = 10 * np.diff(found, prepend=0) / weight.sum()
    return pd.DataFrame({"depth": depth, "rate": rate, "captured": captured, "lift": captured / depth})

"""How well a score ranks: the AUC, with DeLong's errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from riskmodels.metrics.weights import as_weights

Z_95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error and 95% interval; NaN where undefined."""

    value: float = np.nan
    error: float = np.nan
    low: float = np.nan
    high: float = np.nan


def auc(y: Any, score: Any, weight: Any = None) -> float:
    """The chance that a case outranks a non-case, a tie counting half; NaN without both.

    `y` may hold probabilities. Rows where `y` or `score` is NaN are left out.

    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    _, (y, score, weight) = _complete(y, score, as_weights(weight, len(y)))
    cases, others = weight * y, weight * (1 - y)
    if not (cases.any() and others.any()):
        return np.nan
    return float(np.average(share_below(dense_ranks(score), others), weights=cases))


def auc_estimate(y: Any, score: Any, *, groups: Any = None, weight: Any = None) -> Estimate:
    """The AUC with an interval on the logit scale. Rows that share a value of `groups` count as one cluster."""
    kept, (y, score, weight) = _complete(y, score, as_weights(weight, len(y)))
    value, influence = auc_influence(y, dense_ranks(score), weight)
    return auc_with_interval(value, standard_error(influence, cluster_codes(groups, kept)))


def auc_with_interval(value: float, error: float) -> Estimate:
    if not 0 < value < 1:
        return Estimate(value, error, value - error, value + error)
    reach = Z_95 * error / (value * (1 - value))
    return Estimate(value, error, float(expit(logit(value) - reach)), float(expit(logit(value) + reach)))


def auc_difference(y: Any, first: Any, second: Any, *, groups: Any = None, weight: Any = None) -> Estimate:
    """The AUC of `first` less that of `second`, paired on the rows that have both."""
    kept, (y, first, second, weight) = _complete(y, first, second, as_weights(weight, len(y)))
    first_value, first_influence = auc_influence(y, dense_ranks(first), weight)
    second_value, second_influence = auc_influence(y, dense_ranks(second), weight)
    value = first_value - second_value
    error = standard_error(first_influence - second_influence, cluster_codes(groups, kept))
    return Estimate(value, error, value - Z_95 * error, value + Z_95 * error)


def dense_ranks(score: np.ndarray) -> np.ndarray:
    """Each row's position among the distinct scores."""
    return np.unique(score, return_inverse=True)[1]


def share_below(ranks: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each row, the share of the weight that ranks below it, a tie counting half."""
    mass = np.bincount(ranks, weight)
    return ((mass.cumsum() - mass / 2) / mass.sum())[ranks]


def auc_influence(y: np.ndarray, ranks: np.ndarray, weight: np.ndarray | float = 1.0) -> tuple[float, np.ndarray]:
    """The AUC and each row's part in its error, whose squares add up to DeLong's variance."""
    cases, others = weight * y, weight * (1 - y)
    if not (cases.any() and others.any()):
        return np.nan, np.full(len(y), np.nan)
    outranks, outranked_by = share_below(ranks, others), 1 - share_below(ranks, cases)
    value = float(cases @ outranks / cases.sum())
    return value, _mean_influence(outranks - value, cases) + _mean_influence(outranked_by - value, others)


def cluster_codes(groups: Any, kept: Any = slice(None)) -> np.ndarray | None:
    """The clusters of the `kept` rows, numbered from 0."""
    return None if groups is None else pd.factorize(np.asarray(groups)[kept], use_na_sentinel=False)[0]


def standard_error(influence: np.ndarray, clusters: np.ndarray | None) -> float:
    """The error of an estimate from each row's part in it; NaN with fewer than two clusters."""
    totals = influence if clusters is None else np.bincount(clusters, influence)
    if len(totals) < 2:
        return np.nan
    # The influence already allows for the degree of freedom that the mean takes from rows, but not from clusters.
    correction = len(totals) / (len(totals) - 1) * (len(influence) - 1) / len(influence)
    return float(np.sqrt(correction * (totals @ totals)))


def _complete(*columns: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    arrays = [np.asarray(column, dtype=float) for column in columns]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError(f"Outcomes and scores need one value a row, but have shapes {[a.shape for a in arrays]}.")
    kept = np.isnan(arrays).sum(axis=0) == 0
    return kept, [array[kept] for array in arrays]


def _mean_influence(deviation: np.ndarray, weight: np.ndarray) -> np.ndarray:
    rows = np.count_nonzero(weight)
    return deviation * weight / weight.sum() * (np.sqrt(rows / (rows - 1)) if rows > 1 else np.nan)

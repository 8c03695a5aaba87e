"""Where a score works and where it does not: calibration, accuracy by segment, and what drives it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from riskmodels.metrics.groups import MIN_ENTITIES, MIN_ROWS
from riskmodels.metrics.ranking import Z_95, Estimate, auc_estimate, cluster_codes, standard_error
from riskmodels.metrics.weights import as_counts, as_weights, effective_size, mass_below

MIN_CASES = 10  # Of each outcome. With fewer, an AUC's normal interval does not hold.
MOST_BINS = 10  # Deciles, as calibration tables have them.
ROWS_PER_BIN = 50  # They give a rate to within about 14 points at worst.


def rarer_outcome(y: np.ndarray, weight: np.ndarray | None = None) -> float:
    """The effective number of rows with the outcome, or without it if that is less."""
    sides = y == 1, y == 0
    return min(int(side.sum()) if weight is None else round(effective_size(weight[side]), 6) for side in sides)


def rate_estimate(happened: np.ndarray, *, groups: Any = None, weight: Any = None) -> Estimate:
    """A share with Wilson's interval, on as many rows as the clusters and the weights are worth."""
    if len(happened) == 0:
        return Estimate()
    weight = as_weights(weight, len(happened))
    rate, rows = float(np.average(happened, weights=weight)), effective_size(weight)
    clusters = cluster_codes(groups)
    error = standard_error((happened - rate) * weight / weight.sum(), clusters)
    units = rows if clusters is None else min(rows, clusters.max() + 1)
    effective_n = min(rows, rate * (1 - rate) / error**2) if error > 0 else units
    shrink = 1 + Z_95**2 / effective_n
    centre = (rate + Z_95**2 / (2 * effective_n)) / shrink
    reach = Z_95 * np.sqrt(rate * (1 - rate) / effective_n + Z_95**2 / (4 * effective_n**2)) / shrink
    return Estimate(rate, error, max(0.0, centre - reach), min(1.0, centre + reach))


def calibration(
    y: np.ndarray, score: np.ndarray, *, groups: np.ndarray | None = None, weight: Any = None
) -> pd.DataFrame:
    """The share of cases, `rate`, with `low` and `high`, in bins of like `score`. Tied scores share a bin."""
    scores, weight = pd.Series(score), as_counts(as_weights(weight, len(y)))
    below, tied = mass_below(score, weight)
    percentile = pd.Series((below + (tied + 1) / 2) / weight.sum())
    bins = np.clip(len(y) // ROWS_PER_BIN, 2, MOST_BINS)
    place = scores if scores.nunique() <= bins else np.ceil(percentile * bins)
    # Ties can leave a sliver of a bin between two large ones. It joins the bin below.
    sizes = place.value_counts().sort_index()
    kept = sizes.index.to_series().where(sizes >= min(ROWS_PER_BIN / 2, sizes.max()))
    place = place.map(kept.ffill().bfill())
    table = []
    for _, rows in sorted(scores.groupby(place).indices.items()):
        rate = rate_estimate(y[rows], groups=None if groups is None else groups[rows], weight=weight[rows])
        mean = np.average(score[rows], weights=weight[rows])
        table.append({"score": mean, "rate": rate.value, "low": rate.low, "high": rate.high})
    return pd.DataFrame(table)


def auc_by_segment(
    y: np.ndarray,
    score: np.ndarray,
    segments: pd.DataFrame,
    *,
    groups: np.ndarray | None = None,
    weight: Any = None,
    jointly: bool = False,
    others: int = 0,
) -> pd.DataFrame:
    """One row for each level of each column of `segments`; the AUC is NaN where a level is too small to judge.

    With `jointly` the intervals hold all at once (Bonferroni), so that the lowest can be picked out afterwards.
    They then also allow for so many `others` that were searched.
    """
    table, weight = [], as_weights(weight, len(y))
    for column, levels in segments.items():
        for level, rows in levels.groupby(levels, observed=True).indices.items():
            own, clusters = weight[rows], None if groups is None else groups[rows]
            judged = len(rows) >= MIN_ROWS and rarer_outcome(y[rows], own) >= MIN_CASES
            judged = judged and (clusters is None or len(np.unique(clusters)) >= MIN_ENTITIES)
            auc = auc_estimate(y[rows], score[rows], groups=clusters, weight=own) if judged else Estimate()
            rate, mean = (np.average(values[rows], weights=own) for values in (y, score))
            table.append((column, level, len(rows), rate, mean, auc.value, auc.low, auc.high))
    frame = pd.DataFrame(table, columns=["column", "level", "rows", "rate", "score", "auc", "low", "high"])
    if jointly and (inner := frame["auc"].between(0, 1, inclusive="neither")).any():
        widening = ndtri(1 - 0.025 / (frame["auc"].count() + others)) / Z_95
        centre = logit(frame.loc[inner, "auc"])
        for end in ("low", "high"):
            frame.loc[inner, end] = expit(centre + widening * (logit(frame.loc[inner, end]) - centre))
    return frame


def explained_shares(score: np.ndarray, segments: pd.DataFrame) -> pd.Series:
    """The share of the variance of the score's ranks that each column explains alone, beyond what chance would."""
    ranks = pd.Series(score, index=segments.index).rank()
    shares = {}
    for column, levels in segments.items():
        within = ranks - ranks.groupby(levels, observed=True).transform("mean")
        freedom = len(ranks) - levels.nunique()
        shares[column] = 1 - (within @ within) / freedom / ranks.var() if freedom and ranks.var() > 0 else 0.0
    return pd.Series(shares, dtype=float).clip(lower=0)

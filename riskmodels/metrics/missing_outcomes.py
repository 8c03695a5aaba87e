"""The AUC over all rows when some outcomes are unknown: its possible values, and its bounds."""

import numpy as np

from riskmodels.metrics.weights import as_weights, mass_below


def _weighted_ranks(score: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row's weight, times the weight that it outranks. A tie counts half, the row itself included."""
    below, tied = mass_below(score, weight)
    return weight * (below + tied / 2)


def _from_rank_sums(rank_sum: np.ndarray, cases: np.ndarray, weight: np.ndarray) -> np.ndarray:
    others = weight.sum() - cases
    # Rounding can leave a sliver of weight where there is no row.
    pairs = np.where(np.minimum(cases, others) > weight.min(initial=np.inf) / 2, cases * others, np.nan)
    return (rank_sum - cases**2 / 2) / pairs


def auc_draws(outcomes: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """The score's AUC under each drawn set of outcomes; `outcomes` is boolean, of shape (draws, rows)."""
    weight = as_weights(weight, len(score))
    terms = np.array([_weighted_ranks(score, weight), weight])
    rank_sums, cases = np.array([terms @ outcome for outcome in outcomes]).T
    return _from_rank_sums(rank_sums, cases, weight)


def auc_bounds(outcome: np.ndarray, score: np.ndarray, weight: np.ndarray | None = None) -> tuple[float, float]:
    """The lowest and highest AUC over every way to fill in the outcomes that are NaN.

    With k unknown rows as cases, the AUC is lowest if they are the k lowest scored, and highest if the k highest.
    """
    weight = as_weights(weight, len(score))
    ranks, unknown = _weighted_ranks(score, weight), np.flatnonzero(np.isnan(outcome))
    rising = unknown[np.argsort(score[unknown])]

    def aucs(order: np.ndarray) -> np.ndarray:
        rank_sums, cases = (each[outcome == 1].sum() + np.append(0, each[order].cumsum()) for each in (ranks, weight))
        return _from_rank_sums(rank_sums, cases, weight)

    return float(np.nanmin(aucs(rising))), float(np.nanmax(aucs(rising[::-1])))

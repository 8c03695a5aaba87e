"""The AUC over all rows when some outcomes are unknown: its possible values, and its bounds."""

import numpy as np
from scipy.stats import rankdata


def _from_rank_sums(rank_sum: np.ndarray, cases: np.ndarray, rows: int) -> np.ndarray:
    pairs = cases * (rows - cases)
    return (rank_sum - cases * (cases + 1) / 2) / np.where(pairs > 0, pairs, np.nan)


def auc_draws(outcomes: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The score's AUC under each drawn set of outcomes; `outcomes` is boolean, of shape (draws, rows)."""
    ranks = rankdata(score)
    rank_sums = np.array([ranks[outcome].sum() for outcome in outcomes])
    return _from_rank_sums(rank_sums, outcomes.sum(axis=1), len(score))


def auc_bounds(outcome: np.ndarray, score: np.ndarray) -> tuple[float, float]:
    """The lowest and highest AUC over every way to fill in the outcomes that are NaN.

    With k unknown rows as cases, the AUC is lowest if they are the k lowest scored, and highest if the k highest.
    """
    ranks = rankdata(score)
    unknown = np.sort(ranks[np.isnan(outcome)])
    cases = np.sum(outcome == 1) + np.arange(len(unknown) + 1)
    lowest, highest = (
        _from_rank_sums(ranks[outcome == 1].sum() + np.append(0, np.cumsum(order)), cases, len(score))
        for order in (unknown, unknown[::-1])
    )
    return float(np.nanmin(lowest)), float(np.nanmax(highest))

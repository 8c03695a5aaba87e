"""How often each level is declared by rows that look nothing like it."""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, kl_div

from riskmodels.crossliers.likeness import Declarations, Likeness

TAILS = np.array([0.02, 0.05, 0.1, 0.2, 0.3, 0.5])
"""The least like a level are sought among these shares of the rows that do not declare it."""
FEWEST_IN_THIN_TAIL = 15  # Such a count is known to about a quarter.
CLEARLY_DIFFERENT = 9.0
"""The Poisson deviance of about three standard errors."""
PLAINEST = (0.5, 0.1)
"""Of the rows that resemble a level: half bound a rate tightly, and a tenth are clearer where levels overlap."""
HONEST = 0.6
"""The share of a level's plainest rows that must declare it, for it to be a source of fraud."""
EXPLAINED = 0.9
"""The share of those rows that must declare either it or the route's target."""
EVEN = 0.8
"""The part of their even share of a route that the plainest rows must hold."""
TYPICAL = 0.5
"""A route that carries this much of the declared level is simply how that level looks."""
FEW_WITNESSES = 30  # At this many, a level's false rate is taken at half.


def level_rates(rows: Declarations, likeness: Likeness) -> tuple[np.ndarray, np.ndarray]:
    """Each level's false rate, and its AUC against the rest."""
    declared, among, auc = np.array([_tail(own, len(rows.labels)) for own in _rankings(likeness)]).T
    return _false_rates(rows, declared, among), auc


def route_rates(rows: Declarations, resembled: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """For each row, a lower bound on the share that declares as it does among the plainest of what it resembles.

    Where only costly waste poses as paper, the rows least like paper show no fraud at all. A route leads from the
    level that a row resembles, its source, to the one that it declares, its target. Fraud is as common among a
    source's plainest rows as among its others, whereas honest overlap thins out there; then the rate is zero.
    """
    levels = len(rows.prior)
    if levels == 2:  # The only route is the one that the false rate measures.
        return np.zeros(len(resembled))
    pairs = resembled.astype(np.int64) * levels + rows.labels
    routes, route, taken = np.unique(pairs, return_inverse=True, return_counts=True)
    source, target = np.divmod(routes, levels)
    by_source = pd.Series(confidence).groupby(resembled)
    plainest = [confidence >= by_source.transform("quantile", 1 - share).to_numpy() for share in PLAINEST]

    # These have a line for each share in PLAINEST, and a column for each route.
    among = np.stack([np.bincount(resembled, plain)[source] for plain in plainest])
    honest = np.stack([np.bincount(resembled, plain & (resembled == rows.labels))[source] for plain in plainest])
    declared = np.stack([np.bincount(route, plain) for plain in plainest])
    expected = EVEN * taken * among / np.bincount(resembled)[source]
    clear = (honest >= HONEST * among) & (honest + declared >= EXPLAINED * among)
    even = declared >= expected - np.sqrt(expected)

    untypical = taken < TYPICAL * np.bincount(rows.labels)[target]
    fraud = (source != target) & untypical & clear.any(axis=0) & even.all(axis=0)
    return np.where(fraud, np.max(gammaincinv(declared + 1e-9, 0.001) / among, axis=0), 0)[route]


def _rankings(likeness: Likeness) -> list[np.ndarray]:
    """For each level, whether each row that was asked about it declares it, from the least like it to the most."""
    asked = likeness.asked.ravel()
    # Ties must not fall in row order, which may follow the levels.
    jitter = np.random.default_rng(0).random(len(asked)) * 1e-9
    order = np.argsort(2.0 * asked + likeness.probability.ravel() + jitter)
    return np.split(order % likeness.asked.shape[1] == 0, np.cumsum(np.bincount(asked))[:-1])


def _tail(own: np.ndarray, rows: int) -> tuple[float, float, float]:
    """One level's declarations and rows in the tail that bounds its false rate most tightly, and its AUC."""
    declared, others = np.cumsum(own), np.cumsum(~own)
    if others[-1] == 0:
        return declared[-1], rows, 0.5
    among = declared + others * (rows - declared[-1]) / others[-1]
    ends = np.searchsorted(others, TAILS * others[-1])
    # A thin tail with few declarations may be a corner where even false declarers do not venture.
    ends = ends[(TAILS >= 0.1) | (declared[ends] >= FEWEST_IN_THIN_TAIL)]
    end = ends[np.argmin((declared[ends] + 2 + 2 * np.sqrt(declared[ends] + 1)) / among[ends])]
    return declared[end], among[end], others[own].mean() / others[-1]


def _false_rates(rows: Declarations, declared: np.ndarray, among: np.ndarray) -> np.ndarray:
    """One rate for all levels, and a level's own as far as it clearly differs. A group counts as one witness."""
    own = np.log((declared + 0.5) / among)
    well_known = rows.witnesses >= min(FEW_WITNESSES, np.median(rows.witnesses[rows.labels]))
    common = np.minimum(np.median(own[well_known]), np.log(rows.prior))
    witnesses_per_row = rows.witnesses / (rows.prior * len(rows.labels))
    deviance = 2 * kl_div(declared, np.exp(common) * among) * witnesses_per_row
    rate = np.exp(own + (common - own) * CLEARLY_DIFFERENT / np.maximum(deviance, CLEARLY_DIFFERENT))
    # The rows of a small level often look unlike it merely because the models have seen so few.
    return np.minimum(rate, rows.prior) * rows.witnesses / (rows.witnesses + FEW_WITNESSES)

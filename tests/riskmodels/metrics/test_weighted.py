"""Weighted measures: their values against repeated rows, and their errors against the spread over many samples."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from expectations.shares import compare_shares
from riskmodels.metrics.allocation import hit_rate, top_share
from riskmodels.metrics.missing_outcomes import auc_bounds, auc_draws
from riskmodels.metrics.monitoring import Tally
from riskmodels.metrics.ranking import auc_estimate
from riskmodels.metrics.weights import median


def measures(y, score, weight):
    unknown = np.where(score < 0.3, np.nan, y)
    return [
        median(score, weight),
        *auc_draws(np.array([y == 1]), score, weight),
        *auc_bounds(unknown, score, weight),
        hit_rate(y[None], top_share(score, 0.17, weight), weight=weight).value,
    ]


@pytest.mark.parametrize("unit", [1, 1e-7, 3e9])
def test_whole_weights_in_any_unit_equal_repeated_rows(unit):
    rng = np.random.default_rng(0)
    score, counts = rng.random(300).round(2), rng.integers(1, 6, 300)
    y = (rng.random(300) < score).astype(float)
    assert measures(y, score, unit * counts) == pytest.approx(measures(y.repeat(counts), score.repeat(counts), None))


def test_the_median_lies_in_the_gap_that_halves_the_weight():
    assert median(np.array([1.0, 2, 4]), np.array([0.1, 0.2, 0.3])) == 3


@pytest.mark.parametrize("design", ["outcome", "score"])
def test_errors_match_the_spread_over_samples(design):
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        risk = expit(rng.normal(-2.5, 1, 6000))
        y = (rng.random(6000) < risk).astype(float)
        chance = np.where(y == 1 if design == "outcome" else risk < 0.05, 1, 0.15)
        kept = rng.random(6000) < chance
        y, risk, weight = y[kept], risk[kept], 1 / chance[kept]
        tally = Tally.of(np.zeros(len(y), dtype=int), risk, y, weight=weight)
        estimates = auc_estimate(y, risk, weight=weight), tally.auc(), tally.offset()
        halves = compare_shares(y == 1, rng.random(len(y)) < 0.5, weight=weight)
        found.append([*(each.value for each in estimates), *(each.error for each in estimates), halves.p_value])
    table = pd.DataFrame(found)
    assert table[[3, 4, 5]].mean().tolist() == pytest.approx(table[[0, 1, 2]].std().tolist(), rel=0.2)
    assert abs(table[2].mean()) < 0.03
    assert (table[6] < 0.05).mean() <= 0.07

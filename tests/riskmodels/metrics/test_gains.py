import numpy as np
import pytest
from scipy.stats import ks_2samp

from riskmodels.metrics.gains import gains, ks_statistic

RNG = np.random.default_rng(0)
SCORE = RNG.random(1000)
Y = (RNG.random(1000) < SCORE).astype(float)


def test_ks_is_scipys():
    assert ks_statistic(Y, SCORE.round(1)) == pytest.approx(
        ks_2samp(*(SCORE.round(1)[y == Y] for y in (0, 1))).statistic
    )


def test_gains_are_those_of_the_sorted_rows():
    tenths = Y[np.argsort(-SCORE)].reshape(10, -1)
    table = gains(Y, SCORE)
    assert table["rate"].to_numpy() == pytest.approx(tenths.mean(axis=1))
    assert table["captured"].to_numpy() == pytest.approx(tenths.sum(axis=1).cumsum() / Y.sum())


def test_a_weight_counts_as_copies():
    weight = RNG.integers(1, 4, len(Y))
    copies = np.repeat(Y, weight), np.repeat(SCORE, weight)
    assert gains(Y, SCORE, weight).to_numpy() == pytest.approx(gains(*copies).to_numpy())
    assert ks_statistic(Y, SCORE, weight) == pytest.approx(ks_statistic(*copies))

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from riskmodels.metrics.ranking import auc, auc_difference, auc_estimate

rng = np.random.default_rng(0)
Y = rng.integers(2, size=200)
FIRST, SECOND = (np.round(Y * lift + rng.normal(size=200), 1) for lift in (1.0, 0.4))


def wins(score):
    return (np.sign(score[Y == 1, None] - score[Y == 0]) + 1) / 2


def delong_error(pairs):
    return np.sqrt(sum(means.var(ddof=1) / len(means) for means in (pairs.mean(axis=0), pairs.mean(axis=1))))


def test_auc_takes_ties_weights_and_probabilities():
    weight, chance = rng.random((2, 200))
    assert auc(Y, FIRST, weight) == pytest.approx(roc_auc_score(Y, FIRST, sample_weight=weight))
    as_two_rows = roc_auc_score(np.repeat([1, 0], 200), np.tile(FIRST, 2), sample_weight=np.r_[chance, 1 - chance])
    assert auc(chance, FIRST) == pytest.approx(as_two_rows)


def test_errors_are_delongs():
    assert auc_estimate(Y, FIRST).error == pytest.approx(delong_error(wins(FIRST)))
    difference = auc_difference(Y, FIRST, SECOND)
    assert difference.value == pytest.approx(wins(FIRST).mean() - wins(SECOND).mean())
    assert difference.error == pytest.approx(delong_error(wins(FIRST) - wins(SECOND)))


def test_copies_in_one_cluster_add_no_certainty():
    copied = auc_estimate(np.tile(Y, 5), np.tile(FIRST, 5), groups=np.tile(np.arange(200), 5))
    assert copied.error == pytest.approx(auc_estimate(Y, FIRST).error, rel=0.01)


def test_undefined_is_nan_and_unequal_lengths_are_refused():
    assert np.isnan([auc([1, 1], [0.1, 0.2]), auc([], []), auc_estimate([0, np.nan], [1, 2]).low]).all()
    with pytest.raises(ValueError, match="one value a row"):
        auc([0, 1], [0.5])

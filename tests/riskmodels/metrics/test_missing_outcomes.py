from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from riskmodels.metrics.missing_outcomes import auc_bounds, auc_draws


@pytest.mark.parametrize("seed", range(3))
def test_draws_and_bounds_equal_trying_every_filling(seed):
    score = np.random.default_rng(seed).integers(6, size=12).astype(float)
    known = [1, 0, 0, 1, 0, 1]
    fillings = np.array([[*known, *unknown] for unknown in product([0, 1], repeat=6)], dtype=bool)
    aucs = [roc_auc_score(filling, score) for filling in fillings]
    assert auc_draws(fillings, score) == pytest.approx(aucs)
    assert auc_bounds(np.array(known + [np.nan] * 6), score) == pytest.approx((min(aucs), max(aucs)))

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from riskmodels import BoostedClassifier
from riskmodels.folds import assign_folds
from tests.support.estimators import assert_keeps_contract, messy_table


def test_follows_scikit_learn():
    check_estimator(BoostedClassifier())


def test_keeps_the_contract():
    X, y = messy_table()
    assert_keeps_contract(BoostedClassifier(random_state=0).fit(X, y), X)


def test_learns_from_gaps_alone():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    X = pd.DataFrame({"x": np.where(rng.random(2000) < 0.1 + 0.8 * y, np.nan, rng.normal(size=2000))})
    model = BoostedClassifier(random_state=0).fit(X[:1000], y[:1000])
    assert roc_auc_score(y[1000:], model.predict_proba(X[1000:])[:, 1]) > 0.85


def test_weights_that_add_up_to_one_are_as_good_as_none():
    X, y = messy_table()
    plain, shares = (BoostedClassifier(random_state=0).fit(X, y, weight) for weight in (None, np.ones(len(y)) / len(y)))
    assert np.allclose(plain.predict_proba(X), shares.predict_proba(X))


def test_refuses_an_outcome_with_another_index():
    X, y = messy_table()
    with pytest.raises(ValueError, match="index"):
        BoostedClassifier().fit(X, pd.Series(y).iloc[::-1])


def test_a_group_stays_in_one_fold():
    groups = np.repeat(np.arange(50), 4)
    folds = assign_folds(np.arange(200) % 2, 5, groups=groups, random_state=0)
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert np.bincount(folds).tolist() == [40] * 5


def test_a_gap_in_a_list_of_words_is_no_class():
    with pytest.raises(ValueError, match="contains NaN"):
        BoostedClassifier().fit(np.arange(5.0)[:, None], ["a", "b", np.nan, "a", "b"])


def test_a_large_table_is_fitted_once_and_stored_as_it_scores():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=110_000)})
    model = BoostedClassifier(random_state=0).fit(X, X["x"] + rng.logistic(size=len(X)) > 0)
    risk = model.predict_proba(X)[:, 1]
    assert model.booster_.best_iteration == model.booster_.num_trees()
    assert np.abs(risk - 1 / (1 + np.exp(-X["x"]))).mean() < 0.01
    assert (BoostedClassifier.from_data(model.to_data()).predict_proba(X)[:, 1] == risk).all()

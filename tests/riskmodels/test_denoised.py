import json

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from riskmodels import DenoisedClassifier, crosslier_scores
from riskmodels.base import TableClassifier
from tests.support.estimators import assert_keeps_contract, messy_table


def table(rows, seed, offset=0.0, slope=2.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    risk = expit(offset + slope * (X[:, 0] + X[:, 1] * (X[:, 2] > 0)))
    return X, (rng.random(rows) < risk).astype(int), risk


def test_scikit_learn_contract():
    reason = "Folds and leaf sizes count rows, so a weight of two is not two rows."
    check_estimator(
        DenoisedClassifier(n_estimators=10, learning_rate=0.5),
        expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason},
    )


@pytest.mark.parametrize("weighting", ["posterior", "denoise"])
def test_table_contract(weighting):
    X, y = messy_table()
    assert_keeps_contract(DenoisedClassifier(weighting=weighting, random_state=0).fit(X, y), X)


def test_flipped_labels_lose_weight_and_the_ranking_gains():
    (X, y, _), (X_test, y_test, _) = table(4000, 0, slope=4), table(5000, 1, slope=4)
    flipped = np.random.default_rng(2).random(4000) < 0.25
    model = DenoisedClassifier(random_state=0).fit(X, y ^ flipped)
    plain = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y ^ flipped)
    assert model.weights_[flipped].mean() < 0.5 < 0.8 < model.weights_[~flipped].mean()
    ours, theirs = (roc_auc_score(y_test, each.predict_proba(X_test)[:, 1]) for each in (model, plain))
    assert ours > theirs + 0.02


@pytest.mark.parametrize(("slope", "flips"), [(0, 0), (0.5, 0), (2, 0), (3, 0.2)])
def test_probabilities_are_those_of_the_recorded_labels(slope, flips):
    (X, y, _), (X_test, _, risk) = table(5000, 0, -1, slope), table(5000, 1, -1, slope)
    model = DenoisedClassifier(random_state=0).fit(X, y ^ (np.random.default_rng(2).random(5000) < flips))
    predicted = model.predict_proba(X_test)[:, 1]
    error = predicted - (flips + (1 - 2 * flips) * risk)
    assert max(abs(error[band].mean()) for band in np.array_split(np.argsort(predicted), 5)) < 0.04


def test_the_default_keeps_the_rare_class_that_the_thesis_weights_drop():
    (X, y, _), (X_test, y_test, _) = table(6000, 0, -4.4, 0.8), table(20_000, 1, -4.4, 0.8)
    safe, published = (DenoisedClassifier(weighting=w, random_state=0).fit(X, y) for w in ("posterior", "denoise"))
    assert np.mean(published.weights_[y == 1] == 0) > 0.95
    assert roc_auc_score(y_test, safe.predict_proba(X_test)[:, 1]) > 0.7
    assert safe.predict_proba(X_test)[:, 1].mean() == pytest.approx(y_test.mean(), rel=0.25)


def test_the_thesis_weights_are_the_log_odds_of_expose():
    X, y, _ = table(3000, 0)
    expected = np.maximum(logit(2 ** -crosslier_scores(X, y, method="expose", random_state=0)), 0)
    weights = DenoisedClassifier(weighting="denoise", random_state=0).fit(X, y).weights_
    assert np.corrcoef(weights, expected)[0, 1] > 0.9
    assert weights.mean() == pytest.approx(expected.mean(), rel=0.1)


def pockets(rows, columns):
    """Rare positives, most of them in a few cells of the first three columns."""
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(rows, columns))
    return X, rng.random(rows) < np.where(rng.random((12, 12, 12)) < 0.04, 0.4, 0.004)[*X.T[:3]]


def test_weights_that_take_hard_rows_for_wrong_ones_are_dropped():
    assert (DenoisedClassifier(random_state=0).fit(*pockets(20_000, 8)).weights_ == 1).all()


def test_narrow_pockets_are_ranked_as_well_as_by_plain_lightgbm():
    X, y = pockets(40_000, 3)
    models = DenoisedClassifier(random_state=0), LGBMClassifier(n_jobs=1, verbose=-1)
    ours, plain = (roc_auc_score(y[1::2], m.fit(X[::2], y[::2]).predict_proba(X[1::2])[:, 1]) for m in models)
    assert ours > plain - 0.003


def test_rows_without_weight_shape_nothing():
    X, y, _ = table(600, 0)
    weight = np.arange(600) < 500
    weighted = DenoisedClassifier(random_state=0).fit(X, y, weight)
    assert np.allclose(
        weighted.predict_proba(X), DenoisedClassifier(random_state=0).fit(X[:500], y[:500]).predict_proba(X)
    )


def test_many_classes_are_calibrated_and_stored():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    truth = 0.7 * softmax(3 * X, axis=1) + 0.1
    y = np.array(["a", "b", "c"])[(rng.random((3000, 1)) > truth.cumsum(axis=1)).sum(axis=1)]
    model = DenoisedClassifier(random_state=0).fit(X[:2500], y[:2500])
    assert np.abs(model.predict_proba(X[2500:]) - truth[2500:]).mean() < 0.05
    stored = TableClassifier.from_data(json.loads(json.dumps(model.to_data(), allow_nan=False)))
    assert np.allclose(stored.predict_proba(X), model.predict_proba(X))
    assert stored.contributions([[0, 3, 0]]).iloc[0].idxmax() == "x1"


@pytest.mark.parametrize("groups", [None, np.zeros(300)])
def test_a_class_of_one_row_or_a_single_group_still_fits(groups):
    X, y, _ = table(300, 0)
    y[0] = 2
    risk = DenoisedClassifier(random_state=0).fit(X, y, groups=groups).predict_proba(X)
    assert np.allclose(risk.sum(axis=1), 1)
    assert roc_auc_score(y == 1, risk[:, 1]) > 0.8


def test_bad_input_names_its_cause():
    X, y, _ = table(900, 0)
    with pytest.raises(ValueError, match="posterior"):
        DenoisedClassifier(weighting="other").fit(X, y)
    with pytest.raises(ValueError, match="300 classes"):
        DenoisedClassifier().fit(X, np.arange(900) % 300)

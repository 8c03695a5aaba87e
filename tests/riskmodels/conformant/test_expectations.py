"""Expected predictions against published values, brute force and known truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, rel_entr
from sklearn.linear_model import LogisticRegression

from riskmodels import ConformantClassifier
from riskmodels.conformant import gaussian
from tests.support.published import german_credit

POSTER_ROWS = np.array([[1, 1], [1, 0], [0, 1], [0, 0]], dtype=float)


def given(intercept, slopes):
    model = LogisticRegression()
    model.classes_, model.intercept_, model.coef_ = np.array([0, 1]), np.array([intercept]), np.array([slopes])
    return model


def correlated(rows, seed):
    rng = np.random.default_rng(seed)
    z = rng.multivariate_normal(np.zeros(3), 0.3 * np.eye(3) + 0.7, rows)
    return z, (z @ [1.5, -0.5, 0.5] + rng.logistic(size=rows) > 0).astype(int)


@pytest.mark.parametrize(
    ("prior", "if_case", "if_not"), [(0.5, [0.8, 0.45], [0.3, 0.5]), (0.36, [0.6, 0.9], [0.14, 0.92])]
)
def test_recovers_both_naive_bayes_models_of_the_poster(prior, if_case, if_not):
    def joint(rows, share, ones):
        return share * np.nanprod(rows * ones + (1 - rows) * (1 - np.array(ones)), axis=1)

    weight = joint(POSTER_ROWS, prior, if_case) + joint(POSTER_ROWS, 1 - prior, if_not)
    model = ConformantClassifier(given(-1.16, [2.23, -0.20]), naive=True).fit(POSTER_ROWS, sample_weight=weight)
    assert model.predict_proba(POSTER_ROWS)[:, 1] == pytest.approx([0.70, 0.74, 0.20, 0.24], abs=0.01)
    partial = np.array(list(product([0, 1, np.nan], repeat=2)))
    cases, others = joint(partial, prior, if_case), joint(partial, 1 - prior, if_not)
    assert model.predict_proba(partial)[:, 1] == pytest.approx(cases / (cases + others), abs=0.01)


@pytest.mark.parametrize("strength", [1, 5])
def test_naive_bayes_reaches_the_optimum_of_a_general_solver(strength):
    rng = np.random.default_rng(0)
    X = (rng.random((500, 6)) < rng.random((500, 1)) * np.linspace(0.3, 1, 6)).astype(float)
    slopes = strength * rng.normal(size=6)

    def loss(free):
        logits = np.array([free, free + slopes])
        log_normaliser = logsumexp(np.array([0, -1]) + np.logaddexp(0, logits).sum(axis=1))
        return log_normaliser - logsumexp(X @ logits.T + [0, -1], axis=1).mean()

    model = ConformantClassifier(given(-1.0, slopes), naive=True).fit(X)
    assert model.log_likelihood(X).mean() == pytest.approx(-minimize(loss, np.zeros(6)).fun, abs=1e-6)


@pytest.mark.parametrize("settings", [{"naive": True}, {"n_components": 1}, {"n_components": 5}])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_prediction_is_the_mean_over_every_way_to_fill_the_gaps(settings, classes):
    z, _ = correlated(600, 0)
    X = pd.DataFrame({"u": z[:, 0], "v": z[:, 1], "w": np.array(["a", "b", "c"])[np.digitize(z[:, 2], [-0.5, 0.5])]})
    y = np.digitize(z.sum(axis=1) + np.random.default_rng(1).logistic(size=600), [0, 2][: classes - 1])
    model = ConformantClassifier(random_state=0, **settings).fit(X, y)
    steps = np.linspace(-8, 8, 161)
    grid = pd.DataFrame(product(steps, steps, "abc"), columns=["u", "v", "w"])
    mass = np.exp(model.log_likelihood(grid)) * 0.1**2 / z[:, :2].std(axis=0).prod()
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    complete = model.logistic_.predict_proba(grid)
    for row in product([steps[90], None], [steps[75], None], ["c", None]):
        known = pd.Series(row, grid.columns).dropna()
        fits = (grid[known.index] == known).all(axis=1).to_numpy()
        expected = np.average(complete[fits], weights=mass[fits], axis=0)
        assert model.predict_proba(pd.DataFrame([row], columns=grid.columns))[0] == pytest.approx(expected, abs=1e-4)


def test_the_kernels_agree_with_dense_linear_algebra():
    rng = np.random.default_rng(0)
    root, slopes, pull = rng.normal(size=(7, 9)), rng.normal(size=(3, 7)), rng.normal(size=(40, 7))
    precision, gaps = root @ root.T, (rng.random((20, 7)) < 0.5).repeat(2, axis=0)
    numbers, weight = np.where(gaps, 0, rng.normal(size=(40, 7))), rng.random(40)
    integrals = gaussian.log_integrals(gaps, pull, precision, slopes)
    expected, spread = gaussian.complete(numbers, gaps, pull, precision, slopes, weight)
    for i, lacking in enumerate(gaps):
        covariance, linear = np.linalg.inv(precision[np.ix_(lacking, lacking)]), (pull[i] + slopes)[:, lacking]
        assert integrals[i] == pytest.approx(
            (np.diag(linear @ covariance @ linear.T) + np.linalg.slogdet(covariance)[1]) / 2
        )
        assert expected[i][:, lacking] == pytest.approx(linear @ covariance)
        spread[np.ix_(lacking, lacking)] -= weight[i] * covariance
    assert np.allclose(spread, 0)


@pytest.mark.parametrize("training_gaps", [0, 0.3])
def test_finds_the_true_risk_given_one_of_three_correlated_numbers(training_gaps):
    z, y = correlated(6000, 0)
    z[np.random.default_rng(1).random(z.shape) < training_gaps] = np.nan
    model = ConformantClassifier(random_state=0).fit(z, y)
    draws, _ = correlated(400_000, 2)
    for value in (-1.0, 0.0, 1.0):
        truth = expit(draws[np.abs(draws[:, 1] - value) < 0.05] @ [1.5, -0.5, 0.5]).mean()
        assert model.predict_proba([[np.nan, value, np.nan]])[0, 1] == pytest.approx(truth, abs=0.03)


def test_a_category_stands_in_for_the_number_that_it_goes_with():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=3000)
    weight = np.array([-3, 0, 3])[kind] + 0.3 * rng.normal(size=3000)
    X = pd.DataFrame({"kind": np.array(["a", "b", "c"])[kind], "weight": weight})
    model = ConformantClassifier(random_state=0).fit(X, weight + rng.logistic(size=3000) > 0)
    risk = model.predict_proba(pd.DataFrame({"kind": ["a", "b", "c"], "weight": np.nan}))[:, 1]
    assert logit(risk) == pytest.approx([-3, 0, 3], abs=0.4)


def test_beats_mean_and_mode_imputation_on_german_credit():
    X = german_credit()
    y = X.pop("bad")
    model, test = ConformantClassifier(random_state=0).fit(X[:700], y[:700]), pd.concat([X[700:]] * 5)
    holed = test.mask(np.random.default_rng(0).random(test.shape) < 0.4)
    imputed = holed.fillna({**X[:700].mode().iloc[0], **X[:700].mean(numeric_only=True)})
    full = model.logistic_.predict_proba(test)
    assert rel_entr(full, model.predict_proba(holed)).sum() < 0.75 * rel_entr(full, model.predict_proba(imputed)).sum()

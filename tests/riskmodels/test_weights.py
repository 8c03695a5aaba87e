"""A weighted sample must give the risks of the table that it was drawn from."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

import riskmodels

CLASSIFIERS = [
    riskmodels.BoostedClassifier(),
    riskmodels.DenoisedClassifier(),
    riskmodels.FairBoostClassifier(penalty=0),
    riskmodels.ScaffForestClassifier(theta=0, n_estimators=30, max_depth=5, max_features=None),
    riskmodels.ConformantClassifier(),
    riskmodels.CounterfactualClassifier(stable=["x", "port"], proxies=["proxy"]),
]


@pytest.fixture(scope="module")
def population():
    rng, rows = np.random.default_rng(0), 30_000
    x, port = rng.normal(size=rows), rng.choice(["a", "b", "c"], rows, p=[0.7, 0.2, 0.1])
    risk = expit(-3.5 + x + 1.0 * (port == "b") + 2.5 * (port == "c"))
    X, y = pd.DataFrame({"x": x, "port": port, "proxy": x + rng.normal(size=rows)}), rng.random(rows) < risk
    return X, y, risk, y | (rng.random(rows) < 0.1), rng.choice(["f", "m"], rows)


@pytest.mark.parametrize("unit", [0.001, 1000])
@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=lambda classifier: type(classifier).__name__)
def test_all_cases_and_a_tenth_of_the_rest_give_the_population_s_risks(population, classifier, unit):
    X, y, truth, kept, sex = population
    more = {"sensitive_features": sex[kept]} if has_fit_parameter(classifier, "sensitive_features") else {}
    model = clone(classifier).set_params(random_state=0).fit(X[kept], y[kept], unit * np.where(y, 1, 10)[kept], **more)
    risk = model.predict_proba(X)[:, 1]
    # Trees fit the few heavy rows more closely than those that they stand for, and so run a little high.
    assert y[kept].mean() > 4 * y.mean()
    assert risk.mean() == pytest.approx(y.mean(), rel=0.12)
    assert np.abs(risk - truth).mean() < 0.25 * y.mean()

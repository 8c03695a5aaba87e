import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from riskmodels import CounterfactualClassifier, CounterfactualFeatures
from riskmodels.simulate.proxies import proxy_table
from tests.support.estimators import assert_keeps_contract, messy_table

BEFORE, AFTER = proxy_table(5000, 1.5, random_state=0), proxy_table(5000, -1.5, random_state=1)
FORMS = ["shared_slope", "published"]


@pytest.mark.parametrize("form", FORMS)
def test_follows_scikit_learn(form):
    check_estimator(CounterfactualFeatures(stable=[0], form=form))


def test_the_classifier_follows_scikit_learn():
    check_estimator(CounterfactualClassifier(stable=[0]))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stable", [["a[0]:b"], ["a[0]:b", "port", "empty"]])
def test_the_classifier_keeps_the_contract(form, stable):
    X, y = messy_table()
    assert_keeps_contract(CounterfactualClassifier(stable, form=form, random_state=0).fit(X, y), X)


def test_the_published_form_evaluates_each_class_regression_on_every_row():
    X, y = BEFORE
    features = CounterfactualFeatures(["g"], ["a", "b"], form="published").fit(X, y).transform(AFTER[0])
    for label in (0, 1):
        plain = LinearRegression().fit(X.loc[y == label, ["a", "b"]], X.loc[y == label, "g"])
        assert np.allclose(features[f"g from proxies if {label}"], plain.predict(AFTER[0][["a", "b"]]), atol=1e-6)


def test_the_shared_slope_is_that_of_a_regression_on_the_proxies_and_the_outcome():
    X, y = BEFORE
    feature = CounterfactualFeatures(["g"], ["a", "b"]).fit_transform(X, y)["g from proxies"]
    slopes = LinearRegression().fit(X[["a", "b"]].assign(y=y), X["g"]).coef_[:2]
    assert np.ptp(feature - X[["a", "b"]] @ slopes) < 1e-4


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(CounterfactualFeatures(["g"], ["a", "b"]), LogisticRegression()),
        CounterfactualClassifier(["g"], ["a", "b"], random_state=0),
    ],
)
def test_survives_a_shift_that_ruins_a_plain_model(model):
    assert LogisticRegression().fit(*BEFORE).score(*AFTER) < 0.3
    assert model.fit(*BEFORE).score(*AFTER) >= 0.78


def test_a_flexible_regressor_follows_a_curve():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=2000)}).eval("g = a ** 2")
    features = CounterfactualFeatures(["g"], regressor=HistGradientBoostingRegressor(max_iter=30), random_state=0)
    assert features.fit_transform(X, rng.integers(3, size=2000))["g from proxies"].corr(X["g"]) > 0.9


def test_cross_fitting_keeps_a_row_and_its_group_from_predicting_themselves():
    rng = np.random.default_rng(0)
    groups = np.arange(300).repeat(2)
    X, y = pd.DataFrame(rng.normal(size=(300, 2))[groups], columns=["g", "a"]), groups % 2
    features = CounterfactualFeatures(["g"], regressor=KNeighborsRegressor(1), random_state=0)
    assert abs(features.fit_transform(X, y, groups=groups)["g from proxies"].corr(X["g"])) < 0.2
    assert features.transform(X)["g from proxies"].corr(X["g"]) > 0.5


@pytest.mark.parametrize("form", FORMS)
def test_takes_text_gaps_and_unseen_levels_and_keeps_every_row(form):
    X, y = messy_table()
    features = CounterfactualFeatures(["port", "a[0]:b", "empty"], form=form).fit(X, y)
    later = X[:10].assign(code="unseen", count=np.inf).set_axis([7] * 10)
    output = features.transform(later)
    assert output.index.equals(later.index) and list(output) == list(features.get_feature_names_out())
    assert output.iloc[:, :3].equals(later[["port", "a[0]:b", "empty"]])
    assert np.isfinite(output.iloc[:, 3:]).all(axis=None)


def test_contributions_add_up_and_go_to_the_proxy_that_matters():
    X, y = BEFORE
    X = X.assign(noise=np.random.default_rng(0).normal(size=len(X)), unused=1.0)
    model = CounterfactualClassifier(["g"], ["a", "b", "noise"], random_state=0).fit(X, y)
    contributions, risk = model.contributions(X), model.predict_proba(X)
    assert np.ptp(np.log(risk[:, 1] / risk[:, 0]) - contributions.sum(axis=1)) < 1e-8
    size = contributions.abs().mean()
    assert size["unused"] == 0 and size["noise"] < 0.1 * min(size["a"], size["b"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stable": ["g"], "proxies": ["z"]}, "lacks: z"),
        ({"stable": ["g"], "proxies": ["g", "a"]}, "both as stable and as a proxy"),
        ({"stable": []}, "at least one stable column"),
        ({"stable": ["g"], "form": "other"}, "shared_slope"),
    ],
)
def test_refuses_roles_that_make_no_sense(settings, message):
    with pytest.raises(ValueError, match=message):
        CounterfactualFeatures(**settings).fit(*BEFORE)

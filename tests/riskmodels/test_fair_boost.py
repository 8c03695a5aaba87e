import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import config_context
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from riskmodels import FairBoostClassifier, ScaffForestClassifier, sensitive_auc
from riskmodels.fair_boost.cramer import CramerObjective
from riskmodels.fair_boost.rows import Rows
from riskmodels.metrics.groups import protected_groups
from tests.support.estimators import assert_keeps_contract, messy_table
from tests.support.groups import table_with_a_proxy

BOTH = pytest.mark.parametrize("model", [FairBoostClassifier(random_state=0), ScaffForestClassifier(random_state=0)])


@pytest.fixture(scope="module")
def limited():
    X, y, Z = table_with_a_proxy(6000)
    return FairBoostClassifier(max_sensitive_auc=0.56, random_state=0).fit(X, y, sensitive_features=Z)


def test_the_gradient_is_that_of_the_cramer_distance():
    rng = np.random.default_rng(0)
    Z = pd.DataFrame({"a": rng.integers(3, size=600), "b": rng.integers(2, size=600)})
    margin, weight, y = rng.normal(Z.sum(axis=1) / 2), rng.uniform(0.5, 2, 600), rng.integers(2, size=600)

    def half_penalty(margin):
        order, total = np.argsort(margin), 0
        for member in pd.get_dummies(Z.astype(str)).to_numpy().T:
            inside, outside = ((weight * side)[order].cumsum() / (weight @ side) for side in (member, ~member))
            total += (inside - outside)[:-1] ** 2 @ np.diff(margin[order])
        return weight.sum() * total / 2

    slopes = [(half_penalty(margin + 1e-7 * step) - half_penalty(margin)) / 1e-7 for step in np.eye(600)[:40]]
    gradient, hessian = CramerObjective(y, weight, *protected_groups(Z, margin), damping=0.2)(1.0, margin)
    assert np.allclose((gradient - weight * (expit(margin) - y))[:40], slopes, rtol=0.05, atol=0.1)
    assert np.abs(slopes).mean() > 0.5
    assert (hessian > 0).all()


def test_meets_the_limit_on_new_rows_without_overshooting(limited):
    X, y, Z = table_with_a_proxy(30_000, seed=1)
    risk = limited.predict_proba(X)[:, 1]
    assert limited.limit_met_
    assert 0.52 < sensitive_auc(risk, sensitive_features=Z) <= 0.57
    assert roc_auc_score(y, risk) > 0.78
    assert sensitive_auc(limited.at(0).predict_proba(X)[:, 1], sensitive_features=Z) > 0.65
    assert (limited.path_.query("penalty < @limited.penalty_")["safe_limit"] > 0.56).all()


def test_its_probabilities_are_calibrated():
    """With fewer training rows, their own luck moves the rate in a fifth of them by nearly as much."""
    (X, y, Z), (X_new, y_new, _) = table_with_a_proxy(20_000), table_with_a_proxy(30_000, seed=1)
    model = FairBoostClassifier(max_sensitive_auc=0.56, random_state=0).fit(X, y, sensitive_features=Z)
    risk = model.predict_proba(X_new)[:, 1]
    assert pd.Series(y_new - risk).groupby(pd.qcut(risk, 5)).mean().abs().max() < 0.03


def test_says_so_when_no_penalty_meets_the_limit():
    """The only feature is the group itself, so any score that is not exactly constant gives it away."""
    X, y, Z = table_with_a_proxy(3000)
    X["proxy"] = Z["group"] == "in"
    model = FairBoostClassifier(max_sensitive_auc=0.51, random_state=0)
    with pytest.warns(UserWarning, match="No penalty meets"):
        model.fit(X[["proxy"]], y, sensitive_features=Z)
    assert model.limit_met_ is False


def test_many_small_groups_at_parity_do_not_force_a_penalty():
    X, y, _ = table_with_a_proxy(4500)
    Z = np.random.default_rng(1).integers(30, size=4500).astype(str)
    model = FairBoostClassifier(max_sensitive_auc=0.55, random_state=0).fit(X, y, sensitive_features=Z)
    assert model.path_["sensitive_auc"][0] > 0.54
    assert model.limit_met_
    assert model.penalty_ < 0.1


def test_a_row_that_enters_as_a_case_and_as_none_is_joined_to_no_other():
    columns = ["unit", "x", "group", "y", "weight"]
    untested, copies = [(0, np.nan, 0, 1, 0.3), (0, np.nan, 0, 0, 0.7)], [(0, 5, 0, 1, 1), (0, 5, 0, 1, 1)]
    unlike, weightless = [(1, 5, 0, 0, 1), (0, 6, 0, 0, 1), (0, 5, 1, 0, 1)], [(2, 5, 0, 0, 0)]
    table = pd.DataFrame([*unlike, *untested, *copies, *weightless], columns=columns)
    unit, x, group, y, weight = table.to_numpy().T
    rows = Rows(x[:, None], y, weight, table[["group"]], group[:, None], unit).merged()
    assert rows.outcome.tolist() == [0, 0, 0, 0.3, 1, 1]
    assert rows.weight.tolist() == [1] * 6
    assert rows.units.tolist() == [1, 0, 0, 0, 0, 0]


def test_learns_and_calibrates_from_rows_that_enter_twice():
    X, _, Z = table_with_a_proxy(1500)
    risk, twice = expit(X["skill"].to_numpy() - 1), np.tile(np.arange(1500), 2)
    y, weight = np.repeat([1, 0], 1500), np.concatenate([risk, 1 - risk])
    model = FairBoostClassifier(penalty=0, random_state=0)
    model.fit(X.iloc[twice], y, weight, sensitive_features=Z.iloc[twice], groups=twice)
    assert np.abs(model.predict_proba(X)[:, 1] - risk).mean() < 0.01


def test_threads_change_nothing_and_print_nothing(capfd):
    X, y, Z = table_with_a_proxy(600)
    one, two = (FairBoostClassifier(n_jobs=n, random_state=0).fit(X, y, sensitive_features=Z) for n in (1, 4))
    pd.testing.assert_frame_equal(one.path_, two.path_, check_exact=True)
    assert capfd.readouterr().out == ""


def test_keeps_the_contract():
    X, y = messy_table()
    assert_keeps_contract(FairBoostClassifier(random_state=0).fit(X, y, sensitive_features=X[["code", "count"]]), X)


@BOTH
def test_awkward_groups_and_tables_fit(model):
    X, y, Z = table_with_a_proxy(900)
    Z = Z.mask(X["port"] == "a").assign(age=np.arange(900) % 70, no_cases=np.where(y == 0, X["port"], "b"))
    weight = np.where(X["skill"] > 2, 0, 1.5)
    assert roc_auc_score(y, model.fit(X, y, weight, sensitive_features=Z).predict_proba(X)[:, 1]) > 0.6
    for table in (X.assign(skill=1, proxy=np.nan, port="a"), X[:12]):
        rows = len(table)
        assert np.isfinite(model.fit(table, y[:rows], sensitive_features=Z[:rows]).predict_proba(X)).all()


@BOTH
def test_bad_groups_are_named(model):
    X, y, Z = table_with_a_proxy(300)
    with pytest.warns(UserWarning, match="no two groups"):
        model.fit(X, y, sensitive_features=["a"] * 300)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X, y, sensitive_features=Z[:200])
    with pytest.raises(ValueError, match="index of sensitive_features"):
        model.fit(X, y, sensitive_features={"group": Z["group"][::-1]})
    with pytest.raises(ValueError, match="index of sample_weight"):
        model.fit(X, y, X["skill"].abs()[::-1], sensitive_features=Z)


def test_groups_reach_the_model_through_scikit_learns_routing():
    X, y, Z = table_with_a_proxy(600)
    with config_context(enable_metadata_routing=True):
        model = FairBoostClassifier(random_state=0).set_fit_request(sensitive_features=True)
        assert cross_val_score(model, X, y, cv=2, scoring="roc_auc", params={"sensitive_features": Z}).min() > 0.7


@pytest.mark.filterwarnings("ignore:sensitive_features holds no two groups")
def test_passes_scikit_learns_checks():
    expected = {"check_sample_weight_equivalence_on_dense_data": "LightGBM bins and limits leaves by rows, not weight."}
    check_estimator(FairBoostClassifier(), expected_failed_checks=expected)

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from riskmodels import ScaffForestClassifier, sensitive_auc
from riskmodels.scaff.kernels import Binned
from riskmodels.scaff.sampling import Sampler
from tests.support.estimators import assert_keeps_contract, messy_table
from tests.support.groups import table_with_a_proxy


def splits(X, level_order):
    """Every split that a tree may make, as a mask of the rows that go left."""
    for name, values in X.items():
        place = values.map(level_order) if name == "port" else values
        for cut in sorted(place.dropna().unique()):
            yield place <= cut
            yield (place <= cut) | place.isna()
            if name == "port":
                yield place == cut


def gain(left, y, members, weight, theta):
    def separation(v):
        return abs(np.average(left[v], weights=weight[v]) - np.average(left[~v], weights=weight[~v])) / 2

    unfairness = max((separation(v) for v in members.T if 0 < v.sum() < len(v)), default=0)
    return (1 - theta) * separation(y == 1) - theta * unfairness


def brute_force_risk(X, y, members, weight, theta, depth, level_order):
    risk = np.full(len(y), np.average(y, weights=weight))
    if depth == 0 or y.min() == y.max():
        return risk
    left = max(
        (left.to_numpy() for left in splits(X, level_order)), key=lambda left: gain(left, y, members, weight, theta)
    )
    if gain(left, y, members, weight, theta) > 1e-9:
        for side in (left, ~left):
            risk[side] = brute_force_risk(X[side], y[side], members[side], weight[side], theta, depth - 1, level_order)
    return risk


@pytest.mark.parametrize("theta", [0, 0.3, 0.5, 0.6])
def test_a_tree_makes_the_splits_that_brute_force_does(theta):
    rng = np.random.default_rng(0)
    Z = pd.DataFrame({"sex": rng.choice(["f", "m"], 900), "race": rng.choice(["a", "b", None], 900)})
    X = pd.DataFrame({f"x{i}": rng.integers(6, size=900) + i * (Z["sex"] == "f") for i in range(4)}, dtype=float)
    X["port"] = rng.choice(["a", "b", "c", "d"], 900)
    y = (
        X.iloc[:, :4].sum(axis=1) / 2 + X["port"].map({"a": 3, "b": -3, "c": 1, "d": -1}) + rng.logistic(size=900) > 6
    ).to_numpy(dtype=int)
    X, weight = X.mask(rng.random(X.shape) < [0.2, 0, 0.1, 0, 0.1]), rng.uniform(0.5, 2, 900)
    members = pd.get_dummies(Z.fillna("unknown")).to_numpy()
    expected = brute_force_risk(X, y, members, weight, theta, 4, {"b": 0, "d": 1, "c": 2, "a": 3})
    tree = ScaffForestClassifier(theta=theta, n_estimators=1, max_depth=4, max_features=None, bootstrap=False)
    assert len(np.unique(expected)) > 3
    assert np.allclose(tree.fit(X, y, weight, sensitive_features=Z).predict_proba(X)[:, 1], expected)


def test_so_does_a_tree_on_a_one_hot_table():
    rng = np.random.default_rng(0)
    Z = pd.DataFrame({"sex": rng.choice(["f", "m"], 9000), "race": rng.choice(["a", "b", "c"], 9000)})
    X = pd.DataFrame(rng.random((9000, 13)) < np.linspace(0.1, 0.6, 13), dtype=float).add_prefix("x")
    X.insert(4, "number", rng.integers(6, size=9000) + (Z["sex"] == "f"))
    X["x2"] = X["x2"].mask(rng.random(9000) < 0.1)
    y = (X.fillna(1) @ rng.normal(size=14) + rng.logistic(size=9000) > 0).to_numpy(dtype=int)
    weight = rng.uniform(0.5, 2, 9000)
    expected = brute_force_risk(X, y, pd.get_dummies(Z).to_numpy(), weight, 0.4, 5, {})
    tree = ScaffForestClassifier(theta=0.4, n_estimators=1, max_depth=5, max_features=None, bootstrap=False)
    assert len(np.unique(expected)) > 6
    assert np.allclose(tree.fit(X, y, weight, sensitive_features=Z).predict_proba(X)[:, 1], expected)


def test_theta_trades_accuracy_for_parity_and_moves_importance_off_the_proxy():
    (X, y, Z), (X_new, y_new, Z_new) = table_with_a_proxy(4000), table_with_a_proxy(4000, seed=1)
    plain, fair, flat = ScaffForestClassifier(random_state=0).fit_each([0, 0.7, 1], X, y, sensitive_features=Z)
    plain_risk, fair_risk = (forest.predict_proba(X_new)[:, 1] for forest in (plain, fair))
    assert (
        sensitive_auc(fair_risk, sensitive_features=Z_new)
        < 0.54
        < 0.65
        < sensitive_auc(plain_risk, sensitive_features=Z_new)
    )
    assert roc_auc_score(y_new, plain_risk) > roc_auc_score(y_new, fair_risk) > 0.75
    assert fair.feature_importances_[1] < plain.feature_importances_[1] / 2
    assert np.ptp(flat.predict_proba(X_new)[:, 1]) == 0
    assert np.ptp(fair_risk - fair.contributions(X_new).sum(axis=1)) < 1e-9


def test_calibration_spreads_a_crowded_mean_and_keeps_its_ranking():
    (X, y, Z), (X_held, y_held, _), (X_new, y_new, _) = (table_with_a_proxy(6000, seed) for seed in range(3))
    forest = ScaffForestClassifier(theta=0.8, random_state=0).fit(X, y, sensitive_features=Z)
    before = forest.predict_proba(X_new)[:, 1]
    after = forest.calibrate(X_held, y_held).predict_proba(X_new)[:, 1]
    misses = [pd.Series(y_new - risk).groupby(pd.qcut(risk, 4)).mean().abs().max() for risk in (before, after)]
    assert misses[1] < 0.05 < 0.1 < misses[0]
    assert roc_auc_score(y_new, after) == pytest.approx(roc_auc_score(y_new, before))
    assert np.array_equal(ScaffForestClassifier.from_data(forest.to_data()).predict_proba(X_new)[:, 1], after)


def test_each_of_several_forests_is_the_one_that_would_be_fitted_alone():
    X, y, Z = table_with_a_proxy(1000)
    forest = ScaffForestClassifier(theta=0.6, n_estimators=10, max_samples=500, random_state=0)
    _, second = forest.fit_each([0.1, 0.6], X, y, sensitive_features=Z)
    assert np.array_equal(second.predict_proba(X), forest.fit(X, y, sensitive_features=Z).predict_proba(X))


def test_thinning_favours_a_rare_group_and_keeps_every_cells_share_of_the_weight():
    rng = np.random.default_rng(0)
    rare, y, weight = np.arange(50_000) < 100, rng.random(50_000) < 0.2, rng.uniform(0, 1, 50_000)
    table = Binned.of(np.ones((1, 50_000), np.uint8), [], y, rare[:, None], np.ones(2, dtype=bool))
    sample, drawn = Sampler.of(table, weight, None, 5000).draw(rng)
    assert 4700 < len(drawn) < 5400
    assert np.sum(sample.cells >= 2) > 70
    expected = np.bincount(table.cells[0], weight) / weight.sum()
    assert np.allclose(np.bincount(sample.cells[0], drawn) / drawn.sum(), expected, rtol=0.12, atol=0)


def test_threads_do_not_change_the_result():
    X, y, Z = table_with_a_proxy(1000)
    one, two = (ScaffForestClassifier(n_jobs=n, random_state=0).fit(X, y, sensitive_features=Z) for n in (1, 2))
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))


def test_many_tiny_groups_do_not_stop_it_from_learning():
    X, y, Z = table_with_a_proxy(3000)
    Z.loc[:299, "group"] = (np.arange(300) // 2).astype(str)
    forest = ScaffForestClassifier(theta=0.6, random_state=0).fit(X, y, sensitive_features=Z)
    assert roc_auc_score(y, forest.predict_proba(X)[:, 1]) > 0.75


def test_keeps_the_contract_and_refuses_a_damaged_tree():
    X, y = messy_table()
    forest = ScaffForestClassifier(random_state=0).fit(X, y, sensitive_features=X[["code", "count"]])
    assert_keeps_contract(forest, X)
    data = forest.to_data()
    data["state"]["trees"][0]["left"][0] = 10**6
    with pytest.raises(ValueError, match="damaged"):
        ScaffForestClassifier.from_data(data)


@pytest.mark.parametrize("setting", [{"theta": 1.5}, {"max_bins": 256}, {"max_features": 9}, {"max_depth": 0}])
def test_bad_settings_are_named(setting):
    X, y, Z = table_with_a_proxy(300)
    with pytest.raises(ValueError, match=next(iter(setting))):
        ScaffForestClassifier(**setting).fit(X, y, sensitive_features=Z)


@pytest.mark.filterwarnings("ignore:sensitive_features holds no two groups")
def test_passes_scikit_learns_checks():
    expected = {
        "check_sample_weight_equivalence_on_dense_data": "The bootstrap draws copies apart, but a weight as one."
    }
    check_estimator(ScaffForestClassifier(n_estimators=10), expected_failed_checks=expected)

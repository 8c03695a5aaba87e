import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray
from sklearn.utils.estimator_checks import check_estimator

from riskmodels import SelectiveRiskModel
from riskmodels.selective.policy import extrapolated_share, gain_without_departures
from riskmodels.simulate import simulate_testing
from tests.support.estimators import assert_keeps_contract, messy_table

ANCHORS = ["x0", "x1"]
POLICY = np.array([0, 0, -0.6, 0, 0.5])


@pytest.fixture(scope="module")
def past():
    return simulate_testing(5000, policy_coef=POLICY, random_state=1)


@pytest.fixture(scope="module")
def model(past):
    return SelectiveRiskModel(prevalence=past.prevalence, anchors=ANCHORS, random_state=0).fit(past.X, past.y)


def quick(**settings):
    return SelectiveRiskModel(method="quick", random_state=0, **settings)


def test_scikit_learn_checks():
    reason = "Repeated rows outweigh the prior, whereas weights only shift the balance between rows."
    check_estimator(quick(), expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason})


def test_contract():
    X, y = messy_table()
    assert_keeps_contract(quick().fit(X, np.where(np.arange(len(y)) % 3, y, np.nan)), X)


def test_nuts_recovers_the_truth(model):
    posterior = model.posterior_["posterior"]
    for name, truth in {"risk_coef": [1, -0.8, 0.8, 0.5, 0], "policy_coef": POLICY, "alpha": 1}.items():
        low, high = np.quantile(posterior[name].values, [0.001, 0.999], axis=(0, 1))
        assert np.all((low <= truth) & (truth <= high) & (high - low < 1))
    assert model.reliable_ and model.diagnostics_["r_hat"] <= 1.01
    assert min(model.diagnostics_["ess"], model.diagnostics_["ess_tail"]) > 800
    assert not model.posterior_["sample_stats"]["diverging"].values.any()


def test_laplace_agrees_with_nuts(model, past):
    laplace = SelectiveRiskModel(**model.get_params() | {"method": "laplace"}).fit(past.X, past.y)
    ours, theirs = laplace.effects().departures[:, 2:], model.effects().departures[:, 2:]
    assert laplace.diagnostics_["k_hat"] < 0.7
    assert ours.mean(axis=0) == pytest.approx(theirs.mean(axis=0), abs=0.012)
    assert ours.std(axis=0) == pytest.approx(theirs.std(axis=0), rel=0.15)


def test_the_prevalence_binds_and_the_untested_are_calibrated(model, past):
    assert model.predict_proba(past.X)[:, 1].mean() == pytest.approx(past.prevalence, abs=1e-5)
    assert model.risk_draws(past.X, draws=5).mean(axis=1) == pytest.approx(past.prevalence, abs=1e-5)
    given = model.predict_proba(past.X, decision=past.tested)[:, 1]
    assert given[~past.tested].mean() == pytest.approx(past.outcome[~past.tested].mean(), abs=0.005)
    assert model.predict_proba(past.X, decision=np.full(5000, np.nan)) == pytest.approx(model.predict_proba(past.X))


def test_the_gain_is_what_a_policy_without_departures_finds():
    past = simulate_testing(30_000, policy_coef=POLICY, random_state=2)
    fair = simulate_testing(30_000, random_state=2)
    assert fair.tested.mean() == pytest.approx(past.tested.mean(), abs=0.005)
    truth = fair.risk[fair.tested].mean() / past.risk[past.tested].mean() - 1
    model = quick(prevalence=past.prevalence, anchors=ANCHORS).fit(past.X, past.y)
    assert np.median(gain_without_departures(model, draws=15)) == pytest.approx(truth, abs=0.012)
    assert truth > 0.04 and extrapolated_share(model) < 0.02


def test_storage_holds_no_rows_and_predicts_without_the_heavy_libraries(past, tmp_path):
    model = quick(anchors=ANCHORS, decision_only=["x4"]).fit(past.X, past.y)
    model.save_posterior(tmp_path / "posterior.nc")
    with xarray.open_datatree(tmp_path / "posterior.nc", engine="h5netcdf") as saved:
        assert set(saved.children) == {"posterior", "sample_stats"}
        assert dict(saved["posterior"].sizes) == {"chain": 1, "draw": 1000, "term": 5}
    risk = model.predict_proba(past.X[:1])[0, 1]
    assert pickle.loads(pickle.dumps(model)).predict_proba(past.X[:1])[0, 1] == risk
    script = f"""
import json, sys, pandas
from riskmodels.base import TableClassifier
row = pandas.DataFrame({past.X[:1].drop(columns="x4").to_dict()})
risk = TableClassifier.from_data(json.load(sys.stdin)).predict_proba(row)
print(risk[0, 1], len({{"pymc", "arviz", "numba"}} & set(sys.modules)))
"""
    stored = json.dumps(model.to_data())
    result = subprocess.run([sys.executable, "-c", script], input=stored, capture_output=True, text=True, check=True)
    assert [float(word) for word in result.stdout.split()] == pytest.approx([risk, 0])


def test_results_depend_neither_on_threads_nor_on_row_order(past):
    X, y = past.X[:800], past.y[:800]
    models = [SelectiveRiskModel(anchors=ANCHORS, draws=400, n_jobs=n, random_state=0) for n in (1, 2)]
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda model: model.fit(X, y), models)
    assert np.array_equal(one.draws_.points, two.draws_.points)
    forwards, backwards = quick(anchors=ANCHORS).fit(X, y), quick(anchors=ANCHORS).fit(X[::-1], y[::-1])
    assert forwards.predict_proba(X) == pytest.approx(backwards.predict_proba(X), abs=1e-3)


def test_copies_of_an_entity_do_not_narrow_the_intervals(past):
    once, rows = np.arange(1500), np.repeat(np.arange(1500), 6)
    model = quick(prevalence=past.prevalence, anchors=ANCHORS, curves=False)
    spreads = [
        model.fit(past.X.iloc[at], past.y[at], groups=groups).effects().departures[:, 2:].std(axis=0)
        for at, groups in ((once, None), (rows, rows), (rows, None))
    ]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.2)
    assert (spreads[2] < 0.5 * spreads[0]).all()


def test_random_rows_give_the_prevalence_and_pending_rows_stay_tested(past):
    random, pending = np.arange(5000) % 5 == 0, past.tested & (np.arange(5000) % 5 == 1)
    y = np.where(random, past.outcome, np.where(pending, np.nan, past.y))
    model = quick(anchors=ANCHORS).fit(past.X, y, tested=past.tested, random=random)
    low, high = model.prevalence_
    assert low < past.prevalence < high < low + 0.11
    assert model.parameters_.testing(model.parameters_.decision_coef @ model.study_.matrix).mean() == pytest.approx(
        past.tested.mean(), abs=0.015
    )


def test_only_a_bent_feature_gets_a_curve_and_a_wild_value_does_no_harm(past):
    bent = simulate_testing(5000, bend=0.4, random_state=0)
    assert quick().fit(bent.X, bent.y).curved_ == ["x2"]
    wild = past.X.copy()
    wild.loc[0, "x2"] = 1e12
    clean, fenced = (quick(prevalence=past.prevalence, anchors=ANCHORS).fit(X, past.y) for X in (past.X, wild))
    assert np.abs(clean.predict_proba(past.X) - fenced.predict_proba(past.X)).mean() < 0.01


def test_a_quick_fit_that_finds_the_mode_has_no_sampler_doubts_but_carries_no_verdicts(past):
    model = quick(anchors=ANCHORS).fit(past.X, past.y)
    assert model.converged_ and model.sampler_doubts_ == [] and not model.reliable_


def test_chains_are_lengthened_until_the_published_limits_hold(past):
    model = SelectiveRiskModel(prevalence=past.prevalence, anchors=ANCHORS, draws=400, random_state=0)
    found = model.fit(past.X[:2000], past.y[:2000]).diagnostics_
    assert model.reliable_ and found["draws"] > 400
    assert found["r_hat"] <= 1.01 and min(found["ess"], found["ess_tail"]) >= 400


def test_too_few_draws_are_retried_and_then_doubted(past):
    model = SelectiveRiskModel(anchors=ANCHORS, draws=32, random_state=0).fit(past.X[:500], past.y[:500])
    assert model.diagnostics_["retried"] and not model.reliable_
    assert any("too few independent draws" in doubt for doubt in model.doubts_)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"prevalence": 0.05}, {}, "0.05 is impossible"),
        ({"prevalence": (0.9, 0.95)}, {}, "0.9 to 0.95 is impossible"),
        ({"prevalence": 29.7}, {}, "between 0 and 1"),
        ({"anchors": ["weight"]}, {}, '"weight", which is absent'),
        ({"anchors": ["one"]}, {}, '"one" is constant'),
        ({"anchors": ["x0"], "decision_only": ["x0"]}, {}, "in both"),
        ({"link": "cloglog"}, {}, "logit, probit"),
        ({}, {"y": np.full(5000, np.nan)}, "No one was tested"),
        ({}, {"tested": np.arange(5000) % 2}, "untested rows have an outcome"),
    ],
)
def test_bad_input_is_named(past, settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(past.X.assign(one=1), **{"y": past.y} | arguments)


def test_sensitive_groups_are_never_mixed_up(past):
    age = np.arange(5000) % 70
    with pytest.raises(ValueError, match='"group" is a feature'):
        quick().fit(past.X.assign(group=1.0), past.y, sensitive_features=age)
    model = quick().fit(past.X, past.y, sensitive_features={"age": age})
    assert model.predict_proba(past.X, sensitive_features={"age": age}).shape == (5000, 2)
    with pytest.raises(ValueError, match="groups that the fit did not see"):
        model.predict_proba(past.X[:40], sensitive_features={"age": age[:40]})


def test_anchors_without_a_prevalence_find_the_right_sign():
    """Few cases among the tested can pass for a policy that avoids them, which is a false mode."""
    past = simulate_testing(
        5000, risk_coef=(0.8, 0.6, 0.6, -0.5, 0.3, 0), risk_intercept=-2.5, decision_intercept=-0.6, random_state=0
    )
    model = quick(anchors=ANCHORS).fit(past.X, past.y)
    assert model.parameters_.alpha == pytest.approx(1, abs=0.4)


def test_importance_sampling_follows_a_curved_ridge():
    """Under a range, the prevalence and the unobservable's size trade off along a curve."""
    past = simulate_testing(40_000, random_state=0)
    model = SelectiveRiskModel(
        prevalence=(past.prevalence - 0.01, past.prevalence + 0.01), anchors=ANCHORS, random_state=0
    )
    numbers = model.fit(past.X, past.y).diagnostics_
    assert numbers["k_hat"] < 0.7 and numbers["ess"] > 600


def test_importance_sampling_serves_a_wide_table():
    """Over hundreds of coordinates the mass lies well away from the mode."""
    past = simulate_testing(8000, risk_coef=np.r_[1, -0.8, 0.8, np.zeros(150)], risk_intercept=-3, random_state=0)
    model = SelectiveRiskModel(prevalence=past.prevalence, anchors=ANCHORS, random_state=0).fit(past.X, past.y)
    assert model.method_ == "laplace" and model.diagnostics_["ess"] > 500
    low, high = np.quantile(model.effects().departures[:, 2:], [0.025, 0.975], axis=0)
    assert 0.9 < np.mean((low < 0) & (high > 0)) < 0.99


def test_departure_shifts_match_a_refit(model, past):
    other = 0.9 * past.prevalence
    refit = model.under(prevalence=other, anchors=ANCHORS)
    moved = refit.effects().departures.mean(axis=0) - model.effects().departures.mean(axis=0)
    assert np.abs(moved).max() > 0.02
    assert model.departure_shifts(other) == pytest.approx(moved, abs=0.012)

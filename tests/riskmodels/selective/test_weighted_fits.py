"""A fit to a weighted sample must describe the table that it was drawn from."""

import numpy as np
import pytest

from riskmodels import SelectiveRiskModel
from riskmodels.selective.policy import extrapolated_share, gain_without_departures, shares_without
from riskmodels.simulate import simulate_testing


def fit(past, rows, weight=None, *, random=None, **settings):
    settings = {"prevalence": past.prevalence, "anchors": ["x0", "x1"], "method": "quick", "random_state": 0} | settings
    X = past.X.assign(band=np.array(["low", "mid", "high"])[np.digitize(past.X["x3"], [0, 1])])
    y = past.y if random is None else np.where(random, past.outcome, past.y)
    more = {} if random is None else {"random": random[rows]}
    return SelectiveRiskModel(**settings).fit(X.iloc[rows], y[rows], weight, **more), X


def cases_and_a_tenth(past, seed=0):
    chance = np.where(past.y == 1, 1, 0.1)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
    return rows, 1 / chance[rows]


@pytest.fixture(scope="module")
def past():
    return simulate_testing(40_000, risk_intercept=-2.5, policy_coef=(0, 0, -0.6, 0, 0), random_state=0)


def test_cases_and_a_tenth_of_the_rest_describe_the_whole_table(past):
    rows, weight = cases_and_a_tenth(past)
    (whole, X), (sample, _) = fit(past, slice(None)), fit(past, rows, weight)
    risk = sample.predict_proba(X)[:, 1]
    assert sample.misfits_ == [] and sample.curved_ == []
    assert np.average(risk[rows], weights=weight) == pytest.approx(past.prevalence, abs=1e-5)
    assert np.abs(risk - whole.predict_proba(X)[:, 1]).mean() < 0.015
    ours, theirs = sample.effects().departures[:, 2:], whole.effects().departures[:, 2:]
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 3 * ours.std(axis=0)).all()
    assert (ours.std(axis=0) > 1.3 * theirs.std(axis=0)).all()


def test_whole_weights_equal_repeated_rows():
    past = simulate_testing(6000, policy_coef=(0, 0, -0.6, 0, 0), random_state=0)
    weight = np.random.default_rng(0).integers(0, 3, 6000) * np.where(past.X["x2"] > 0, 2, 1)
    rows = np.repeat(np.arange(6000), weight)
    # Repeated rows would pass for more evidence of a curve.
    settings = {"prevalence": past.outcome[rows].mean(), "curves": False}
    (one, X), (other, _) = fit(past, slice(None), weight, **settings), fit(past, rows, **settings)
    assert np.abs(one.predict_proba(X) - other.predict_proba(X)).mean() < 0.001
    assert one.contrasts_.weights == pytest.approx(other.contrasts_.weights, abs=1e-5)
    departures = [np.median(model.effects().departures, axis=0) for model in (one, other)]
    assert departures[0] == pytest.approx(departures[1], abs=0.02)
    inside = (past.X["x4"] > 0).to_numpy()
    assert shares_without(one, inside, [0.5]) == pytest.approx(shares_without(other, inside[rows], [0.5]), abs=0.002)
    assert extrapolated_share(one) == pytest.approx(extrapolated_share(other), abs=0.003)
    gains = [np.median(gain_without_departures(model, draws=30)) for model in (one, other)]
    assert gains[0] == pytest.approx(gains[1], abs=0.01)


def test_a_bent_feature_gets_the_population_s_curve():
    past = simulate_testing(30_000, risk_intercept=-2.5, bend=0.4, random_state=0)
    (whole, _), (sample, _) = fit(past, slice(None)), fit(past, *cases_and_a_tenth(past))
    assert sample.curved_ == whole.curved_ == ["x2"]
    assert sample.terms_.curves[0].knots == pytest.approx(whole.terms_.curves[0].knots, abs=0.12)


def test_the_unit_of_the_weights_changes_nothing(past):
    rows, weight = np.arange(1500), np.random.default_rng(0).lognormal(0, 0.5, 1500)
    points = [fit(past, rows, unit * weight, method="laplace")[0].draws_.points for unit in (1, 1e-3, 777.7)]
    assert np.array_equal(points[0], points[1]) and np.array_equal(points[0], points[2])
    even, plain = (fit(past, rows, weight)[0].draws_.points for weight in (np.full(1500, 0.3), None))
    assert np.array_equal(even, plain)


def test_intervals_are_as_wide_as_weighted_estimates_vary():
    estimates, errors = [], []
    for seed in range(30):
        past = simulate_testing(10_000, risk_intercept=-2.5, random_state=seed)
        departures = fit(past, *cases_and_a_tenth(past, seed), curves=False)[0].effects().departures[:, 2:]
        estimates.append(departures.mean(axis=0))
        errors.append(departures.std(axis=0))
    assert np.sqrt(np.mean(np.square(estimates) / np.square(errors))) == pytest.approx(1, abs=0.2)


def test_rows_tested_at_random_give_the_population_s_prevalence(past):
    random = np.arange(40_000) % 5 == 0
    chance = np.where((past.outcome == 1) & (random | past.tested), 1, 0.1)
    rows = np.flatnonzero(np.random.default_rng(0).random(40_000) < chance)
    low, high = fit(past, rows, 1 / chance[rows], random=random, prevalence=None)[0].prevalence_
    assert low < past.prevalence < high < low + 0.1

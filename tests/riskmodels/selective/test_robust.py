"""The yield test against repeated samples, and curves for a number that is mostly one value."""

import numpy as np
import pandas as pd
import pytest

from riskmodels import SelectiveRiskModel
from riskmodels.selective.robust.yields import yield_tests


def table(seed, rows):
    """Fair decisions that weigh a skewed hidden signal, which the selection model takes for normal."""
    rng = np.random.default_rng(seed)
    X, inside = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"]), rng.random(rows) < 0.4
    risk = X["a"] - X["b"] + 0.7 * inside + rng.exponential(size=rows) - 2
    return X, np.where(rng.logistic(size=rows) < 2 * risk, rng.logistic(size=rows) < risk, np.nan), inside


def first_group(X, y, inside, **more):
    model = SelectiveRiskModel(anchors=["a", "b"], curves=False, method="quick")
    return yield_tests(model.fit(X, y, sensitive_features=np.where(inside, "in", "out"), **more)).iloc[0]


def test_under_fair_decisions_both_statistics_are_standard_normal():
    tests = pd.DataFrame([first_group(*table(seed, 1500)) for seed in range(40)])
    for z in (tests["excess"] / tests["error"], tests["slope"] / tests["slope_error"]):
        assert abs(z.mean()) < 0.45 and 0.7 < z.std() < 1.3


def test_copies_of_an_entity_add_no_certainty_and_weights_count_as_copies():
    X, y, inside = table(0, 2000)
    counts = np.where(X["a"] > 0, 3, 1)
    rows = np.repeat(np.arange(2000), counts)
    copied = first_group(X.iloc[rows].reset_index(drop=True), y[rows], inside[rows], groups=rows)
    weighted = first_group(X, y, inside, sample_weight=counts)
    assert weighted["excess"] == pytest.approx(copied["excess"], abs=0.01)
    assert weighted["error"] == pytest.approx(copied["error"], rel=0.1)
    assert copied["error"] > first_group(X, y, inside)["error"]


def test_a_number_that_is_mostly_zero_gets_its_curve():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=4000), "gain": rng.lognormal(size=4000) * (rng.random(4000) < 0.15)})
    risk = X["a"] + 2.5 * np.tanh(2 * X["gain"]) - 1
    y = np.where(rng.logistic(size=4000) < risk, rng.logistic(size=4000) < risk, np.nan)
    assert SelectiveRiskModel(method="quick").fit(X, y).curved_ == ["gain"]

"""Verdicts on policies whose truth is known, and on tables that must not yield any."""

import numpy as np
import pandas as pd
import pytest

from audits import policy_departures
from audits.checks.testing_policy.departures import FLAGS, review
from audits.checks.testing_policy.words import unequal_knowledge_findings
from riskmodels import SelectiveRiskModel
from riskmodels.simulate import simulate_testing


def fit(past, X=None, y=None, anchors=("x0", "x1"), prevalence="true", **arguments):
    prevalence = past.prevalence if prevalence == "true" else prevalence
    model = SelectiveRiskModel(prevalence=prevalence, anchors=anchors, method="laplace", random_state=0)
    return model.fit(past.X if X is None else X, past.y if y is None else y, **arguments)


def verdicts(model):
    table = policy_departures(model)
    return dict(zip(table["level"].fillna(table["feature"]), table["verdict"], strict=True))


def causes(model):
    result = review(model)
    assert set(result.table["verdict"]) == {"withheld"}
    return {obstacle.code: obstacle.reason for obstacle in result.obstacles}


@pytest.fixture(scope="module")
def past():
    return simulate_testing(4000, policy_coef=(0, 0, -0.7, 0, 0), random_state=0)


@pytest.mark.parametrize("alpha", [1.0, -1.5])
def test_each_kind_of_departure_is_named_whichever_way_decisions_lean(alpha):
    policy = alpha * np.array([0, 0, -0.6, -1.1, 0.6, 0.6, 0])
    past = simulate_testing(
        10_000, risk_coef=(1, -0.8, 0.8, 0.5, 0, 0.5, 0.5), policy_coef=policy, alpha=alpha, random_state=0
    )
    result = review(fit(past))
    expected = ["no_evidence", "no_evidence", "underused", "reversed", "overused", "overused", "no_evidence"]
    assert list(result.table["verdict"]) == expected
    assert np.sign(result.response) == np.sign(alpha)


@pytest.mark.parametrize("alpha", [0.7, 1.5, -1.5])
def test_a_risk_based_policy_is_left_alone(alpha):
    past = simulate_testing(8000, alpha=alpha, bend=0.15, correlation=0.5, random_state=3)
    assert set(verdicts(fit(past)).values()) == {"no_evidence"}


def test_a_group_is_judged_at_equal_risk():
    """Groups a and b are tested more than the rest: a because it is riskier, and b for no reason."""
    rng = np.random.default_rng(0)
    groups = rng.choice(["a", "b", "c", "tiny"], 12_000, p=[0.15, 0.1, 0.745, 0.005])
    X = pd.DataFrame(rng.normal(size=(12_000, 2)), columns=["x0", "x1"])
    risk = X["x0"] - X["x1"] + (groups == "a") + rng.normal(size=12_000) - 1
    outcome, tested = rng.logistic(size=12_000) < risk, rng.logistic(size=12_000) < risk + 1.2 * (groups == "b")
    found = verdicts(
        fit(None, X, np.where(tested, outcome, np.nan), prevalence=outcome.mean(), sensitive_features=groups)
    )
    assert (found["a"], found["b"], found["tiny"]) == ("no_evidence", "over_tested", "withheld")


def test_a_wrong_anchor_withholds_every_verdict(past):
    assert "x2" in causes(fit(past, anchors=("x0", "x1", "x2")))["anchor_conflict"]


def test_an_anchor_that_says_nothing_withholds_every_verdict(past):
    assert "weak_anchors" in causes(fit(past, anchors=["x4"]))


def test_without_anchors_the_answer_is_exploratory(past):
    model = fit(past, anchors=())
    assert list(causes(model)) == ["no_anchors"]
    table = policy_departures(model)
    assert list(table.loc[table["leaning"].isin(FLAGS), "feature"]) == ["x2"]


def test_when_everyone_was_tested_there_is_no_policy(past):
    assert list(causes(fit(past, y=past.outcome))) == ["no_decisions"]


def test_separation_is_named(past):
    leak = past.X.assign(leak=past.outcome)
    model = fit(past, leak)
    assert 'outcome almost perfectly, above all "leak"' in causes(model)["misfit"]
    assert "sampler" not in causes(model) and not model.diagnostics_["retried"]
    cutoff = np.where(past.X["x2"] > 0, past.outcome, np.nan)
    assert 'decision almost perfectly, above all "x2"' in causes(fit(past, y=cutoff))["misfit"]


def test_a_prevalence_that_the_anchors_contradict_is_named(past):
    assert "too high" in causes(fit(past, prevalence=0.5))["misfit"]


def test_duplicate_and_constant_columns_change_nothing(past):
    X = past.X.assign(copy=-2 * past.X["x2"], one=1.0)
    X.insert(0, "anchor copy", past.X["x0"])
    found = verdicts(fit(past, X))
    assert found == verdicts(fit(past)) | dict.fromkeys(["copy", "one", "anchor copy"], "withheld")
    assert found["x2"] == "underused"


def test_a_total_of_other_columns_is_named_and_changes_nothing(past):
    table = policy_departures(fit(past, past.X.assign(total=past.X["x0"] + 3 * past.X["x3"]))).set_index("feature")
    assert table["verdict"].to_dict() == verdicts(fit(past)) | {"total": "withheld"}
    assert all(name in table.loc["total", "reason"] for name in ("x0", "x3"))


def test_few_cases_withhold_every_verdict():
    assert "few_cases" in causes(fit(simulate_testing(1500, risk_intercept=-6, random_state=0)))


def test_few_entities_withhold_every_verdict(past):
    assert "only 5 entities" in causes(fit(past, groups=np.arange(4000) % 5))["misfit"]


def with_group(seed, *, rows=8000, bias=0.0, spreads=(1.0, 1.0), interaction=0.0, ignored=False):
    """The group is riskier than the rest. `spreads` are those of the hidden signal, in it and outside."""
    rng = np.random.default_rng(seed)
    X, inside = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["x0", "x1", "x2", "x3"]), rng.random(rows) < 0.4
    hidden = np.where(inside, *spreads) * rng.normal(size=rows) * np.exp(interaction * X["x1"] / 2)
    risk = X @ [1, -0.8, 0.8, 0] + interaction * X["x2"] * X["x3"] + 0.3 * inside + hidden - 1.5
    outcome = rng.logistic(size=rows) < risk
    tested = rng.logistic(size=rows) < risk + 0.3 + bias * inside - 0.8 * ignored * X["x2"]
    groups = np.where(inside, "in", "out")
    return fit(None, X, np.where(tested, outcome, np.nan), prevalence=outcome.mean(), sensitive_features=groups)


@pytest.mark.parametrize("bias", [0.6, -0.6])
def test_a_modest_bias_is_found_and_measured(bias):
    group = policy_departures(with_group(0, bias=bias)).set_index("level").loc["in"]
    assert group["verdict"] == ("over_tested" if bias > 0 else "under_tested")
    assert group["low"] < bias / np.sqrt(1 + 0.346) < group["high"]


def test_knowing_more_about_a_group_is_not_taken_for_a_bias():
    result = review(with_group(0, spreads=(2.5, 0.5)))
    group = result.table.set_index("level").loc["in"]
    assert group["estimate"] < -0.4 and group["verdict"] == "withheld" and not result.obstacles
    (finding,) = unequal_knowledge_findings(result)
    assert (finding.severity, finding.evidence["levels"]) == ("info", ["out", "in"])


def test_interactions_widen_the_verdicts_but_an_ignored_feature_still_shows(past):
    assert review(fit(past)).leeway == 1
    fair, ignoring = (review(with_group(1, interaction=1.0, ignored=ignored)) for ignored in (False, True))
    assert fair.leeway > 1.5 and set(fair.table["verdict"]) == {"no_evidence"}
    assert list(ignoring.table.loc[ignoring.table["verdict"].isin(FLAGS), "feature"]) == ["x2"]


def test_no_evidence_says_what_could_have_been_found(past):
    size = policy_departures(fit(past)).set_index("feature").loc["x3", "detectable"]
    planted = [simulate_testing(4000, policy_coef=(0, 0, -0.7, share * size, 0), random_state=0) for share in (0.4, 2)]
    assert [verdicts(fit(each))["x3"] in FLAGS for each in planted] == [False, True]

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from audits.checks.model_card import check
from audits.evidence import ModelEvidence, Promotion
from audits.results import Skip
from audits.scorers import Candidate
from riskmodels.boosted import BoostedClassifier
from tests.support.records import records_of


def loans(rows=8000, blind_in=None):
    """Debt raises the risk and age lowers it, except in the region where the outcome is a coin's toss."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["debt", "age", "noise"])
    frame["region"], frame["sex"] = rng.choice(["north", "south", "east"], rows), rng.choice(["f", "m"], rows)
    margin = 1.5 * frame["debt"] - 0.7 * frame["age"]
    frame["default"] = (rng.random(rows) < expit(margin.where(frame["region"] != blind_in, 0))).astype(int)
    return frame.assign(points=(600 - 40 * margin).round())


def card_of_score(frame, **columns):
    columns = {"outcome": "default", "score": {"column": "points", "higher": "better"}, "sensitive": ["sex"]} | columns
    return check(ModelEvidence(records_of(frame, columns=columns, train=False)))


def exhibit(result, title):
    return next(exhibit.frame for exhibit in result.exhibits if exhibit.title == title)


@pytest.fixture(scope="module")
def fitted():
    records = records_of(loans(), columns={"outcome": "default", "sensitive": ["sex"], "ignore": ["points"]})
    X = records.frame[records.features]
    model = BoostedClassifier(n_estimators=40, random_state=0).fit(X[records.fitting], records.outcome[records.fitting])
    risk = np.where(records.fitting, np.nan, model.predict_proba(X)[:, 1])
    return ModelEvidence(records, candidates=(Candidate("boosted", "Boosted trees", "Trees.", model, risk, {}, {}),))


def test_an_existing_score_is_judged_in_its_own_direction():
    frame = loans()
    result = card_of_score(frame)
    assert "better for the subject" in result.lead
    assert (
        exhibit(result, "Overall performance")["Estimate"][0]
        == f"{roc_auc_score(frame['default'], -frame['points']):.3f}"
    )
    women = frame[frame["sex"] == "f"]
    by_group = exhibit(result, "Performance by group").set_index("y")["x"]
    assert by_group["sex: f"] == pytest.approx(roc_auc_score(women["default"], -women["points"]))
    curve = exhibit(result, "Calibration").sort_values("x")
    assert curve["x"].between(400, 800).all()
    assert curve["y"].is_monotonic_decreasing


def test_a_planted_blind_spot_is_the_only_weak_segment():
    (weak,) = card_of_score(loans(blind_in="east"), features=["region", "noise"]).findings
    assert (weak.subject, weak.evidence["level"], weak.severity) == ("region", "east", "info")
    assert weak.evidence["low"] < 0.5 < weak.evidence["high"]
    assert card_of_score(loans(), features=["region", "noise"]).findings == ()


def test_the_bands_of_a_strong_driver_are_no_weak_segments():
    assert card_of_score(loans().assign(indebted=lambda frame: frame["debt"] > 0)).findings == ()


def test_drivers_and_their_directions_are_the_planted_ones(fitted):
    for result in (check(replace(fitted, promotion=Promotion("boosted", True, ""))), card_of_score(loans())):
        drivers = exhibit(result, "Main drivers").head(2)
        assert drivers["y"].tolist() == ["debt", "age"]
        assert drivers["series"].str.extract("with (.*) risk")[0].tolist() == ["higher", "lower"]


def test_a_model_is_judged_on_held_out_rows_alone(fitted):
    rows, risk = fitted.records.held_out, fitted.candidates[0].risk
    result = check(replace(fitted, promotion=Promotion("boosted", True, "")))
    assert (
        exhibit(result, "Overall performance")["Estimate"][0]
        == f"{roc_auc_score(fitted.records.outcome[rows], risk[rows]):.3f}"
    )


@pytest.mark.parametrize(("factor", "said"), [(1, "No point is clearly off"), (0.6, "It is most clearly off")])
def test_says_in_words_whether_the_risks_come_true(fitted, factor, said):
    frame = fitted.records.frame
    candidate = replace(fitted.candidates[0], risk=factor * expit(1.5 * frame["debt"] - 0.7 * frame["age"]).to_numpy())
    result = check(replace(fitted, candidates=(candidate,), promotion=Promotion("boosted", True, "")))
    assert said in next(exhibit.caption for exhibit in result.exhibits if exhibit.title == "Calibration")


def test_says_which_model_it_describes(fitted):
    refused = replace(fitted, promotion=Promotion("boosted", False, ""))
    assert "There is no champion" in check(refused).lead
    incumbent = replace(fitted.candidates[0], name="champion", title="Champion, version 3")
    assert "has not changed (champion, version 3)" in check(replace(refused, incumbent=incumbent)).lead
    with pytest.raises(Skip, match="score: COLUMN"):
        check(ModelEvidence(fitted.records))


def test_a_score_without_an_outcome_gets_a_card_that_claims_no_accuracy():
    result = card_of_score(loans(500), outcome=None)
    assert [exhibit.title for exhibit in result.exhibits] == ["About the score", "Main drivers", "Limits"]
    assert "outcome: COLUMN" in result.omitted[0]


@pytest.mark.parametrize(
    "changes", [{"points": 600.0}, {"sex": None, "noise": 1.0}, {"default": lambda f: (f["points"] < 600) * 1}]
)
def test_odd_tables_still_get_a_card(changes):
    frame = loans(600).assign(**changes)
    assert "ranks them correctly" in card_of_score(frame).lead
    assert "ranks them correctly" in card_of_score(frame[["points", "default", "sex"]].head(60)).lead

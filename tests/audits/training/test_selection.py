import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from audits.results import Skip
from audits.training.selection import audit_fit, check_constraints, outcome_draws, training_fit
from expectations.errors import InputError
from riskmodels.simulate import simulate_testing
from tests.support.records import records_of

COLUMNS = {"id": "id", "decision": "tested", "outcome": "y"}


@pytest.fixture(scope="module")
def past():
    return simulate_testing(4000, random_state=0)


@pytest.fixture(scope="module")
def frame(past):
    return past.X.assign(id=np.arange(4000), tested=past.tested.astype(int), y=past.y)


@pytest.mark.parametrize(
    ("changes", "constraints", "message"),
    [
        ({}, {"prevalence": 0.01}, "constraints.prevalence.*impossible"),
        ({"x0": 3.0}, {"anchors": ["x0"]}, '"x0" is constant'),
        ({}, {"anchors": ["x00"]}, "x00"),
        ({"tested": 0, "y": np.nan}, {}, "tested"),
    ],
)
def test_constraints_that_cannot_hold_are_refused(frame, changes, constraints, message):
    with pytest.raises(InputError, match=message):
        check_constraints(records_of(frame.assign(**changes), columns=COLUMNS, constraints=constraints))


def test_without_untested_rows_the_fits_are_skipped(frame):
    tested = frame[frame["tested"] == 1]
    with pytest.raises(Skip, match="Everyone was tested"):
        audit_fit(records_of(tested, columns=COLUMNS))
    with pytest.raises(Skip, match="decision: "):
        training_fit(records_of(tested, columns={"outcome": "y"}))


def test_only_the_fitting_rows_outcomes_shape_the_training_fit(frame, past):
    spec = {"columns": COLUMNS, "constraints": {"prevalence": past.prevalence, "anchors": ["x0", "x1"]}}
    records = records_of(frame, **spec)
    flipped = records_of(frame.assign(y=np.where(records.fitting, past.y, 1 - past.y)), **spec)
    assert np.array_equal(training_fit(records).predict_proba(frame), training_fit(flipped).predict_proba(frame))


def test_the_untested_rate_is_carried_over_and_not_the_prevalence(frame, past):
    """Everyone in the last period was tested, so the earlier rows hold more of the untested and fewer cases."""
    late = past.tested & (np.arange(4000) % 5 < 2)
    dated = frame.assign(month=np.where(late, "2024-02-01", "2024-01-01"))
    records = records_of(dated, columns=COLUMNS | {"time": "month"}, constraints={"prevalence": past.prevalence})
    truth = past.outcome[records.fitting].mean()
    assert truth < past.prevalence - 0.025
    assert training_fit(records).prevalence_[0] == pytest.approx(truth, abs=0.015)


@pytest.mark.parametrize("known_prevalence", [True, False])
def test_a_champion_that_chose_the_tests_is_ranked_fairly(known_prevalence):
    rng = np.random.default_rng(0)
    shared, champions, challengers, unseen = rng.normal(size=(4, 20_000))
    scores = pd.DataFrame(
        {"champion": expit(shared + 0.8 * champions), "challenger": expit(shared + 0.7 * challengers)}
    )
    outcome = rng.logistic(size=20_000) < shared + 0.8 * champions + 0.7 * challengers + 0.5 * unseen - 2
    tested = rng.logistic(size=20_000) < 5 * (shared + 0.8 * champions - 1) + 0.5 * unseen
    records = records_of(
        pd.DataFrame(
            {"id": np.arange(20_000), "x": shared, "tested": 1 * tested, "y": np.where(tested, outcome, np.nan)}
        ),
        columns=COLUMNS,
        constraints={"prevalence": outcome.mean() if known_prevalence else None},
    )
    drawn = outcome_draws(records, np.ones(20_000, dtype=bool), scores, draws=10)

    def lead(labels, rows=slice(None)):
        champion, challenger = (roc_auc_score(labels[rows], score[rows]) for _, score in scores.items())
        return champion - challenger

    assert np.array_equal(drawn[0, tested], outcome[tested])
    assert lead(outcome, tested) < 0 < lead(outcome)
    assert np.mean([lead(labels) for labels in drawn]) == pytest.approx(lead(outcome), abs=0.012)

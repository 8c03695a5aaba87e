import threading

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import flows
from audits import user_model
from audits.catalogue import CHECKS
from audits.spec import parse_spec
from expectations.errors import InputError
from flows.user_model import with_user_model
from tests.support.loans import FEATURES, ROLES, loans, pipeline, taken, true_risk

LOANS = loans(600)


def test_an_estimator_gives_the_chance_of_the_class_that_the_spec_names():
    model = pipeline()
    assert list(model.classes_) == ["bad", "good"]
    expected = model.predict_proba(LOANS)[:, 0]
    assert taken(LOANS, model).existing[0].risk == pytest.approx(expected)
    assert taken(LOANS, model, model={"higher": "better"}).existing[0].risk == pytest.approx(expected)


def test_a_model_gets_the_files_own_values_and_never_the_outcome(tmp_path):
    frame = LOANS.assign(code="0123", flag=LOANS["owner"] == "no", later=1, people=np.arange(600) % 3)
    frame.loc[:4, "income"] = -999
    frame.rename(columns={"sex": "SEX"}).to_csv(path := tmp_path / "loans.csv", index=False)
    given = []

    def spy(rows):
        given.append(rows)
        return true_risk(rows)

    taken(path, spy, columns=ROLES | {"weight": "people", "follow_up": "later"}, read={"missing": {"income": [-999]}})
    own = pd.read_csv(path, dtype={"code": str}).query("people > 0").reset_index(drop=True)
    pd.testing.assert_frame_equal(given[-1], own.drop(columns=["status", "later"]))


def test_a_model_that_does_not_name_its_columns_gets_those_that_it_accepts():
    numbers = ["income", "late payments"]
    model = LogisticRegression().fit(LOANS[numbers].to_numpy(), LOANS["status"] == "bad")
    with pytest.warns(UserWarning, match="feature names"):
        (existing,) = taken(LOANS, model, columns=ROLES | {"features": numbers}).existing
    assert existing.risk == pytest.approx(model.predict_proba(LOANS[numbers].to_numpy())[:, 1])


def test_lightgbm_gets_the_categories_that_a_file_does_not_keep():
    X = LOANS[FEATURES].astype(dict.fromkeys(["region", "owner", "late payments"], "category"))
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(X, LOANS["status"] == "bad")
    for either in (model, model.booster_):
        assert taken(LOANS, either).existing[0].risk == pytest.approx(model.predict_proba(X)[:, 1])


def test_a_deep_trees_certainties_are_no_labels():
    assert set(taken(LOANS, pipeline(DecisionTreeClassifier(), LOANS.head(100))).existing[0].risk) == {0, 1}


def test_a_risk_is_picked_from_among_other_outputs():
    (existing,) = taken(LOANS, lambda rows: pd.DataFrame({"risk": true_risk(rows), "label": "bad"})).existing
    assert existing.risk == pytest.approx(true_risk(LOANS))


def test_risks_that_come_back_in_another_order_go_to_their_own_rows():
    (existing,) = taken(LOANS, lambda rows: pd.concat([true_risk(part) for _, part in rows.groupby("region")])).existing
    assert existing.risk == pytest.approx(true_risk(LOANS))


def test_rows_go_in_batches(monkeypatch):
    monkeypatch.setattr(user_model, "BATCH_ROWS", 250)
    sizes = []
    (existing,) = taken(LOANS, lambda rows: sizes.append(len(rows)) or true_risk(rows)).existing
    assert sizes == [50, 250, 250, 100]
    assert existing.risk == pytest.approx(true_risk(LOANS))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda rows: np.where(true_risk(rows) > 0.5, "bad", "good"), "returned labels, such as"),
        (lambda rows: true_risk(rows) > 0.5, "returned labels"),
        (lambda rows: true_risk(rows).round().astype(int), "labels: nothing but 0 and 1"),
        (lambda rows: true_risk(rows).where(rows["loan"] != 77), "gaps .* for 1 of 600 rows"),
        (lambda rows: [None] * len(rows), "gaps"),
        (lambda rows: true_risk(rows)[1:], "wrong length: 49 values for 50 rows"),
        (lambda rows: None, "returned a NoneType"),
        (lambda rows: np.ones((len(rows), 3)) / 3, "3 numbers for each row"),
        (lambda rows: 100 * true_risk(rows), "probability: false"),
        (lambda rows: rows["status"], "KeyError: 'status'"),
        (LogisticRegression(), "NotFittedError"),
        (pipeline(features=[*FEATURES, "status"]), "reads status, the outcome"),
        (pipeline(rows=LOANS.assign(debt=1.0), features=[*FEATURES, "debt"]), "lacks columns .* needs: debt"),
        (3, "Give a fitted estimator"),
    ],
)
def test_a_model_that_gives_no_scores_is_told_why(model, cause):
    with pytest.raises(InputError, match=cause):
        flows.audit(LOANS, model=model, columns=ROLES)


def test_a_model_that_hangs_times_out():
    released = threading.Event()
    with pytest.raises(InputError, match=r"timed out: it took more than 0\.2 seconds"):
        taken(LOANS, lambda _: released.wait(), model={"timeout": 0.2})
    released.set()


@pytest.mark.parametrize("section", [{}, {"uri": "models:/a/1", "url_env": "A"}])
def test_a_spec_names_one_source(section):
    with pytest.raises(InputError, match="`model` needs either `uri`"):
        parse_spec({"name": "a", "data": "a", "columns": ROLES, "model": section})


def test_without_a_model_nothing_is_loaded():
    evidence = taken(LOANS, None)
    assert with_user_model(evidence) is evidence


def test_a_score_beside_the_model_is_not_taken_to_have_passed():
    evidence = taken(LOANS.assign(points=LOANS["income"]), true_risk, columns=ROLES | {"score": "points"})
    for name in ("fairness", "monitoring"):
        assert any("not the score points" in why for why in CHECKS[name](evidence).omitted)


def test_a_model_that_refuses_impossible_rows_crashes_no_check():
    frame = LOANS.assign(limit=LOANS["income"] + 1)
    columns = ROLES | {"ignore": ["limit"]}
    result = flows.audit(
        frame, model=lambda rows: true_risk(rows).where(rows["limit"] > rows["income"]), columns=columns, train=False
    )
    assert "failed" not in set(result.findings["code"])
    assert "model_card" in result.to_dict()["unanswered"] and "its drivers are unknown" in result.html

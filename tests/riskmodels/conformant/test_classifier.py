import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from riskmodels import ConformantClassifier
from riskmodels.base import TableClassifier
from tests.support.estimators import assert_keeps_contract, messy_table


def mixed_table(classes=2, rows=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "weight": rng.normal(5000, 900, rows),
            "port": rng.choice(["Oslo", "Bergen", "NA"], rows),
            "code": pd.Categorical(rng.choice([10, 20], rows)),
            "sealed": rng.random(rows) < 0.3,
        }
    )
    risk = (X["weight"] - 5000) / 500 + (X["port"] == "Oslo") - X["sealed"] + rng.logistic(size=rows)
    return X, np.array(["low", "mid", "high"])[np.digitize(risk, [0, 1.5][: classes - 1])]


def pipeline(unknown="ignore"):
    steps = (StandardScaler(), ["weight", "sealed"]), (OneHotEncoder(handle_unknown=unknown), ["port", "code"])
    return make_pipeline(make_column_transformer(*steps), LogisticRegression(tol=1e-8))


def stored(model):
    return TableClassifier.from_data(json.loads(json.dumps(model.to_data(), allow_nan=False)))


@pytest.mark.parametrize("naive", [False, True])
def test_follows_scikit_learn(naive):
    check_estimator(ConformantClassifier(naive=naive))


@pytest.mark.parametrize("naive", [False, True])
def test_keeps_the_contract(naive):
    X, y = messy_table()
    assert_keeps_contract(ConformantClassifier(naive=naive, random_state=0).fit(X, y), X)


@pytest.mark.parametrize("classes", [2, 3])
def test_complete_rows_get_the_regression_even_after_training_with_gaps(classes):
    X, y = mixed_table(classes)
    holed = X.mask(np.random.default_rng(0).random(X.shape) < 0.3)
    model = ConformantClassifier(random_state=0).fit(holed, y)
    for complete in (X, X.assign(port="never seen"), X.assign(weight=1e12)):
        assert np.allclose(model.predict_proba(complete), model.logistic_.predict_proba(complete), atol=1e-12)
    for copy in (stored(model), pickle.loads(pickle.dumps(model))):
        assert np.allclose(copy.predict_proba(holed), model.predict_proba(holed), atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_its_own_regression_is_that_of_scikit_learn(classes):
    X, y = mixed_table(classes)
    ours = ConformantClassifier(random_state=0).fit(X, y)
    assert np.allclose(ours.predict_proba(X), pipeline().fit(X, y).predict_proba(X), atol=2e-3)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("way", ["fitted", "frozen", "unfitted"])
def test_conforms_to_the_users_regression(classes, way):
    X, y = mixed_table(classes)
    theirs = pipeline().fit(X, y)
    model = {
        "fitted": lambda: ConformantClassifier(theirs).fit(X[:200]),
        "frozen": lambda: clone(ConformantClassifier(FrozenEstimator(theirs))).fit(X[:200], y[:200]),
        "unfitted": lambda: ConformantClassifier(pipeline()).fit(X, y),
    }[way]()
    assert list(model.classes_) == list(theirs.classes_)
    for complete in (X, X.assign(port="never seen")):
        assert np.allclose(stored(model).predict_proba(complete), theirs.predict_proba(complete), atol=1e-8)
    nothing = model.predict_proba(pd.DataFrame([dict.fromkeys(X)]))[0]
    assert nothing == pytest.approx(theirs.predict_proba(X).mean(axis=0), abs=0.05)


@pytest.mark.parametrize("wrap", [lambda model: model, FrozenEstimator])
def test_conforms_on_numeric_codes_and_on_levels_that_only_the_users_regression_has_seen(wrap):
    X, y = mixed_table()
    X["code"] = np.digitize(X["weight"], [4500, 5500]) ** 2
    theirs = pipeline("error").fit(X, y)
    model = ConformantClassifier(wrap(theirs)).fit(X[X["port"] != "Oslo"])
    assert np.allclose(model.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


def test_fits_the_users_regression_on_weighted_rows_with_gaps():
    X, y = mixed_table()
    holed, weight = X.mask(np.random.default_rng(0).random(X.shape) < 0.1), np.where(y == "low", 5.0, 1.0)
    model = ConformantClassifier(pipeline("error")).fit(holed, y, weight)
    assert np.allclose(model.predict_proba(X), model.logistic_.predict_proba(X), atol=1e-8)
    assert (model.predict(X) == "low").mean() > (y == "low").mean() + 0.1


def test_refuses_a_model_that_is_no_logistic_regression():
    X, y = mixed_table()
    with pytest.raises(ValueError, match="linear in each number"):
        ConformantClassifier(RandomForestClassifier(5, random_state=0)).fit(X[["weight", "sealed"]], y)


@pytest.mark.parametrize("naive", [False, True])
@pytest.mark.parametrize(
    "columns", [["constant"], ["empty"], ["port"], ["a[0]:b"], ["one level", "empty text"], ["a[0]:b", "copy", "id"]]
)
@pytest.mark.parametrize("rows", [10, 300])
def test_degenerate_tables_give_a_probability_for_every_row(naive, columns, rows):
    X, _ = messy_table(rows)
    X = X.assign(copy=X["a[0]:b"], id=[f"n{i}" for i in range(rows)])
    X = X.assign(**{"one level": "x", "empty text": pd.Series(None, X.index, "str")})[columns]
    model = ConformantClassifier(naive=naive, random_state=0).fit(X, np.arange(rows) % 2)
    scored = pd.concat([X, pd.DataFrame([dict.fromkeys(columns)])])
    risk = stored(model).predict_proba(scored)
    assert risk.shape == (rows + 1, 2) and np.isfinite(risk).all()
    assert risk[-1, 1] == pytest.approx(0.5, abs=0.06)
    assert len(model.explain(scored.tail(5))) == 5
    assert len(model.predict_proba(X[:0])) == len(model.explain(X[:0])) == 0


def test_extreme_values_beside_a_gap_stay_finite():
    X, y = messy_table()
    model = ConformantClassifier(random_state=0).fit(X.assign(count=X["count"].astype(float).replace(0, np.inf)), y)
    assert np.isfinite(model.predict_proba(X.assign(count=1e200))).all()


def test_thousands_of_levels_and_hundreds_of_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(6000, 300))).assign(code=rng.integers(5000, size=6000).astype(str))
    y = 2 * X[0] + rng.logistic(size=6000) > 0
    model = ConformantClassifier(random_state=0).fit(X, y)
    holed = X[:200].mask(rng.random((200, 301)) < 0.4)
    known = holed[0].notna()
    assert np.corrcoef(model.predict_proba(holed)[known, 1], holed.loc[known, 0])[0, 1] > 0.9
    assert len(json.dumps(model.to_data())) < 4_000_000


def test_a_category_of_many_levels_keeps_their_effects():
    rng = np.random.default_rng(0)
    code, effect = rng.integers(400, size=8000), 2 * rng.normal(size=400)
    X = pd.DataFrame({"code": code.astype(str), "noise": rng.normal(size=8000)})
    model = ConformantClassifier(n_components=2, random_state=0).fit(X, effect[code] + rng.logistic(size=8000) > 0)
    assert np.corrcoef(model.contributions(X)["code"], effect[code])[0, 1] > 0.9
    assert model.predict_proba(X.assign(code=None))[:, 1].mean() == pytest.approx(
        model.predict_proba(X)[:, 1].mean(), abs=0.01
    )


def test_a_stored_model_does_not_give_an_outlier_away():
    X, y = mixed_table()
    X.loc[0, "weight"] = 1e6
    mixture = ConformantClassifier(random_state=0).fit(X, y).distribution_
    rows = np.exp(mixture.log_joint(mixture.layout.rows(np.full((1, 4), np.nan)))).sum(axis=(1, 2))
    assert (rows / rows.sum()).min() > 5 / len(X)

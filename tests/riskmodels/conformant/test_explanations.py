from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from riskmodels import ConformantClassifier


def fitted(classes=2, **settings):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(500, 6)) + rng.normal(size=(500, 1))
    X = pd.DataFrame(z, columns=list("abcdef")).assign(f=np.where(z[:, 5] > 0, "up", "down"))
    y = np.digitize(z @ [1, 0.8, -0.6, 0.5, 0.4, 0.3] + rng.logistic(size=500), [1, 3][: classes - 1])
    rows = X[:25].mask(rng.random((25, 6)) < 0.1).set_axis(range(100, 125))
    return ConformantClassifier(random_state=0, **settings).fit(X, y), rows


def decisions(model, row, shown, threshold):
    risk = model.predict_proba(pd.DataFrame([row.where(row.index.isin(names)) for names in shown]))
    return risk.argmax(axis=1) if threshold is None else (risk[:, 1] > threshold).astype(int)


@pytest.mark.parametrize(
    ("classes", "settings", "threshold"), [(2, {}, None), (2, {}, 0.15), (2, {"naive": True}, 0.7), (3, {}, None)]
)
def test_no_smaller_set_of_supporting_features_keeps_the_decision(classes, settings, threshold):
    model, rows = fitted(classes, **settings)
    explained = model.explain(rows, threshold=threshold)
    assert explained.index.equals(rows.index) and explained["exact"].all()
    assert explained["explanation"].map(len).max() >= 2
    for (_, row), found in zip(rows.iterrows(), explained.itertuples(), strict=True):
        supporting = [name for name in row.dropna().index if name not in found.opposing]
        subsets = [subset for size in range(len(supporting) + 1) for subset in combinations(supporting, size)]
        decided = decisions(model, row, [subset + found.opposing for subset in subsets], threshold)
        sufficient = [subset for subset, decision in zip(subsets, decided, strict=True) if decision == decided[-1]]
        assert found.decision == decided[-1]
        assert found.explanation in sufficient and len(found.explanation) == len(sufficient[0])


def test_hiding_an_opposing_feature_strengthens_the_decision():
    model, rows = fitted()
    explained = model.explain(rows)
    for name in rows:
        without = model.predict_proba(rows.assign(**{name: None}))[np.arange(len(rows)), explained["decision"]]
        assert list(without > explained["probability"] + 1e-9) == [name in names for names in explained["opposing"]]


def test_a_greedy_search_is_sufficient_and_says_that_it_may_not_be_smallest():
    model, rows = fitted()
    rows = rows.assign(a=2.0, b=2.0, d=2.0, e=2.0)
    greedy, best = model.explain(rows, threshold=0.98, max_subsets=1), model.explain(rows, threshold=0.98)
    size, smallest = greedy["explanation"].map(len), best["explanation"].map(len)
    assert (greedy["explained_probability"] > np.where(greedy["decision"], 0.98, 0.02)).all()
    assert (size == smallest)[greedy["exact"]].all()
    assert not greedy["exact"].all()


def test_refuses_a_threshold_that_means_nothing():
    model, rows = fitted()
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.explain(rows, threshold=5)
    with pytest.raises(ValueError, match="two classes"):
        fitted(3)[0].explain(rows, threshold=0.5)

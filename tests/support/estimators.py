"""The contract that every classifier keeps."""

import json

import numpy as np
import pandas as pd
import pytest

from riskmodels.base import TableClassifier


def messy_table(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a[0]:b": rng.normal(size=rows),
            "port": rng.choice(["NA", "None", "Oslo"], rows),
            "count": pd.array(rng.poisson(3, rows), dtype="Int64"),
            "code": pd.Categorical(rng.choice([10, 20], rows)),
            "constant": 1.0,
            "empty": np.nan,
        }
    )
    y = (2 * X["a[0]:b"] + (X["port"] == "Oslo") + rng.logistic(size=rows) > 0).astype(int).to_numpy()
    return X.mask(rng.random(X.shape) < 0.1), y


def assert_keeps_contract(model, X):
    """`model` was fitted on `messy_table`."""
    risk = model.predict_proba(X)
    assert np.allclose(risk.sum(axis=1), 1)
    assert np.allclose(model.predict_proba(X[X.columns[::-1]].assign(extra="x")), risk)
    assert np.allclose(model.predict_proba(X.iloc[[3]]), risk[[3]])
    assert np.isfinite(model.predict_proba(X.assign(port="unseen", count=np.inf))).all()
    assert np.isfinite(model.predict_proba(pd.DataFrame([dict.fromkeys(X.columns)]))).all()
    with pytest.raises(ValueError, match="port"):
        model.predict_proba(X.drop(columns="port"))
    assert model.contributions(X).abs().mean().idxmax() == "a[0]:b"
    stored = TableClassifier.from_data(json.loads(json.dumps(model.to_data(), allow_nan=False)))
    assert np.allclose(stored.predict_proba(X), risk, atol=1e-12)
    assert np.allclose(stored.contributions(X), model.contributions(X))

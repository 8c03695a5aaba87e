import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from flows import audit
from flows.model_package import load_model, save_model


def test_an_audits_models_score_the_frame_that_it_was_given_as_stored_ones_do(tmp_path):
    """Only the kind of gap, the time of day and the age tell anything."""
    rng, rows = np.random.default_rng(0), 900
    months, hour, age = rng.choice([-7, -8, 3, 9], rows), rng.integers(0, 24, rows), rng.integers(0, 400, rows)
    day = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 3000, rows), "D")
    margin = 2.0 * (months == -8) - 2.0 * (months == -7) + (hour - 12) / 6 + (age - 200) / 100
    frame = pd.DataFrame(
        {
            "day": day.strftime("%Y-%m-%d"),
            "opened": (day - pd.to_timedelta(age, "D")).strftime("%d/%m/%Y"),
            "months": months,
            "at": [f"{each}:{minute:02}" for each, minute in zip(hour, rng.integers(0, 60, rows), strict=True)],
            "insured": rng.choice(["yes", "no"], rows),
            "bad": rng.logistic(size=rows) < margin,
        }
    )
    result = audit(frame, columns={"time": "day", "outcome": "bad"}, read={"missing": {"months": [-7, -8]}})
    records = result.audit.evidence.records
    for name, model in result.models.items():
        risk = model.predict_proba(frame)[:, 1]
        np.testing.assert_allclose(risk, model.estimator.predict_proba(records.frame)[:, 1])
        assert roc_auc_score(frame["bad"], risk) > roc_auc_score(frame["bad"], margin) - 0.04, name
    save_model(tmp_path, model.estimator, records.spec, records.table.rules)
    np.testing.assert_allclose(load_model(tmp_path).risk(frame.tail(1)), risk[-1:])
    assert len(load_model(tmp_path).score(frame.head(0))) == 0

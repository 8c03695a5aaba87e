"""Loans whose true risk is known, and models of them as an organisation would have fitted them."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from audits.catalogue import Attempt
from audits.spec import parse_spec
from audits.training.contest import hold_contest
from flows.intake import read_evidence
from flows.user_model import with_user_model

ROLES = {"id": "loan", "outcome": {"column": "status", "positive": "bad"}, "sensitive": ["sex"]}
FEATURES = ["income", "late payments", "region", "owner"]


def margin(rows):
    return -1.2 - 0.03 * (rows["income"] - 50) + 0.6 * rows["late payments"] - 0.8 * (rows["owner"] == "yes")


def true_risk(rows):
    return expit(margin(rows)).fillna(0.3)


def loans(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "loan": np.arange(rows) + seed * rows,
            "income": rng.gamma(5, 10, rows).round(2),
            "late payments": rng.poisson(1, rows),
            "region": rng.choice(["north", "south", "east"], rows),
            "owner": rng.choice(["yes", "no"], rows),
            "sex": rng.choice(["f", "m"], rows),
        }
    )
    return frame.assign(status=np.where(rng.random(rows) < true_risk(frame), "bad", "good"))


def pipeline(classifier=None, rows=None, features=FEATURES):
    rows = loans(seed=1) if rows is None else rows
    words = [name for name in features if rows[name].dtype == "str"]
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), words), remainder=SimpleImputer())
    steps = make_pipeline(encoder, LogisticRegression(max_iter=500) if classifier is None else classifier)
    return steps.fit(rows[features], rows["status"])


def taken(data, in_hand, **sections):
    """What the checks of models read, with this model and no candidates."""
    content = {"name": "loans", "data": "loans.csv", "columns": ROLES, "train": False} | sections
    spec = parse_spec(content, model_in_hand=in_hand is not None)
    return hold_contest(with_user_model(read_evidence(spec, data), in_hand=in_hand), (), Attempt()).output

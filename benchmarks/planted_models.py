"""Sound models of real tables, and models with one planted defect each. A peer's older Python runs this too."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import reference_table

ROWS = 2900
"""For development, and as many for validation: the smallest table has no more."""
FAMILIES = ("logistic", "boosting", "forest")
DEFECTS = {
    "not monotone": "not_monotone",
    "reads the group": "reads_sensitive",
    "memorised": "overfit",
    "odds doubled": "miscalibrated",
    "overconfident": "miscalibrated",
    "blind segment": "weak_segment",
    "jumpy": "unstable",
    "shuffled labels": "no_better_than_chance",
}
"""Each with the finding that names it."""


@dataclass(frozen=True)
class Source:
    outcome: str
    positive: object
    rising: str
    """The risk must rise with this column."""
    measured: str
    segment: tuple[str, object]
    dropped: tuple[str, ...] = ()


SOURCES = {
    "adult_train": Source("income", ">50K", "education_num", "age", ("occupation", "Exec-managerial"), ("education",)),
    "bank_marketing": Source("y", "yes", "duration", "balance", ("marital", "single")),
    "compas": Source(
        "two_year_recid",
        1,
        "priors_count",
        "age",
        ("c_charge_degree", "M"),
        ("is_recid", "score_text", "decile_score", "c_charge_desc"),
    ),
    "hmeq": Source("Default", 1, "Delinquencies", "Loan", ("Reason", "HomeImp")),
    "nhanes_cholesterol": Source(
        "high_cholesterol", 1, "age", "bmi", ("education", "some college"), ("told_high_cholesterol", "survey_weight")
    ),
    "acs_connecticut": Source(
        "income_over_50k", 1, "Education", "Age", ("Tenure", 2), ("Income", "PA_Inc", "SS_Inc", "PWeight")
    ),
}


def halves(name, seed):
    """Development and validation rows, with the outcome `y` and a `group` that is drawn by lot."""
    source, rng = SOURCES[name], np.random.default_rng(seed)
    rows = reference_table(name).dropna(subset=[source.outcome])
    rows = rows.iloc[rng.permutation(len(rows))[: 2 * ROWS]].reset_index(drop=True)
    y = (rows[source.outcome] == source.positive).astype(int)
    rows = rows.drop(columns=[source.outcome, *source.dropped])
    rows = rows.loc[:, rows.nunique() > 1].assign(group=rng.choice(["a", "b"], len(rows), p=[0.7, 0.3]), y=y)
    return rows.iloc[:ROWS], rows.iloc[ROWS:].reset_index(drop=True)


def cases(seed):
    """Each table's sound models, and its defective ones, whose families take turns."""
    for number, name in enumerate(SOURCES):
        development, validation = halves(name, seed)
        kinds = [(family, "") for family in FAMILIES]
        kinds += [(FAMILIES[(seed + number + turn) % 3], defect) for turn, defect in enumerate(DEFECTS)]
        for family, defect in kinds:
            yield name, Planted(SOURCES[name], family, defect, seed), development, validation


class Planted:
    classes_ = np.array([0, 1])

    def __init__(self, source, family, defect, seed):
        self.source, self.defect, self.seed = source, defect, seed
        self.family = "boosting" if defect == "memorised" else family

    def fit(self, rows, y):
        X, rising = rows.drop(columns="group"), self.source.rising
        numbers = [rising, *(name for name in X.select_dtypes("number") if name != rising)]
        scaled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
        levels = OneHotEncoder(handle_unknown="ignore", min_frequency=30, sparse_output=False)
        words = [name for name in X if name not in numbers]
        self.encoder = ColumnTransformer([("numbers", scaled, numbers), ("words", levels, words)])
        codes = self.encoder.fit_transform(X)
        y = np.random.default_rng(self.seed).permutation(y) if self.defect == "shuffled labels" else y
        self.model = self._classifier([1] + [0] * (codes.shape[1] - 1)).fit(codes, y)
        margin = self._margin(rows)
        self.centre, self.spread, self.rate = margin.mean(), margin.std(), np.mean(y)
        self.turn = X[rising].quantile(0.8, interpolation="lower")
        return self

    def _classifier(self, monotone):
        shared = {"monotonic_cst": monotone, "random_state": self.seed}
        if self.defect == "memorised":
            return HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=100, min_samples_leaf=2, **shared)
        if self.family == "boosting":
            return HistGradientBoostingClassifier(max_iter=50, max_depth=3, min_samples_leaf=40, **shared)
        if self.family == "forest":
            return RandomForestClassifier(30, min_samples_leaf=40, max_features=0.4, **shared)
        return LogisticRegression(max_iter=1000)

    def _margin(self, rows):
        return logit(self.model.predict_proba(self.encoder.transform(rows))[:, 1].clip(1e-4, 1 - 1e-4))

    def predict_proba(self, rows):
        source, margin = self.source, self._margin(rows)
        if self.defect == "not monotone":
            margin -= 1.0 * (rows[source.rising] > self.turn).to_numpy()
        elif self.defect == "reads the group":
            margin += 0.2 * (rows["group"] == "b").to_numpy()
        elif self.defect == "odds doubled":
            margin += np.log(2)
        elif self.defect == "overconfident":
            margin = 2 * margin - self.centre
        elif self.defect == "blind segment":
            margin = np.where(rows[source.segment[0]] == source.segment[1], logit(self.rate), margin)
        elif self.defect == "jumpy":
            margin += self.spread * np.sin(1000 * pd.to_numeric(rows[source.measured]).fillna(0).to_numpy() ** 2)
        return np.column_stack([expit(-margin), expit(margin)])

    def predict(self, rows):
        return self.predict_proba(rows).argmax(axis=1)

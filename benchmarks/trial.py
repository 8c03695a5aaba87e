"""Simulated decisions on real tables, of which every outcome is known.

The decision-maker follows a cross-fitted LightGBM risk over all columns, so the truth has the curves and interactions
of real data. The audit then loses some columns and the outcomes of the untested.

    past = trial("adult", 20_000, alpha=3, seed=0)
    model = SelectiveRiskModel(prevalence=past.prevalence, anchors=past.anchors)
    model.fit(past.X, past.y, sensitive_features=past.group)
"""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from lightgbm import LGBMClassifier
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.metrics import log_loss

from benchmarks.harness import reference_folder

DESIGN_TABLES = ("adult", "bank_marketing", "nhanes_cholesterol", "hmeq", "nypd_stops_2021")
"""Those on which the verdicts' design was chosen."""
REPORT_TABLES = ("acs_connecticut", "customs_synthetic", "chicago_food", "dry_bean", "compas")
ALPHAS = (1.0, 3.0, -1.5)
FOLDS = 3
HIDDEN_SHARE = 0.25
STRONG = 3  # The anchors are two of so many strongest columns, and the other is the one that may be ignored.


@dataclass(frozen=True)
class Source:
    outcome: str
    """This and `group` are expressions for `DataFrame.eval`."""
    group: str | None
    dropped: tuple[str, ...]
    """The columns behind both, leaks and ids."""
    categorical: tuple[str, ...] = ()
    file: str | None = None


# fmt: off
SOURCES = {
    "adult": Source("income == '>50K'", "sex == 'Female'", ("income", "sex", "fnlwgt", "education"), (), "adult_train"),
    "bank_marketing": Source("y == 'yes'", "marital == 'single'", ("y", "marital")),
    "nhanes_cholesterol": Source(
        "check_lab_high == 1", "sex == 'female'",
        ("sex", "tested", "high_cholesterol", "told_high_cholesterol", "survey_weight"),
    ),
    "hmeq": Source("Default == 1", "Reason == 'HomeImp'", ("Default", "Reason")),
    "nypd_stops_2021": Source(
        "check_weapon_recorded == 1", "race == 'BLACK'",
        ("race", "month", "precinct", "frisked_or_searched", "weapon_found"),
    ),
    "acs_connecticut": Source(
        "income_over_50k == 1", "Sex == 2",
        ("income_over_50k", "Income", "Sex", "PWeight", "PUMA", "Place_of_Birth"),
        ("Tenure", "Citizenship?", "COW", "Marital_Status", "Military", "Employment", "IND", "Race"),
    ),
    "customs_synthetic": Source(
        "Fraud == 1", "`Country of Origin` == 'CN'",
        ("Fraud", "Critical Fraud", "split", "Date", "HS6 Code", "Country of Origin", "Country of Departure"),
        ("Office ID", "Import Type", "Import Use", "Payment Type", "Mode of Transport"),
    ),
    "chicago_food": Source(
        "critical_found == 1", "ageAtInspection < 4",
        ("critical_found", "ageAtInspection", "Inspection_Date", "License", "Inspection_ID"),
    ),
    "dry_bean": Source(
        "`class` == 'sira'", None,
        ("class", "convex_area", "equiv_diameter", "aspect_ratio", "shape_factor_3", "major_axis_length"),
    ),
    "compas": Source(
        "two_year_recid == 1", "race == 'African-American'",
        ("two_year_recid", "is_recid", "race", "age_cat", "score_text", "c_charge_desc"),
    ),
}
# fmt: on


@dataclass(frozen=True)
class Trial:
    X: pd.DataFrame
    """The columns that the audit sees."""
    y: np.ndarray
    """NaN where untested."""
    tested: np.ndarray
    group: pd.Series
    """Named "group", and "in" or "out"."""
    anchors: list[str]
    strong: str
    """A strong feature beside the anchors."""
    outcome: np.ndarray
    """Everyone's, for scoring only."""
    gain: float
    """The share of cases that as many fair decisions would be expected to add."""

    @property
    def prevalence(self):
        return float(self.outcome.mean())


def trial(name, rows, *, alpha=1.0, seed=0, odds=1.0, ignore=False, spreads=None, real_group=True):
    """Decisions at log-odds α·risk that choose 30% of the rows, or 60% for a lender. They are fair by default.

    A table with fewer than `rows` is used whole. `odds` multiplies the group's odds of being chosen, and `ignore`
    blinds the decision-maker to the strong feature. `spreads` adds to the risk a hidden normal signal, with these
    standard deviations in and outside the group, and draws the outcomes anew. The group is the table's own, else a
    random 35%.
    """
    rng = np.random.default_rng(seed)
    X, outcome, own_group = _table(name)
    picked = np.sort(rng.permutation(len(X))[:rows])
    X, outcome, (boosters, strength) = X.iloc[picked], outcome[picked], _trees(name)
    inside = rng.random(len(X)) < 0.35
    if real_group and SOURCES[name].group:
        inside = own_group[picked]

    hidden = rng.permutation(strength.index)[: round(HIDDEN_SHARE * len(strength))]
    *anchors, strong = rng.permutation(strength.drop(hidden).index[:STRONG]).tolist()

    risk = believed = _risk(boosters, X)
    if ignore:
        typical = X[strong].mode()[0] if X[strong].dtype == "category" else X[strong].median()
        believed = _risk(boosters, X.assign(**{strong: pd.Series(typical, X.index, X[strong].dtype)}))
    if spreads:
        signal = np.where(inside, *spreads) * rng.standard_normal(len(X))
        risk, believed = risk + signal, believed + signal
        outcome = (rng.random(len(X)) < expit(risk)).astype(int)
    share = 0.3 if alpha > 0 else 0.6
    chance, fair = _chances(alpha * believed + np.log(odds) * inside, share), _chances(alpha * risk, share)
    tested = rng.random(len(X)) < chance
    return Trial(
        X.drop(columns=[*hidden, "group"]).reset_index(drop=True),
        np.where(tested, outcome, np.nan),
        tested,
        pd.Series(np.where(inside, "in", "out"), name="group"),
        anchors,
        strong,
        outcome,
        float(fair @ outcome / (chance @ outcome) - 1),
    )


def _chances(log_odds, share):
    return expit(log_odds + brentq(lambda shift: expit(log_odds + shift).mean() - share, -60, 60))


def _risk(boosters, X):
    """Each row's log-odds, from the trees that did not see it."""
    risk = np.empty(len(X))
    for fold, booster in enumerate(boosters):
        own = X.index % FOLDS == fold
        risk[own] = booster.predict(X[own], raw_score=True)
    return risk


@cache
def _table(name):
    source = SOURCES[name]
    path = reference_folder() / "data" / f"{source.file or name}.csv.gz"
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""]).sample(frac=1, random_state=0, ignore_index=True)
    outcome = frame.eval(source.outcome).to_numpy(dtype=int)
    group = frame.eval(source.group).to_numpy(dtype=bool) if source.group else np.zeros(len(frame), dtype=bool)
    X = frame.drop(columns=[*source.dropped, *frame.filter(regex="^check_")])
    texts = [*X.select_dtypes(exclude="number"), *source.categorical]
    X = X.assign(**{text: X[text].astype("str").astype("category") for text in texts}, group=group.astype(float))
    return X, outcome, group


@cache
def _trees(name):
    """A booster for each fold, and the columns' permutation importance, from the largest."""
    kept = Memory(Path(tempfile.gettempdir()) / "riskscope-trial", verbose=0)
    return kept.cache(_fit_trees)(*_table(name)[:2])


def _fit_trees(X, outcome):
    trees = {"n_estimators": 150, "learning_rate": 0.06, "num_leaves": 15, "min_child_samples": 40, "verbose": -1}
    folds = (X.index % FOLDS != fold for fold in range(FOLDS))
    boosters = [LGBMClassifier(**trees, n_jobs=1).fit(X[others], outcome[others]).booster_ for others in folds]
    X, outcome = X[:10_000], outcome[:10_000]
    # The rows are in random order, so a roll is a shuffle.
    rolled = {name: X.assign(**{name: X[name].array.take(np.roll(X.index, 1))}) for name in X.drop(columns="group")}
    losses = {name: log_loss(outcome, expit(_risk(boosters, frame))) for name, frame in rolled.items()}
    return boosters, pd.Series(losses).sort_values(ascending=False)

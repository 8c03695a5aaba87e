"""Imputation against missing indicators, for a linear and a boosted learner, under MCAR, MAR and MNAR."""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.conformant import mean_and_mode
from benchmarks.harness import reference_table
from riskmodels import BoostedClassifier, ConformantClassifier
from riskmodels.metrics.ranking import auc

TABLES = {"adult_train": "income", "bank_marketing": "y", "german_credit": "bad", "hmeq": "Default"}
MECHANISMS = ("MCAR", "MAR", "MNAR")
SEEDS = range(4)
ROWS = 5000
TRAINING_SHARE = 0.6
REMOVED = 0.4


def with_gaps(X, mechanism, rng):
    """A third of the columns stay whole. A gap elsewhere depends on nothing, a whole column or its own value."""
    columns = list(rng.permutation(X.columns))
    whole, holed = columns[: len(columns) // 3], X.copy()
    for name in columns[len(whole) :]:
        driver = X[name if mechanism == "MNAR" else rng.choice(whole)]
        pull = 0 if mechanism == "MCAR" else 4 * rankdata(driver.to_numpy()) / len(X)
        urge = pull + rng.logistic(size=len(X))
        holed[name] = X[name].mask(urge > np.quantile(urge, 1 - REMOVED))
    return holed


def linear(X, y, train):
    X = pd.get_dummies(X, dtype=float)
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(X[train], y[train]).predict_proba(X[~train])


def boosted(X, y, train):
    return BoostedClassifier(random_state=0).fit(X[train], y[train]).predict_proba(X[~train])


def expected(X, y, train):
    return ConformantClassifier(random_state=0).fit(X[train], y[train]).predict_proba(X[~train])


def iterative(holed, train):
    """Numbers by chained regressions, and categories by their mode."""
    numbers = holed.select_dtypes("number")
    filled = IterativeImputer(max_iter=5, random_state=0).set_output(transform="pandas").fit(numbers[train])
    return mean_and_mode(holed[train], holed).assign(**filled.transform(numbers))


def losses(name, seed):
    """The AUC lost against the same learner on the table without gaps."""
    rng = np.random.default_rng(seed)
    X = reference_table(name).dropna().sample(frac=1, random_state=seed).head(ROWS).reset_index(drop=True)
    y, train = pd.factorize(X.pop(TABLES[name]), sort=True)[0], np.arange(len(X)) < TRAINING_SHARE * len(X)
    whole = {learner: auc(y[~train], learner(X, y, train)[:, 1]) for learner in (linear, boosted, expected)}
    for mechanism in MECHANISMS:
        holed = with_gaps(X, mechanism, rng)
        simple, chained = mean_and_mode(holed[train], holed), iterative(holed, train)
        indicated = simple.join(holed.isna().add_suffix(" is missing"))
        tables = {"mean and mode": simple, "iterative": chained, "indicators": indicated}
        trials = [(learner, method, table) for learner in (linear, boosted) for method, table in tables.items()]
        for learner, method, table in [*trials, (boosted, "gaps as they are", holed), (expected, "predictions", holed)]:
            loss = whole[learner] - auc(y[~train], learner(table, y, train)[:, 1])
            yield {
                "run": f"{name} {seed}",
                "mechanism": mechanism,
                "way": f"{learner.__name__}, {method}",
                "loss": loss,
            }


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = pd.DataFrame(row for name in TABLES for seed in SEEDS for row in losses(name, seed))
    results = results.pivot(index=["mechanism", "run"], columns="way", values="loss")
    print("AUC lost, over tables and seeds", results.groupby("mechanism").mean().T[list(MECHANISMS)].round(3), sep="\n")
    for ours, imputed in (
        ("linear, indicators", "linear, iterative"),
        ("boosted, gaps as they are", "boosted, iterative"),
    ):
        gain = (results[imputed] - results[ours]).groupby("mechanism").agg(["mean", "sem"])
        print(f"AUC gained by '{ours}' over '{imputed}'", gain.loc[list(MECHANISMS)].round(4), sep="\n")


if __name__ == "__main__":
    main()

"""How far predictions move from the full row's when 40% of the values are removed, beside imputation."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import reference_table, report
from riskmodels import ConformantClassifier

TABLES = {"adult_train": "income", "hmeq": "Default", "german_credit": "bad"}
SEEDS = range(3)
REMOVED = 0.4
SCORED_ROWS = 5000
IMPUTER_ROWS = 8000


def divergence(full, partial):
    return 1000 * rel_entr(full, partial.clip(1e-12)).sum(axis=1).mean()


def mean_and_mode(train, holed):
    return holed.fillna({**train.mode().iloc[0], **train.mean(numeric_only=True)})


def regression(train, y):
    """The one regression that every method serves, and the source of each of its inputs."""
    numeric = list(train.select_dtypes("number"))
    text = [name for name in train if name not in numeric]
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    coder = make_column_transformer((StandardScaler(), numeric), (one_hot, text))
    sources = numeric + [name for name in text for _ in range(train[name].nunique())]
    return make_pipeline(coder, LogisticRegression(max_iter=1000)).fit(train, y), sources


def iterative(logistic, sources, train, holed):
    """Impute the one-hot table and leave its levels fractional, so that the imputer need not commit to one."""
    coder, coded = logistic[0], logistic[0].transform(mean_and_mode(train, holed))
    imputer = IterativeImputer(random_state=0).fit(coder.transform(train[:IMPUTER_ROWS]))
    return logistic[-1].predict_proba(imputer.transform(np.where(holed[sources].isna(), np.nan, coded)))


def compare(name, seed):
    X = reference_table(name).dropna()
    train, test, y, _ = train_test_split(
        X.drop(columns=TABLES[name]), X[TABLES[name]], test_size=0.3, random_state=seed
    )
    # A small table's test rows are repeated, each time with other values removed.
    test = test.iloc[np.resize(np.arange(len(test)), SCORED_ROWS)].reset_index(drop=True)
    holed = test.mask(np.random.default_rng(seed).random(test.shape) < REMOVED)
    logistic, sources = regression(train, y)
    predictions = {
        "mean and mode": logistic.predict_proba(mean_and_mode(train, holed)),
        "IterativeImputer": iterative(logistic, sources, train, holed),
        "NaCL": ConformantClassifier(logistic, naive=True).fit(train).predict_proba(holed),
        "mixture": ConformantClassifier(logistic, random_state=seed).fit(train).predict_proba(holed),
    }
    return {method: divergence(logistic.predict_proba(test), risk) for method, risk in predictions.items()}


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    results = pd.DataFrame({(name, seed): compare(name, seed) for name in TABLES for seed in SEEDS}).T
    means = results.groupby(level=0, sort=False).mean()
    print("KL divergence from the full-row prediction, times 1000", means.round(1), sep="\n")
    cut = 1 - means["mixture"] / means["mean and mode"]
    for name in TABLES:
        report(f"{name}: share below mean and mode", cut[name])
        ratios = (results["mixture"] / results["IterativeImputer"])[name]
        report(f"{name}: ratio to IterativeImputer, in the worst seed", ratios.max(), at_most=1)
    report("Average share below mean and mode", cut.mean(), at_least=0.3)


if __name__ == "__main__":
    main()

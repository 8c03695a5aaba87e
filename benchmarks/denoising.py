"""AUC on clean test rows after training on changed labels, beside cleanlab and plain LightGBM."""

import warnings

import numpy as np
from cleanlab.classification import CleanLearning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.harness import report, timed
from benchmarks.noisy_labels import NOISE, default_lightgbm, labelled, run_trials, spoiled
from riskmodels import DenoisedClassifier

RARE = "2%-positives"


def with_few_positives(X, y, seed):
    """The second commonest class against the rest, thinned to 2% of the rows."""
    positive = y == np.argsort(np.bincount(y))[-2]
    kept = ~positive | (np.random.default_rng(seed).random(len(y)) < 0.02 / 0.98 * (~positive).sum() / positive.sum())
    return X[kept].reset_index(drop=True), positive[kept].astype(int)


def mean_auc(y, probabilities, classes):
    """Each class against the rest, averaged over the classes of the test rows. One that the model lacks gets 0.5."""
    by_class = dict(zip(classes, probabilities.T, strict=True))
    return np.mean([roc_auc_score(y == k, by_class[k]) if k in by_class else 0.5 for k in np.unique(y)])


def calibration_error(labels, probabilities, classes):
    """The mean gap between the top class's probability and how often it is the label, over ten equal bands."""
    confidence, right = probabilities.max(axis=1), classes[probabilities.argmax(axis=1)] == labels
    return np.mean([abs(np.mean((confidence - right)[band])) for band in np.array_split(np.argsort(confidence), 10)])


def measure(name, fit, table, setting, seed):
    """The figures of the model that `fit` makes from 70% of the rows, on the others."""
    X, y = labelled(table)
    X, y = with_few_positives(X, y, seed) if setting == RARE else (X, y)
    labels = spoiled(y, setting, seed) if setting in NOISE else y
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    fitted = timed(fit, X.iloc[train].reset_index(drop=True), labels[train])
    predicted = fitted.value.predict_proba(X.iloc[test]), fitted.value.classes_
    return {
        name: mean_auc(y[test], *predicted),
        f"{name}_miscalibration": calibration_error(labels[test], *predicted),
        f"{name}_cpu": fitted.cpu,
    }


def ours(table, setting, seed):
    return measure("ours", DenoisedClassifier(random_state=seed).fit, table, setting, seed)


def peers(table, setting, seed):
    cleaner = CleanLearning(default_lightgbm(seed), seed=seed, find_label_issues_kwargs={"n_jobs": 1})
    with warnings.catch_warnings(action="ignore"):
        cleanlab = measure("cleanlab", lambda X, y: cleaner.fit(X, y).clf, table, setting, seed)
    return cleanlab | measure("plain", default_lightgbm(seed).fit, table, setting, seed)


def main():
    trials = run_trials(ours, peers, ["clean", RARE, *NOISE], __doc__)
    means = trials.groupby(level=[0, 1], sort=False).mean()
    print(means.round(4).to_string(), means.groupby(level=0, sort=False).mean().round(4).to_string(), sep="\n")
    report("Mean AUC less cleanlab's", (means["ours"] - means["cleanlab"]).mean(), at_least=0)
    report("AUC less plain LightGBM's, in the worst setting", (means["ours"] - means["plain"]).min(), at_least=-0.003)
    report("Calibration error on the labels as recorded, in the worst setting", means["ours_miscalibration"].max())


if __name__ == "__main__":
    main()

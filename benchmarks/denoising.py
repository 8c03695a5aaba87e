"""AUC on clean test rows after training on changed labels, beside cleanlab and plain LightGBM."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.harness import report
from benchmarks.noisy_labels import NOISE, arguments, default_lightgbm, labelled, spoiled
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


def trial(X, y, setting, seed):
    X, y = with_few_positives(X, y, seed) if setting == RARE else (X, y)
    labels = spoiled(y, setting, seed) if setting in NOISE else y
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    rows = X.iloc[train].reset_index(drop=True)
    peer = CleanLearning(default_lightgbm(seed), seed=seed, find_label_issues_kwargs={"n_jobs": 1})
    with warnings.catch_warnings(action="ignore"):
        models = {
            "ours": DenoisedClassifier(random_state=seed).fit(rows, labels[train]),
            "cleanlab": peer.fit(rows, labels[train]).clf,
            "plain": default_lightgbm(seed).fit(rows, labels[train]),
        }
    predicted = {name: (model.predict_proba(X.iloc[test]), model.classes_) for name, model in models.items()}
    aucs = {name: mean_auc(y[test], *prediction) for name, prediction in predicted.items()}
    return aucs | {f"{name}_miscalibration": calibration_error(labels[test], *predicted[name]) for name in models}


def main():
    chosen, trials = arguments(__doc__, ["clean", RARE, *NOISE]), {}
    for table in chosen.tables:
        X, y = labelled(table)
        for setting, seed in product(chosen.settings, chosen.seeds):
            trials[table, setting, seed] = result = trial(X, y, setting, seed)
            print(table, setting, seed, *(f"{name} {value:.4f}" for name, value in result.items()), flush=True)
    means = pd.DataFrame(trials).T.groupby(level=[0, 1], sort=False).mean()
    print(means.round(4).to_string(), means.groupby(level=0, sort=False).mean().round(4).to_string(), sep="\n")
    report("Mean AUC less cleanlab's", (means["ours"] - means["cleanlab"]).mean(), at_least=0)
    report("AUC less plain LightGBM's, in the worst setting", (means["ours"] - means["plain"]).min(), at_least=-0.003)
    report("Calibration error on the labels as recorded, in the worst setting", means["ours_miscalibration"].max())


if __name__ == "__main__":
    main()

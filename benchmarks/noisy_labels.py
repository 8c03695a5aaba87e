"""What the benchmarks of crossliers and denoising share: the tables, ways to spoil their labels, and the peer."""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from cleanlab.count import estimate_cv_predicted_probabilities
from cleanlab.rank import get_label_quality_scores
from joblib import Memory
from lightgbm import LGBMClassifier

from benchmarks.harness import reference_table

TABLES = {
    "adult": ("adult_train", "income"),
    "dry_bean": ("dry_bean", "class"),
    "bank": ("bank_marketing", "y"),
    "customs_12": ("customs_synthetic", "HS2 Chapter"),
    "customs": ("customs_synthetic", "HS2 Chapter"),
}
COMMONEST = {"customs_12": 12}
"""Default LightGBM diverges on all 94 chapters of customs, so the peers also get a table of the commonest alone."""
CUSTOMS_CODES = ["Office ID", "Import Type", "Import Use", "Payment Type", "Mode of Transport"]
CUSTOMS_UNUSED = ["Date", "HS6 Code", "Fraud", "Critical Fraud", "split"]
NOISE = {
    "random-5": (0.05, False),
    "random-20": (0.2, False),
    "rarest-5": (0.05, True),
    "rarest-20": (0.2, True),
}


def run_trials(trial, peers, settings, description):
    """A row of figures for each table, setting and seed that the command line chooses."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tables", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--settings", nargs="+", choices=settings, default=settings)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--keep", metavar="FOLDER", help="keep the peers' results here, and use those kept before")
    chosen, trials = parser.parse_args(), {}
    peers = Memory(chosen.keep, verbose=0).cache(peers)
    for case in product(chosen.tables, chosen.settings, chosen.seeds):
        trials[case] = trial(*case) | peers(*case)
        print(*case, *(f"{name} {value:.4f}" for name, value in trials[case].items()), flush=True)
    return pd.DataFrame(trials).T


def labelled(table):
    """The features, with text and codes as categories, and the labels as numbers."""
    name, label = TABLES[table]
    X = reference_table(name)
    X = X[X[label].isin(X[label].value_counts().index[: COMMONEST.get(table)])].reset_index(drop=True)
    y = pd.factorize(X.pop(label), sort=True)[0]
    if name == "customs_synthetic":
        X = X.drop(columns=CUSTOMS_UNUSED).astype(dict.fromkeys(CUSTOMS_CODES, "category"))
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, "category"))
    return X.rename(columns=lambda column: column.replace(" ", "_")), y


def spoiled(y, noise, seed):
    """The labels with a share of all rows changed, each to any other class or all to the rarest."""
    (share, to_rarest), rng, counts = NOISE[noise], np.random.default_rng(seed), np.bincount(y)
    rarest = np.where(counts > 0, counts, len(y)).argmin()
    rows = rng.choice(np.flatnonzero(y != rarest) if to_rarest else len(y), round(share * len(y)), replace=False)
    labels = y.copy()
    labels[rows] = rarest if to_rarest else (y[rows] + rng.integers(1, len(counts), len(rows))) % len(counts)
    return labels


def default_lightgbm(seed):
    return LGBMClassifier(n_jobs=1, verbose=-1, random_state=seed)


def cleanlab_scores(X, labels, seed):
    """cleanlab's label quality from its own five folds, turned so that higher is more suspect."""
    with warnings.catch_warnings(action="ignore"):
        probabilities = estimate_cv_predicted_probabilities(X, labels, default_lightgbm(seed), seed=seed)
    return -get_label_quality_scores(labels, probabilities)

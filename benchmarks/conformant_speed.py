"""Plain NaCL beside the paper's geometric program in cvxpy, and scoring where nearly every row has its own gaps."""

import cvxpy as cp
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import peak_gigabytes, reference_table, report, timed
from riskmodels import BoostedClassifier, ConformantClassifier
from riskmodels.conformant.matching import Moments, match

TABLES = {"german_credit": "bad", "adult_train": "income"}


def binary_table(name):
    """Numbers split at their median, and an indicator for each level."""
    X = reference_table(name).dropna()
    y, numbers = X.pop(TABLES[name]), X.select_dtypes("number")
    X = pd.get_dummies(X.assign(**(numbers > numbers.median()))).astype(float)
    return X.loc[:, X.sum().between(20, len(X) - 20)].to_numpy(), y.to_numpy()


def geometric_program(X, logistic):
    """The highest mean log-likelihood of the features, with each row's classes weighted by the regression."""
    risk, width = logistic.predict_proba(X) / len(X), X.shape[1]
    everything = cp.Variable(2 + 4 * width, pos=True)
    prior, blocks = everything[:2], [everything[2 + i * width : 2 + (i + 1) * width] for i in range(4)]
    on, off = blocks[:2], blocks[2:]
    exponents = np.concatenate([risk.sum(axis=0), (risk.T @ X).ravel(), (risk.T @ (1 - X)).ravel()])
    constraints = [
        cp.multiply(on[1], off[0]) == cp.multiply(np.exp(logistic.coef_[0]), cp.multiply(on[0], off[1])),
        prior[1] * cp.prod(off[1]) == np.exp(logistic.intercept_[0]) * prior[0] * cp.prod(off[0]),
        cp.sum(prior) <= 1,
        on[0] + off[0] <= 1,
        on[1] + off[1] <= 1,
    ]
    problem = cp.Problem(cp.Maximize(cp.gmatmul(exponents[None], everything)[0]), constraints)
    problem.solve(gp=True)
    return np.log(problem.value) - (risk * np.log(risk * len(X))).sum()


def moment_matching(X, logistic, layout):
    """Our optimiser on the same footing as the program: from an array of numbers, with nothing to parse or check."""
    ones, nothing = X.mean(axis=0), np.empty((1, 0))
    shares, classes = np.column_stack([1 - ones, ones]).reshape(1, -1), logistic.predict_proba(X).mean(axis=0)[None]
    return match(layout, Moments(np.ones(1), classes, nothing, np.empty((1, 0, 0)), shares), naive=True, tolerance=1e-8)


def fastest(function, *arguments):
    return min((timed(function, *arguments) for _ in range(5)), key=lambda timing: timing.cpu)


def naive_bayes(name):
    X, y = binary_table(name)
    logistic = LogisticRegression(max_iter=1000).fit(X, y)
    ours, theirs = fastest(ConformantClassifier(logistic, naive=True).fit, X), fastest(geometric_program, X, logistic)
    print(f"{name}, {X.shape[0]:,} by {X.shape[1]}: {ours.cpu:.4f} s against cvxpy's {theirs.cpu:.4f} s")
    bare = fastest(moment_matching, X, logistic, ours.value.distribution_.layout)
    assert np.allclose(bare.value.shares, ours.value.distribution_.shares, atol=1e-6)
    report(f"{name}: the optimisation, times as fast as cvxpy", theirs.cpu / bare.cpu, at_least=10)
    report(f"{name}: all of fit, times as fast as cvxpy", theirs.cpu / ours.cpu, at_least=10)
    report(f"{name}: gap in mean log-likelihood", abs(ours.value.log_likelihood(X).mean() - theirs.value), at_most=1e-4)


def scoring(rows, numbers, categories, levels):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(rows, 3))
    X = pd.DataFrame(causes @ rng.normal(size=(3, numbers)) + rng.normal(size=(rows, numbers)))
    for j in range(categories):
        X[f"category {j}"] = pd.Categorical((rng.integers(levels, size=rows) + (causes[:, 0] > 0)) % levels)
    y = causes.sum(axis=1) + rng.logistic(size=rows) > 0
    X = X.mask(rng.random(X.shape) < 0.2)
    fit = timed(ConformantClassifier(random_state=0).fit, X, y)
    trees = BoostedClassifier(random_state=0).fit(X[:5000], y[:5000])
    ours, theirs = timed(fit.value.predict_proba, X), timed(trees.predict_proba, X)
    print(f"{rows:,} rows, {numbers} numbers, {categories} categories of {levels:,} levels, 20% missing")
    print(f"  fitting {fit.cpu:.1f} s, scoring {ours.cpu:.1f} s, boosted trees' scoring {theirs.cpu:.1f} s")


def main():
    for name in TABLES:
        naive_bayes(name)
    scoring(20_000, 299, 1, 5000)
    scoring(1_000_000, 20, 10, 8)
    report("Peak memory in GB", peak_gigabytes())


if __name__ == "__main__":
    main()

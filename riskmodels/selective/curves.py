"""Curves for the numeric features whose effect on the decision or the outcome is plainly not a straight line."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from riskmodels.selective.weights import effective, known, quantiles

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)  # Harrell's, for a spline of four knots.
MIN_DISTINCT = 8  # Two values a knot. Fewer make a rating scale, which a spline would only interpolate.
MIN_PER_CLASS = 30  # Below this the score test is far from its chi-squared distribution.
MOST_CURVES = 12  # Each adds four coordinates to sample, and the clearest enter first.


@dataclass(frozen=True)
class Curve:
    """A natural cubic spline less its straight part, so that the feature's own term keeps the average slope."""

    column: int
    knots: list[float]
    mixing: list[list[float]]
    """From `_spline` to terms of variance 1 that are uncorrelated with the feature and with each other."""

    @classmethod
    def fit(cls, column: int, values: np.ndarray, weight: np.ndarray) -> Self | None:
        seen, weight = known(values, weight)
        if len(np.unique(seen)) < MIN_DISTINCT:
            return None
        knots = _knots(seen, weight)
        if len(knots) < 3:
            return None
        triangle = np.linalg.qr(_spline(seen, knots) * np.sqrt(weight / weight.sum())[:, None], mode="r")
        if np.abs(np.diag(triangle)).min() < 1e-8:
            return None
        return cls(column, knots, np.linalg.inv(triangle * np.sign(np.diag(triangle))[:, None])[:, 2:].tolist())

    @property
    def width(self) -> int:
        return len(self.knots) - 2

    def matrix(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(_spline(values, self.knots) @ np.array(self.mixing))


def _knots(seen: np.ndarray, weight: np.ndarray) -> list[float]:
    """A value so common that knots fall together on it keeps one, and the other values get their own."""
    knots, counts = np.unique(quantiles(seen, weight, KNOT_QUANTILES), return_counts=True)
    if counts.max() > 1:
        common = knots[counts > 1]
        others = ~np.isin(seen, common)
        knots = np.union1d(common, quantiles(seen[others], weight[others], KNOT_QUANTILES))
    return knots.tolist()


def _spline(values: np.ndarray, knots: list[float]) -> np.ndarray:
    """A constant, the value and the bends of a spline that runs straight beyond its outer knots."""
    span = knots[-1] - knots[0]
    place, stops = (values - knots[0]) / span, (np.array(knots) - knots[0]) / span
    beyond = [np.maximum(place - stop, 0) for stop in stops]
    cubes = [part * part * part for part in beyond]
    ramps = [(cube - cubes[-1]) / (1 - stop) for cube, stop in zip(cubes[:-1], stops[:-1], strict=True)]
    return np.column_stack([np.ones(len(values)), place, *(ramp - ramps[-1] for ramp in ramps[:-1])])


def needed_curves(straight: np.ndarray, codes: np.ndarray, numeric: list[int], rows: np.ndarray) -> list[Curve]:
    """The curves that score tests ask for, in logistic regressions of the outcome and the decision in `rows`.

    They enter one by one, so that correlated features do not each get a curve for one bend that they share. The bar,
    twice the logarithm of the rows, is the Bayesian information criterion's for two terms.
    """
    *targets, weight = rows
    curves = [curve for column in numeric if (curve := Curve.fit(column, codes[:, column], weight))]
    usable = [target for target in targets if min((target > 0).sum(), (target < 0).sum()) >= MIN_PER_CLASS]
    if not curves or not usable:
        return []
    bends = np.hstack([curve.matrix(codes[:, curve.column]) for curve in curves])
    places = np.split(np.arange(bends.shape[1]), np.cumsum([curve.width for curve in curves])[:-1])
    tests = [
        _ScoreTest.fit(*(part[target != 0] for part in (straight, bends, target > 0, weight))) for target in usable
    ]
    chosen: list[int] = []
    while len(chosen) < MOST_CURVES:
        evidence = [0 if i in chosen else max(test.statistic(at) for test in tests) for i, at in enumerate(places)]
        if max(evidence) < 2 * np.log(len(codes)):
            break
        chosen.append(int(np.argmax(evidence)))
        tests = [test.given(places[chosen[-1]]) for test in tests]
    return [curves[i] for i in sorted(chosen)]


@dataclass(frozen=True)
class _ScoreTest:
    """The score and the information of terms that a regression lacks, given those that it has."""

    score: np.ndarray
    information: np.ndarray

    @classmethod
    def fit(cls, straight: np.ndarray, bends: np.ndarray, target: np.ndarray, weight: np.ndarray) -> Self:
        weight = effective(weight)
        regression = LogisticRegression(solver="newton-cholesky").fit(straight, target, weight)
        chance, terms = (
            regression.predict_proba(straight)[:, 1],
            np.column_stack([bends, np.ones(len(target)), straight]),
        )
        weighted = np.sqrt(weight * chance * (1 - chance))[:, None] * terms
        score, information = terms.T @ (weight * (target - chance)), weighted.T @ weighted + np.eye(terms.shape[1])
        return cls(score, information).given(np.arange(bends.shape[1], terms.shape[1]))

    def statistic(self, terms: np.ndarray) -> float:
        return float(self.score[terms] @ np.linalg.solve(self.information[np.ix_(terms, terms)], self.score[terms]))

    def given(self, terms: np.ndarray) -> Self:
        explained = np.linalg.solve(self.information[np.ix_(terms, terms)], self.information[terms]).T
        return type(self)(
            self.score - explained @ self.score[terms], self.information - explained @ self.information[terms]
        )

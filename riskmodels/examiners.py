"""How much an outcome depends on who recorded it, once the rows that each examiner saw are held equal."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.linalg import solve
from scipy.special import expit, logit, ndtr
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge

from riskmodels.boosted import BoostedClassifier
from riskmodels.design import Design
from riskmodels.encoding import Encoder
from riskmodels.folds import assign_folds
from riskmodels.metrics.weights import as_weights

ALIKE = 0.1
"""The spread of log-odds that still counts as alike, as no adjustment makes rows quite equal: odds within a fifth."""
LEAST_PRIOR_SPREAD = 0.3  # A narrower prior would give tight intervals to examiners of whom nothing is known.
SPREADS = np.geomspace(ALIKE, 3, 60)  # At 3, examiners range from never finding anything to always.
FOLDS = 3  # Each model then learns from two thirds of the rows, at twice the cost of one fit.
FARTHEST = 5  # Standard deviations. One wild number must not steer a linear term.
NEWTON_STEPS = 50  # Ten are usual.


class ExaminerEffects(BaseEstimator):
    """A logistic regression with a random effect for each examiner.

    Rows are held equal twice over: by their risk, from cross-fitted boosted trees, and by their chance of meeting each
    examiner, from a forest. An error in either is then mended by the other. Examiners who share no kind of row with
    any other get wide intervals and no effect.

    Parameters
    ----------
    random_state : int or None

    Attributes
    ----------
    effects_, errors_ : ndarray
        Each examiner's log-odds against the average examiner, shrunk where there are few rows, and its error.
    shares_ : ndarray
        Each examiner's share of the work.
    spread_ : float
        The standard deviation of the true effects.
    p_value_ : float
        Of the likelihood ratio test that the spread is no more than 0.1.
    resolution_ : float
        The error of a typical examiner's effect before shrinkage.

    References
    ----------
    Chernozhukov and others, "Double/debiased machine learning for treatment and structural parameters", 2018.
    Spiegelhalter, "Handling over-dispersion of performance indicators", 2005.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, examiner = pd.DataFrame({"x": rng.normal(size=2000)}), rng.integers(2, size=2000)
    >>> y = rng.random(2000) < expit(X["x"] + 2 * examiner - 1)
    >>> ExaminerEffects(random_state=0).fit(X, y, examiner=examiner).effects_.round().tolist()
    [-1.0, 1.0]
    """

    def __init__(self, *, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, examiner: np.ndarray, groups: Any = None) -> Self:
        """`examiner` numbers them from 0, with -1 for the unknown. `groups` names each row's entity."""
        y, weight = np.asarray(y, dtype=int), as_weights(sample_weight, len(examiner))
        self.design_ = Design.fit(Encoder.fit(X))
        codes, terms = self.design_.encoder.codes(X), self._terms(X)
        risk = self._cross_fitted(X, y, weight / weight.mean(), groups)
        chances = self._chances_of_meeting(np.column_stack([codes, risk]), examiner)
        met = examiner[:, None] == np.arange(examiner.max() + 1)
        self.shares_ = weight @ met / weight[examiner >= 0].sum()

        free = np.column_stack([np.ones(len(y)), risk, np.maximum(risk - np.median(risk), 0), examiner < 0])
        # Prior standard deviations: none to speak of, then one log-odds a term, and three for a sure meeting.
        blocks = (free, 10.0), (terms, 1.0), (chances, 3.0)
        scales = np.concatenate([np.full(block.shape[1], scale) for block, scale in blocks])
        matrix = np.column_stack([*(block for block, _ in blocks), met])
        effective = _effective_weights(weight, y - expit(risk), examiner, groups)

        fit = _mode(matrix, y, effective, scales, ALIKE, np.zeros(matrix.shape[1]))
        likelihood = fit.log_likelihoods()
        self.p_value_ = float(ndtr(-np.sqrt(2 * (likelihood.max() - likelihood[0]))))
        for _ in range(2):
            self.spread_ = float(SPREADS[fit.log_likelihoods().argmax()])
            fit = _mode(matrix, y, effective, scales, max(self.spread_, LEAST_PRIOR_SPREAD), fit.coefficients)

        centring = np.eye(len(self.shares_)) - self.shares_
        covariance = np.linalg.inv(fit.information + np.eye(len(centring)) / fit.spread**2)
        self.effects_ = centring @ fit.effects
        self.errors_ = np.sqrt(np.diag(centring @ covariance @ centring.T))
        self.resolution_ = float(1 / np.sqrt(max(np.median(np.diag(fit.information)), 1e-6)))
        base = matrix @ fit.coefficients - met @ self.effects_
        self._base = np.quantile(base, (np.arange(200) + 0.5) / 200, weights=weight, method="inverted_cdf")
        self._line = Ridge().fit(terms, base)
        return self

    def rate_at(self, effects: np.ndarray) -> np.ndarray:
        """The share with the outcome if an examiner with such an effect had seen all the rows."""
        return expit(self._base + effects[:, None]).mean(axis=1)

    def offset_weights(self, X: Any, y: np.ndarray, examiner: np.ndarray, *, efficient: bool = True) -> np.ndarray:
        """Weights under which any classifier learns the risk averaged over examiners, without reading who came.

        With p the chance under a row's own examiner and q the average, a case weighs (1 - p)/(1 - q) and any other
        row p/q. The weighted residual from q is then y - p, as in a fit with the effects as offsets. If not
        `efficient`, they are the importance weights q/p and (1 - q)/(1 - p). Those vary more, but average 1 for every
        kind of row, as they must beside rows without an outcome.
        """
        base = self._line.predict(self._terms(X)).clip(self._base[0], self._base[-1])
        average = sum(share * expit(base + effect) for share, effect in zip(self.shares_, self.effects_, strict=True))
        own = np.where(examiner < 0, average, expit(base + self.effects_[examiner]))
        if efficient:
            return np.where(y == 1, (1 - own) / (1 - average), own / average)
        return np.where(y == 1, average / own, (1 - average) / (1 - own))

    def _terms(self, X: Any) -> np.ndarray:
        """With a column of zeros, since a table may have no term at all."""
        terms = self.design_.matrix(self.design_.encoder.codes(X)).clip(-FARTHEST, FARTHEST)
        return np.column_stack([terms, np.zeros(len(terms))])

    def _cross_fitted(self, X: Any, y: np.ndarray, weight: np.ndarray, groups: Any) -> np.ndarray:
        """Each row's log-odds, from trees that saw neither it nor its entity."""
        frame, fold = pd.DataFrame(X), assign_folds(y, FOLDS, groups=groups, random_state=self.random_state)
        risk = np.full(len(y), np.average(y, weights=weight))
        for held in (fold == each for each in np.unique(fold)):
            if len(np.unique(y[~held])) == 2:
                trees = BoostedClassifier(n_estimators=200, learning_rate=0.15, random_state=self.random_state)
                trees.fit(frame[~held], y[~held], weight[~held], groups=None if groups is None else groups[~held])
                risk[held] = trees.predict_proba(frame[held])[:, 1]
        return logit(risk.clip(1e-4, 1 - 1e-4))

    def _chances_of_meeting(self, codes: np.ndarray, examiner: np.ndarray) -> np.ndarray:
        """Out of bag. Unlike boosting, a forest costs about the same for any number of examiners."""
        forest = ExtraTreesClassifier(
            40,
            min_samples_leaf=10,
            max_features=1.0 if codes.shape[1] <= 30 else 30,
            bootstrap=True,
            max_samples=0.4,
            oob_score=True,
            random_state=self.random_state,
        )
        return forest.fit(codes.clip(-1e30, 1e30), examiner).oob_decision_function_


class _Mode(NamedTuple):
    """The posterior's mode under one `spread`, and the `information` on the effects once all else is fitted."""

    coefficients: np.ndarray
    information: np.ndarray
    spread: float

    @property
    def effects(self) -> np.ndarray:
        return self.coefficients[-len(self.information) :]

    def log_likelihoods(self) -> np.ndarray:
        """Of each of SPREADS, with the effects integrated out by Laplace's method."""
        values, vectors = np.linalg.eigh(self.information)
        values, variance = values.clip(0), SPREADS[:, None] ** 2
        scores = (values + 1 / self.spread**2) * (self.effects @ vectors)
        return (scores**2 / (values + 1 / variance) - np.log1p(variance * values)).sum(axis=1) / 2


def _mode(
    matrix: np.ndarray, y: np.ndarray, weight: np.ndarray, scales: np.ndarray, spread: float, start: np.ndarray
) -> _Mode:
    """By Newton's method. `scales` are the priors of the first columns; the others are the examiners'."""
    split, point = len(scales), start
    precision = np.append(scales, np.full(len(start) - split, spread)) ** -2.0

    def loss(point: np.ndarray) -> float:
        index = matrix @ point
        return weight @ (np.logaddexp(0, index) - y * index) + precision @ point**2 / 2

    for _ in range(NEWTON_STEPS):
        chance = expit(matrix @ point)
        rooted = matrix * np.sqrt(weight * chance * (1 - chance))[:, None]
        hessian = rooted.T @ rooted + np.diag(precision)
        gradient = (weight * (chance - y)) @ matrix + precision * point
        step, before = solve(hessian, gradient, assume_a="pos"), loss(point)
        if step @ gradient < 1e-4:
            break
        while loss(point - step) > before:
            step /= 2
        point = point - step
    others, shared, own = hessian[:split, :split], hessian[:split, split:], hessian[split:, split:]
    information = own - np.diag(precision[split:]) - shared.T @ solve(others, shared, assume_a="pos")
    return _Mode(point, information, spread)


def _effective_weights(weight: np.ndarray, residual: np.ndarray, examiner: np.ndarray, groups: Any) -> np.ndarray:
    """Scaled to add up to each examiner's effective sample size, under both the weights and the clustering."""
    code = examiner + 1
    weight = weight * np.bincount(code, weight)[code] / np.bincount(code, weight**2)[code]
    if groups is None:
        return weight
    part, cell = weight * residual, pd.factorize(pd.factorize(groups)[0] * (code.max() + 1) + code)[0]
    return weight / max(np.sum(np.bincount(cell, part) ** 2) / (part @ part), 1)

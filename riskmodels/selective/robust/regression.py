"""A logistic regression with the pieces that score tests and sandwich variances need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

PRIOR_VARIANCE = 4.0  # As the selection model's for a level. It keeps a level without cases finite.


@dataclass(frozen=True)
class Regression:
    terms: np.ndarray
    """Rows by terms, the intercept among them."""
    target: np.ndarray
    weight: np.ndarray
    coef: np.ndarray

    @classmethod
    def fit(cls, terms: np.ndarray, target: np.ndarray, weight: np.ndarray) -> Self:
        solver = LogisticRegression(alpha=1 / PRIOR_VARIANCE, solver="newton-cholesky", fit_intercept=False)
        return cls(terms, target, weight, solver.fit(terms, target, weight).coef_[0])

    @cached_property
    def index(self) -> np.ndarray:
        return self.terms @ self.coef

    @cached_property
    def residual(self) -> np.ndarray:
        """Each row's score for its index."""
        return self.weight * (self.target - expit(self.index))

    @cached_property
    def curvature(self) -> np.ndarray:
        """Each row's information on its index."""
        return self.weight * expit(self.index) * expit(-self.index)

    @cached_property
    def covariance(self) -> np.ndarray:
        """The inverse of the information."""
        scaled = np.sqrt(self.curvature)[:, None] * self.terms
        return np.linalg.inv(scaled.T @ scaled + np.eye(len(self.coef)) / PRIOR_VARIANCE)

    def unexplained(self, term: np.ndarray) -> np.ndarray:
        """The part of a new term that the regression's own terms cannot stand for."""
        return term - self.terms @ (self.covariance @ ((self.curvature * term) @ self.terms))

    def variance(self, lever: np.ndarray, entities: np.ndarray) -> float:
        """That of `lever @ residual`: the sandwich's, or the model's if few cases make the sandwich come out small."""
        by_entity = np.bincount(entities, lever * self.residual)
        return float(max(by_entity @ by_entity, (self.weight * self.curvature) @ lever**2))

    def score_test(self, term: np.ndarray, entities: np.ndarray) -> tuple[float, float]:
        """The coefficient that one Newton step would give a new term, and its standard error."""
        own = self.unexplained(term)
        information = self.curvature @ own**2 + 1 / PRIOR_VARIANCE
        return float(own @ self.residual / information), float(np.sqrt(self.variance(own, entities)) / information)

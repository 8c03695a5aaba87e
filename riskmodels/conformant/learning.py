"""Conformant learning by expectation maximisation, on rows that may have gaps of their own."""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus

from riskmodels.conformant.layout import Layout, Rows
from riskmodels.conformant.matching import Moments, match
from riskmodels.conformant.mixture import Mixture

MAX_COMPONENTS = 32  # Scoring a row with gaps takes a pass for each.
MIN_ROWS_PER_COMPONENT = 5  # The mean of fewer would give their values away.
# These bound the cost of scoring a row, which grows with components × numbers² and with components × classes.
MAX_COVARIANCE_CELLS = 8000
MAX_TERMS = 256
ITERATIONS = 15  # Expectation maximisation gains most at first, and stopping early regularises.
# What a component borrows from the whole table: rows for all its moments, more rows for its covariance, and a share
# of the table's covariance that keeps it from collapsing onto a value that many rows have.
PRIOR_ROWS = 2.0
COVARIANCE_ROWS = 10.0
VARIANCE_FLOOR = 0.05
NEGLIGIBLE_MEMBERSHIP = 1e-3  # Skipping such rows spares most of the work and hardly moves a moment.
TINY = 1e-7  # Keeps a covariance invertible, in squared standard deviations.


@dataclass(frozen=True)
class Learner:
    """Fits conformant distributions to one set of rows."""

    layout: Layout
    codes: np.ndarray
    rows: Rows
    weight: np.ndarray
    naive: bool

    @classmethod
    def of(cls, layout: Layout, codes: np.ndarray, weight: np.ndarray, *, naive: bool = False) -> Self:
        order = layout.by_pattern(codes)
        codes = codes[order]
        return cls(layout, codes, layout.rows(codes), weight[order] / weight.mean(), naive)

    def single(self) -> Mixture:
        """One component, which complete rows give in a single step."""
        layout, prior = self.layout, self._unit()
        mixture = Mixture(layout, np.zeros(1), prior.mean, prior.covariance, prior.shares)
        prior_rows = TINY if self.naive else self._rows_of_shrinkage()
        partial = np.isnan(self.codes).any(axis=0)[layout.gaussian + layout.discrete].any()
        membership, likelihood = softmax(self.rows.logits, axis=1)[None], -np.inf
        for _ in range(4 * ITERATIONS):
            moments = self._moments(mixture, membership, prior, prior_rows)
            mixture = match(layout, moments, naive=self.naive, tolerance=1e-8)
            if not partial:
                break
            previous, (membership, likelihood) = likelihood, self._membership(mixture)
            if likelihood - previous < 1e-4 * self.codes.shape[1]:
                break
        return mixture

    def mixture(self, components: int | None, rng: np.random.RandomState) -> Mixture:
        """At most this many components, grown from clusters of rows whose terms in the regression are alike."""
        single, count, (classes, width) = self.single(), len(self.codes), self.layout.slopes.shape
        affordable = min(MAX_COMPONENTS, MAX_COVARIANCE_CELLS // max(width**2, 1), MAX_TERMS // classes)
        components = min(components or min(affordable, isqrt(count) // 2), count // (2 * MIN_ROWS_PER_COMPONENT))
        if components <= 1:
            return single
        membership, _ = self._membership(single)
        whole = self._moments(single, membership, self._unit(), self._rows_of_shrinkage())
        membership = np.eye(components)[:, self._clusters(components, rng), None] * membership
        mixture = single.take(np.zeros(components, dtype=int))
        for _ in range(ITERATIONS):
            # A component of very few rows would give their values away in a stored model.
            kept = np.flatnonzero(membership.sum(axis=(1, 2)) >= MIN_ROWS_PER_COMPONENT)
            moments = self._moments(mixture.take(kept), membership[kept], whole, PRIOR_ROWS)
            mixture = match(self.layout, _steadied(moments, whole), naive=False, tolerance=1e-3)
            membership, _ = self._membership(mixture)
        return mixture

    def _unit(self) -> Moments:
        """Standard, uncorrelated numbers and equally likely states."""
        width, owner = len(self.layout.gaussian), self.layout.owner
        uniform = 1 / np.bincount(owner)[owner]
        return Moments(np.ones(1), np.ones((1, 1)), np.zeros((1, width)), np.eye(width)[None], uniform[None])

    def _rows_of_shrinkage(self) -> float:
        """How many uncorrelated rows to add: few, unless the correlations are mostly noise, as in a wide table."""
        count, width = self.rows.numbers.shape
        unit = self.rows.numbers / np.linalg.norm(self.rows.numbers, axis=0).clip(TINY)
        noise, observed = width * (width - 1) / count, (np.triu(unit.T @ unit, 1) ** 2).sum() * 2
        return 0.1 + count * noise / max(observed - noise, noise, TINY)

    def _membership(self, mixture: Mixture) -> tuple[np.ndarray, float]:
        """P(component, class | row) by component, row and class, and the mean log-likelihood."""
        joint = mixture.log_joint(self.rows)
        top = np.maximum.reduce(list(joint.max(axis=0).T))
        membership = np.exp(joint - top[:, None])
        total = membership.sum(axis=0) @ np.ones(joint.shape[2])
        return membership / total[:, None], float(np.average(top + np.log(total), weights=self.weight))

    def _moments(self, mixture: Mixture, membership: np.ndarray, prior: Moments, prior_rows: float) -> Moments:
        """Each component's expected moments, as if it also had `prior_rows` rows with the prior's."""
        layout, rows, states = self.layout, self.rows, len(self.layout.owner)
        width, classes = len(layout.gaussian), membership.shape[2]
        parts = []
        for c in range(len(mixture)):
            members = np.flatnonzero(membership[c] @ np.ones(classes) > NEGLIGIBLE_MEMBERSHIP)
            weight = membership[c, members] * self.weight[members, None]
            size = weight.sum() + prior_rows
            expected, spread = mixture.complete(c, rows.numbers[members], rows.gaps[members], weight @ np.ones(classes))
            expected = expected.reshape(weight.size, width)
            mean = (weight.ravel() @ expected + prior_rows * prior.mean[0]) / size
            prior_square = prior.covariance[0] + np.outer(prior.mean[0], prior.mean[0])
            square = (expected.T * weight.ravel()) @ expected + spread + prior_rows * prior_square
            covariance = square / size - np.outer(mean, mean) + TINY * np.eye(width)
            counts = ((rows.states if len(members) == len(rows.gaps) else rows.states[members]).T @ weight).T
            tilted = mixture.shares[c] * layout.tilts
            in_gaps = tilted * (counts[:, states:] / layout.totals(tilted))[:, layout.owner]
            shares = ((counts[:, :states] + in_gaps).sum(axis=0) + prior_rows * prior.shares[0]) / size
            parts.append((size, weight.sum(axis=0) / size, mean, covariance, shares))
        return Moments(*map(np.array, zip(*parts, strict=True)))

    def _clusters(self, count: int, rng: np.random.RandomState) -> np.ndarray:
        """Each row's nearest among `count` rows that lie far apart."""
        terms = np.vstack([self.layout.logistic.term(self.codes, j) for j in range(self.codes.shape[1])]).T
        seeds, _ = kmeans_plusplus(terms, count, sample_weight=self.weight, random_state=rng)
        return ((seeds**2).sum(axis=1) - 2 * terms @ seeds.T).argmin(axis=1)


def _steadied(moments: Moments, whole: Moments) -> Moments:
    rows = COVARIANCE_ROWS + moments.mean.shape[1]
    borrowed = (rows / (rows + moments.size))[:, None, None]
    covariance = (1 - borrowed) * moments.covariance + (borrowed + VARIANCE_FLOOR) * whole.covariance
    return replace(moments, covariance=covariance)

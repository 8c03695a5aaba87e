"""Conformant learning by expectation maximisation, on rows that may have gaps of their own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from riskmodels.conformant.layout import Layout, Rows
from riskmodels.conformant.matching import Moments, match
from riskmodels.conformant.mixture import Mixture, log_sum

SIZES = (4, 16)
MIN_ROWS_PER_COMPONENT = 30
# Bounds the cost of scoring a row, which grows with components × numbers².
MAX_COVARIANCE_CELLS = 30_000
ITERATIONS = 20
# Each component borrows this many rows from the whole table, and no number's variance in it falls below the floor.
PRIOR_ROWS = 10.0
VARIANCE_FLOOR = 0.02
NEGLIGIBLE_MEMBERSHIP = 1e-3
SHARE_HIDDEN = 0.4
ROWS_TO_JUDGE = 4000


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
        return cls(layout, codes[order], layout.rows(codes[order]), weight[order] / weight.mean(), naive)

    def single(self) -> Mixture:
        """One component. Its likelihood has a single maximum, which complete rows give in one step."""
        layout, width = self.layout, len(self.layout.gaussian)
        uniform = 1 / np.bincount(layout.owner)[layout.owner]
        mixture = Mixture(layout, np.zeros(1), np.zeros((1, width)), np.eye(width)[None], uniform[None])
        prior = Moments(np.ones(1), np.ones(1), mixture.shift, mixture.precision, mixture.shares)
        prior_rows = 1e-6 if self.naive else 1.0
        partial = np.isnan(self.codes[:, layout.gaussian + layout.discrete]).any()
        membership, likelihood = softmax(self.rows.logits, axis=1)[None], -np.inf
        for _ in range(3 * ITERATIONS):
            moments = self._moments(mixture, membership, prior, prior_rows, 1e-6)
            mixture = match(layout, moments, naive=self.naive, tolerance=1e-8)
            if not partial:
                break
            previous, (membership, likelihood) = likelihood, self._membership(mixture)
            if likelihood - previous < 1e-4 * self.codes.shape[1]:
                break
        return mixture

    def split(self, single: Mixture, components: int, rng: np.random.RandomState) -> Mixture:
        """A mixture, grown from clusters of rows whose terms in the regression are alike."""
        membership, _ = self._membership(single)
        clusters = np.eye(components)[:, self._clusters(components, rng)]
        copies = {
            name: getattr(single, name).repeat(components, axis=0)
            for name in ("offset", "shift", "precision", "shares")
        }
        start = self._step(replace(single, **copies), clusters[:, :, None] * membership, self._whole(single))
        return self.improve(start, single, ITERATIONS)

    def improve(self, mixture: Mixture, single: Mixture, iterations: int) -> Mixture:
        whole = self._whole(single)
        for _ in range(iterations):
            mixture = self._step(mixture, self._membership(mixture)[0], whole)
        return mixture

    def _whole(self, single: Mixture) -> Moments:
        nothing = Moments(np.ones(1), np.ones(1), 0 * single.shift, 0 * single.precision, single.shares)
        return self._moments(single, self._membership(single)[0], nothing, 1e-6, 0.0)

    def _step(self, mixture: Mixture, membership: np.ndarray, whole: Moments) -> Mixture:
        moments = self._moments(mixture, membership, whole, PRIOR_ROWS, VARIANCE_FLOOR)
        return match(self.layout, moments, naive=False, tolerance=1e-3)

    def _membership(self, mixture: Mixture) -> tuple[np.ndarray, float]:
        """P(component, class | row) by component, row and class, and the mean log-likelihood."""
        joint = mixture.log_joint(self.rows)
        top = np.maximum.reduce(list(joint.max(axis=0).T))
        membership = np.exp(joint - top[:, None])
        total = membership.sum(axis=0) @ np.ones(joint.shape[2])
        return membership / total[:, None], float(np.average(top + np.log(total), weights=self.weight))

    def _moments(
        self, mixture: Mixture, membership: np.ndarray, prior: Moments, prior_rows: float, floor: float
    ) -> Moments:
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
            covariance = square / size - np.outer(mean, mean) + floor * np.eye(width)
            counts = (rows.states[members].T @ weight).T
            tilted = mixture.shares[c] * layout.tilts
            in_gaps = tilted * (counts[:, states:] / layout.totals(tilted))[:, layout.owner]
            shares = ((counts[:, :states] + in_gaps).sum(axis=0) + prior_rows * prior.shares[0]) / size
            parts.append((size, weight.sum(axis=0) / size, mean, covariance, shares))
        return Moments(*map(np.array, zip(*parts, strict=True)))

    def _clusters(self, count: int, rng: np.random.RandomState) -> np.ndarray:
        from sklearn.cluster import KMeans

        terms = np.vstack([self.layout.logistic.term(self.codes, j) for j in range(self.codes.shape[1])]).T
        return KMeans(count, n_init=1, max_iter=10, random_state=rng).fit_predict(terms)


def best_mixture(
    layout: Layout, codes: np.ndarray, weight: np.ndarray, held_back: np.ndarray, rng: np.random.RandomState
) -> Mixture:
    """The mixture that best recovers the predictions of held-back rows once some of their values are hidden."""
    everything = Learner.of(layout, codes, weight)
    single = everything.single()
    room = min((~held_back).sum() / MIN_ROWS_PER_COMPONENT, MAX_COVARIANCE_CELLS / (len(layout.gaussian) ** 2 + 1))
    sizes = [size for size in SIZES if size <= room]
    if not sizes or not held_back.any():
        return single
    part = Learner.of(layout, codes[~held_back], weight[~held_back])
    start = part.single()
    judged = np.resize(np.flatnonzero(held_back), ROWS_TO_JUDGE)
    hidden = np.where(rng.random((len(judged), codes.shape[1])) < SHARE_HIDDEN, np.nan, codes[judged])
    target = softmax(single.logits(codes[judged]), axis=1) * weight[judged, None]
    mixtures = [start, *(part.split(start, size, rng) for size in sizes)]
    best = max(mixtures, key=lambda mixture: (target * log_softmax(mixture.logits(hidden), axis=1)).sum())
    return single if best is start else everything.improve(best, single, 3)

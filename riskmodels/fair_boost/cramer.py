"""The Cramér penalty as a LightGBM objective."""

from typing import Any

import numpy as np
from scipy.special import expit

BINS = 256


class CramerObjective:
    """Log loss plus λ·Σ_g ∫(F_g - F_rest)², where F is the distribution function of the margin, on 256 bins.

    Raising a row's margin moves its share of weight out of F at that margin. With s = 1/π_g inside group g and
    -1/(1 - π_g) outside, the gradient of half the penalty is therefore -λ·s·(F_g - F_rest), summed over groups.
    """

    def __init__(
        self, labels: np.ndarray, weight: np.ndarray, member: np.ndarray, protected: np.ndarray, damping: float
    ) -> None:
        """`member` and `protected` are as `protected_groups` gives them."""
        self.labels, self.weight, self.damping = labels, weight, damping
        self.first_bin = np.ascontiguousarray(member.T, dtype=np.intp) * BINS
        self.share = self._histogram(0, len(protected)).sum(axis=1)
        # A fold can lack a group, or hold nothing else.
        present = protected & (self.share > 0) & (self.share < 1 - 1e-9)
        self.inside = np.divide(1, self.share, where=present, out=np.zeros(len(protected)))
        self.outside = np.divide(1, 1 - self.share, where=present, out=np.zeros(len(protected)))
        self.leverage = self.outside.sum() + (self.inside - self.outside)[member].sum(axis=1)

    def __call__(self, penalty: float, margin: np.ndarray, _dataset: Any = None) -> tuple[np.ndarray, np.ndarray]:
        width = max(np.ptp(margin), 1.0) / (BINS - 1)
        position = ((margin - margin.min()) / width).astype(np.intp)
        mass = self._histogram(position, len(self.share))
        below = mass.cumsum(axis=1) - mass / 2
        all_mass, all_below = mass.sum(axis=0) / len(self.first_bin), below.sum(axis=0) / len(self.first_bin)
        gap = self.inside[:, None] * below - self.outside[:, None] * (all_below - below)
        pull_inside = ((self.inside + self.outside)[:, None] * gap).ravel()
        pull = (self.outside @ gap)[position] - sum(pull_inside[first + position] for first in self.first_bin)
        # The gap changes as fast as the margins are dense, so steps must shorten when the penalty crowds them together.
        density = all_mass @ all_mass / width
        risk = expit(margin)
        gradient = risk - self.labels + penalty * pull
        hessian = risk * (1 - risk) + penalty * self.damping * density * self.leverage
        return self.weight * gradient, self.weight * hessian

    def _histogram(self, position: np.ndarray | int, groups: int) -> np.ndarray:
        """The share of all weight in each group and bin."""
        counts = [np.bincount(first + position, self.weight, groups * BINS) for first in self.first_bin]
        return np.sum(counts, axis=0).reshape(groups, BINS) / self.weight.sum()

"""The Cramér penalty as a LightGBM objective."""

from typing import Any

import numpy as np
from scipy.special import expit

BINS = 256  # As fine as LightGBM's own bins, and small enough to stay in the cache.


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
        share = self._histogram(self.first_bin, len(protected)).sum(axis=1)
        # A fold can lack a group, or hold nothing else.
        present = protected & (share > 0) & (share < 1 - 1e-9)
        self.inside = np.divide(1, share, where=present, out=np.zeros(len(protected)))
        self.outside = np.divide(1, 1 - share, where=present, out=np.zeros(len(protected)))
        self.leverage = self.outside.sum() + (self.inside - self.outside)[member].sum(axis=1)

    def __call__(self, penalty: float, margin: np.ndarray, _dataset: Any = None) -> tuple[np.ndarray, np.ndarray]:
        lowest, attributes = margin.min(), len(self.first_bin)
        width = max(margin.max() - lowest, 1.0) / (BINS - 1)
        cells = self.first_bin + ((margin - lowest) / width).astype(np.intp)
        mass = self._histogram(cells, len(self.inside))
        below = mass.cumsum(axis=1) - mass / 2
        all_mass, all_below = mass.sum(axis=0) / attributes, below.sum(axis=0) / attributes
        gap = self.inside[:, None] * below - self.outside[:, None] * (all_below - below)
        # Every row is pulled as if outside all groups, and its own groups' terms are then put right.
        pull = penalty * (self.outside @ gap / attributes - (self.inside + self.outside)[:, None] * gap)
        # The gap changes as fast as the margins are dense, so steps must shorten when the penalty crowds them together.
        density = all_mass @ all_mass / width
        risk = expit(margin)
        gradient = sum((pull.take(cell) for cell in cells), start=risk - self.labels)
        hessian = risk * (1 - risk) + penalty * self.damping * density * self.leverage
        return self.weight * gradient, self.weight * hessian

    def _histogram(self, cells: np.ndarray, groups: int) -> np.ndarray:
        """The share of all weight in each group and bin, from each row's cell under each attribute."""
        counts = np.sum([np.bincount(cell, self.weight, groups * BINS) for cell in cells], axis=0)
        return counts.reshape(groups, BINS) * len(cells) / counts.sum()

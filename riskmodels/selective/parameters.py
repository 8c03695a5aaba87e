"""One setting of the model's parameters, and the chances that follow from it. Needs nothing compiled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from riskmodels.selective.quadrature import quadrature

TINY = 1e-300  # Keeps a decision that the model holds impossible from dividing by zero.


@dataclass(frozen=True)
class Parameters:
    values: np.ndarray
    """The risk's coefficients, the decision's, sigma and the loading."""
    probit: bool
    uniform: bool

    @property
    def risk_coef(self) -> np.ndarray:
        return self.values[: len(self.values) // 2 - 1]

    @property
    def decision_coef(self) -> np.ndarray:
        return self.values[len(self.values) // 2 - 1 : -2]

    @property
    def alpha(self) -> float:
        return float(self.values[-1] / self.values[-2])

    def risk(self, risk_index: np.ndarray) -> np.ndarray:
        """The chance of the outcome before any decision."""
        return np.sum([mass * self._link(risk_index + shift) for mass, shift, _ in self._nodes()], axis=0)

    def testing(self, decision_index: np.ndarray) -> np.ndarray:
        """The chance of a test."""
        return np.sum([mass * self._link(decision_index + shift) for mass, _, shift in self._nodes()], axis=0)

    def risk_given(self, risk_index: np.ndarray, decision_index: np.ndarray, tested: np.ndarray) -> np.ndarray:
        """The chance of the outcome once the decision is known; where that is NaN, before any."""
        side = np.nan_to_num(2 * tested - 1)
        both, decided = np.zeros(len(side)), np.zeros(len(side))
        for mass, risk_shift, decision_shift in self._nodes():
            chance = mass * (self._link(side * (decision_index + decision_shift)) + TINY)
            both += chance * self._link(risk_index + risk_shift)
            decided += chance
        return both / decided

    def _link(self, index: np.ndarray) -> np.ndarray:
        return ndtr(index) if self.probit else expit(index)

    def _nodes(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        sigma, loading = self.values[-2:]
        nodes, masses = quadrature(sigma, loading, self.probit, self.uniform)
        return zip(masses, sigma * nodes, loading * nodes, strict=True)

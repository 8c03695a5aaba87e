"""Platt's calibration, in a form that never changes a ranking."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

SMALLEST_SLOPE = 1e-3  # Above zero, so that even a useless margin keeps its order.


class Line(NamedTuple):
    slope: float
    offset: float


def platt(margin: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> Line:
    """The rising line that best turns margins into log-odds."""
    share = weight / weight.sum()
    # Targets just inside 0 and 1 keep the slope finite where the margin parts the classes perfectly.
    target = (labels * len(labels) + 0.5) / (len(labels) + 1)
    centre, spread = margin.mean(), margin.std() if np.ptp(margin) > 0 else 1.0
    standard = (margin - centre) / spread

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = line[0] * standard + line[1]
        residual = share * (expit(log_odds) - target)
        gradient = np.array([residual @ standard, residual.sum()])
        return share @ (np.logaddexp(0, log_odds) - target * log_odds), gradient

    slope, offset = minimize(loss, [1.0, 0.0], jac=True, bounds=[(SMALLEST_SLOPE, None), (None, None)]).x
    return Line(float(slope / spread), float(offset - slope * centre / spread))

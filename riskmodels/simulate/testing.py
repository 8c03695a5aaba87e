"""Past testing as Balachandar, Garg and Pierson model it, with a policy of one's choosing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import check_random_state


@dataclass(frozen=True)
class PastTesting:
    X: pd.DataFrame
    tested: np.ndarray
    outcome: np.ndarray
    """The answer key: everyone's outcome."""
    risk: np.ndarray
    """The answer key: everyone's chance of the outcome, given all that the decision-maker saw."""

    @property
    def y(self) -> np.ndarray:
        """What the records show: NaN for the untested."""
        return np.where(self.tested, self.outcome, np.nan)

    @property
    def prevalence(self) -> float:
        return float(self.outcome.mean())


def simulate_testing(
    rows: int = 5000,
    *,
    risk_coef: Sequence[float] = (1.0, -0.8, 0.8, 0.5, 0.0),
    policy_coef: Sequence[float] | float = 0.0,
    risk_intercept: float = -1.5,
    decision_intercept: float = 0.0,
    alpha: float = 1.0,
    sigma: float = 1.0,
    unobservables: str = "normal",
    correlation: float = 0.0,
    bend: float = 0.0,
    random_state: Any = None,
) -> PastTesting:
    """Standard normal features x0, x1 and so on. By default the policy is purely risk-based.

    `decision_intercept` is the log-odds of a test for a row of typical risk, `sigma` the unobservable's standard
    deviation and `correlation` that of each pair of features. `bend` adds a square and a product to the risk.
    """
    rng = check_random_state(random_state)
    shared, own = rng.standard_normal((rows, 1)), rng.standard_normal((rows, len(risk_coef)))
    X = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    unseen = rng.standard_normal(rows) if unobservables == "normal" else np.sqrt(3) * rng.uniform(-1, 1, rows)
    excess = X @ np.array(risk_coef) + bend * (X[:, 2] ** 2 - 1 + X[:, 0] * X[:, 3]) + sigma * unseen
    risk = expit(risk_intercept + excess)
    tested = rng.random(rows) < expit(decision_intercept + alpha * excess + (X * policy_coef).sum(axis=1))
    frame = pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
    return PastTesting(frame, tested, (rng.random(rows) < risk).astype(float), risk)

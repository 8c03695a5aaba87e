"""What the fitted policy implies: whom it all but never tests, and what it would find without its departures."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import brentq

from riskmodels.selective.parameters import Parameters

if TYPE_CHECKING:
    from riskmodels.selective.estimator import SelectiveRiskModel

ALMOST_NO_CHANCE = 0.02  # One tested row would have to speak for more than fifty like it.
ROWS_FOR_GAIN = 4000  # Each draw solves for a policy on them, so they bound the time.
ROWS_FOR_OVERLAP = 100_000  # They give a share to within a third of a percentage point.


def extrapolated_share(model: SelectiveRiskModel) -> float:
    """The share of rows that had almost no chance of a test, random tests included."""
    at_random = np.average(~model.decided_ & (model.study_.rows[0] != 0), weights=model.study_.rows[2])
    chance = model.parameters_.testing(model.parameters_.decision_coef @ _decided(model, ROWS_FOR_OVERLAP))
    return float(np.mean(at_random + (1 - at_random) * chance < ALMOST_NO_CHANCE))


def shares_without(model: SelectiveRiskModel, inside: np.ndarray, departures: list[float]) -> list[float]:
    """The share of a group that was tested, then the share that would have been without each of these departures."""
    from riskmodels.selective.posterior.density import unobservable

    rows = np.flatnonzero(inside & model.decided_)
    laplace, parameters = model.draws_.laplace, model.parameters_
    middle = model.draws_.points.mean(axis=0)
    stretch = unobservable.py_func(middle[-2], middle[-1], laplace.problem.settings)[1]
    index = (parameters.decision_coef.astype(np.float32) @ model.study_.matrix)[rows].astype(float)
    chances = [parameters.testing(index - stretch * departure) for departure in departures]
    _, decision, weight = model.study_.rows[:, rows]
    return [float(np.average(tested, weights=weight)) for tested in (decision > 0, *chances)]


def gain_without_departures(
    model: SelectiveRiskModel, features: Collection[str] | None = None, draws: int = 80
) -> np.ndarray:
    """Draws of the relative change in cases among the tested, had as many been tested without the departures.

    That policy keeps what decision-makers saw, how closely they followed the risk, and `decision_only` effects. Given
    `features`, it keeps the departures of all others too.
    """
    matrix, kept = _decided(model, ROWS_FOR_GAIN), model.terms_.of(model.study_.decision_only)
    if features is not None:
        kept = ~model.terms_.of(features)
    return np.array([_gain(parameters, matrix, kept) for parameters in model.parameter_draws(draws)])


def _gain(parameters: Parameters, matrix: np.ndarray, kept: np.ndarray) -> float:
    risk, decision = parameters.risk_coef @ matrix, parameters.decision_coef @ matrix
    by_risk = np.where(kept, parameters.decision_coef, parameters.alpha * parameters.risk_coef) @ matrix
    by_risk += decision.mean() - by_risk.mean()
    tests = parameters.testing(decision).sum()
    by_risk += brentq(lambda shift: parameters.testing(by_risk + shift).sum() - tests, -60, 60, xtol=1e-4)
    found = [
        parameters.testing(index) @ parameters.risk_given(risk, index, np.ones(len(risk)))
        for index in (decision, by_risk)
    ]
    return float(found[1] / found[0] - 1)


def _decided(model: SelectiveRiskModel, most: int) -> np.ndarray:
    """The terms of the rows on which someone decided. Drawn by weight, and evenly over the range of risk."""
    rows = np.flatnonzero(model.study_.rows[1])
    by_risk = rows[np.argsort((model.parameters_.risk_coef.astype(np.float32) @ model.study_.matrix)[rows])]
    count, below = min(most, len(rows)), np.cumsum(model.study_.rows[2, by_risk])
    picked = np.searchsorted(below, (np.arange(count) + 0.5) * below[-1] / count, side="right")
    return model.study_.matrix[:, by_risk[picked]].astype(float)

"""The log posterior, in coordinates in which it is nearly normal.

A point holds the risk's coefficients, the decision's, and two numbers that place the unobservable. Coefficients are on
the marginal scale, as a regression that ignores the unobservable finds them, so the data pin them down whatever its
size. Term 0 is the intercept; under a prevalence the risk's intercept is solved for, and its coordinate picks the
prevalence within its range instead. Every coordinate has a normal prior about zero.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riskmodels.selective.kernel import compiled, gather, indices, log_likelihood, solve_intercept

LOGIT_ATTENUATION = 0.346
MOST_UNOBSERVED = 0.95
"""The unobservable's largest share of either equation's variance. Beyond it the quadrature would be too coarse."""
ANCHORED, OPEN, FIXED_ALPHA = range(3)


class Settings(NamedTuple):
    """All floats, so that they can cross into the sampler's callback as an array."""

    probit: float
    uniform: float
    chart: float
    """What the two last coordinates mean: see `unobservable`."""
    alpha: float
    low: float
    high: float
    """The prevalence's range; NaN without one."""
    guess: float
    """Where the search for the intercept starts, on the marginal scale."""


class Problem(NamedTuple):
    matrix: np.ndarray
    """Centred terms by rows, in single precision."""
    rows: np.ndarray
    """The outcome, the decision and the weight, as `log_likelihood` takes them."""
    anchored: np.ndarray
    """1 for a term that moves the decision only through the risk."""
    prior: np.ndarray
    """Each coordinate's standard deviation; 0 holds it at zero."""
    settings: Settings


@compiled
def unobservable(first: Any, second: Any, settings: Settings) -> tuple[Any, Any, Any, Any, Any]:
    """The risk's and the decision's stretch from the marginal scale, the response, sigma and the loading.

    The response is alpha on the marginal scale, and `share` the unobservable's part of the risk's latent variance.
    Anchors pin the response down and a prevalence the latent correlation, response · share. The first coordinate is
    whichever is known better, which keeps the posterior from curving.
    """
    size = 1 / (1 + np.exp(-second))
    if settings.chart == ANCHORED:
        response = first
        both = 1 + response**2
        share = MOST_UNOBSERVED * 2 * size / (both + (both**2 - 4 * response**2 * size) ** 0.5)
    elif settings.chart == OPEN:
        correlation = np.tanh(first)
        share = MOST_UNOBSERVED * (correlation**2 + (1 - correlation**2) * size**2)
        response = MOST_UNOBSERVED * correlation / share
    else:
        share = MOST_UNOBSERVED * size**2
        response = settings.alpha / (1 - share + settings.alpha**2 * share) ** 0.5
    risk_stretch = (1 - share) ** -0.5
    decision_stretch = (1 - response**2 * share) ** -0.5
    scale = (share / (1.0 if settings.probit else LOGIT_ATTENUATION)) ** 0.5
    return risk_stretch, decision_stretch, response, scale * risk_stretch, response * scale * decision_stretch


@compiled
def _chain(point: np.ndarray, derivatives: tuple, settings: Settings, gradient: np.ndarray) -> None:
    """Carry derivatives by what `unobservable` returns back to its two coordinates, by central differences."""
    step = 1e-5
    for position, first, second in ((-2, step, 0.0), (-1, 0.0, step)):
        above = unobservable(point[-2] + first, point[-1] + second, settings)
        below = unobservable(point[-2] - first, point[-1] - second, settings)
        for i in range(len(derivatives)):
            gradient[position] += derivatives[i] * (above[i] - below[i]) / (2 * step)


@compiled
def log_density(point: np.ndarray, problem: Problem) -> tuple[float, np.ndarray, np.ndarray]:
    """The log posterior, its gradient, and the parameters: both sets of coefficients, sigma and the loading."""
    matrix, rows, anchored, prior, settings = problem
    terms, probit, uniform = len(matrix), settings.probit > 0, settings.uniform > 0
    constrained = not math.isnan(settings.low)
    risk_stretch, decision_stretch, response, sigma, loading = unobservable(point[-2], point[-1], settings)

    parameters = np.empty(len(point))
    parameters[-2], parameters[-1] = sigma, loading
    for j in range(terms):
        parameters[j] = risk_stretch * point[j]
        parameters[terms + j] = decision_stretch * (response * point[j] if anchored[j] else point[terms + j])
    if constrained:
        parameters[0] = 0.0
    risk, decision = indices(matrix, parameters[:terms], parameters[terms:-2])
    if constrained:
        width = settings.high - settings.low
        prevalence = settings.low + width * math.erfc(-point[0] / math.sqrt(2)) / 2
        intercept, cases_by_risk, cases_by_sigma = solve_intercept(
            risk, rows[2], prevalence, risk_stretch * settings.guess, sigma, probit, uniform
        )
        parameters[0] = intercept
        for i in range(len(risk)):
            risk[i] += intercept

    value, scores = log_likelihood(risk, decision, rows, sigma, loading, probit, uniform)
    by_risk, by_sigma, by_loading = scores[0], _total(scores[2]), _total(scores[3])
    gradient = np.zeros(len(point))
    if constrained:
        # Whatever raises the summed risk is taken back by the intercept.
        by_cases = _total(by_risk) / _total(cases_by_risk)
        for i in range(len(risk)):
            by_risk[i] -= by_cases * cases_by_risk[i]
        by_sigma -= by_cases * cases_by_sigma
        gradient[0] = by_cases * _total(rows[2]) * width * math.exp(-(point[0] ** 2) / 2) / math.sqrt(2 * math.pi)
    by_risk_coef, by_decision_coef = gather(matrix, by_risk, scores[1])

    by_risk_stretch = by_decision_stretch = by_response = 0.0
    for j in range(terms):
        gradient[j] += risk_stretch * by_risk_coef[j]
        by_risk_stretch += point[j] * by_risk_coef[j]
        by_decision_stretch += parameters[terms + j] / decision_stretch * by_decision_coef[j]
        if anchored[j]:
            gradient[j] += decision_stretch * response * by_decision_coef[j]
            by_response += decision_stretch * point[j] * by_decision_coef[j]
        else:
            gradient[terms + j] = decision_stretch * by_decision_coef[j]
    _chain(point, (by_risk_stretch, by_decision_stretch, by_response, by_sigma, by_loading), settings, gradient)

    for j in range(len(point)):
        if prior[j] > 0:
            value -= (point[j] / prior[j]) ** 2 / 2
            gradient[j] -= point[j] / prior[j] ** 2
    return value, gradient, parameters


@compiled
def _total(values: np.ndarray) -> float:
    """Unlike `sum`, this compiles to vector instructions."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@compiled
def evaluate(points: np.ndarray, problem: Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`log_density` at many points, without taking the interpreter's lock in between."""
    values, gradients, parameters = np.empty(len(points)), np.empty(points.shape), np.empty(points.shape)
    for i in range(len(points)):
        values[i], gradient, parameter = log_density(points[i], problem)
        for j in range(len(gradient)):
            gradients[i, j], parameters[i, j] = gradient[j], parameter[j]
    return values, gradients, parameters

"""The log posterior, in coordinates in which it is nearly normal.

A point holds the risk's coefficients, the decision's, and two numbers that place the unobservable. Coefficients are on
the marginal scale, as a regression that ignores the unobservable finds them, so the data pin them down whatever its
size. Term 0 is the intercept; under a prevalence the risk's intercept is solved for, and its coordinate picks the
prevalence within its range instead. Every coordinate has a normal prior about zero.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riskmodels.selective.posterior.kernel import compiled, gather, indices, log_likelihood, solve_intercept, total

LOGIT_ATTENUATION = 0.346  # (16√3 / 15π)²: normal noise of variance v divides a logit's slopes by √(1 + 0.346·v).
MOST_UNOBSERVED = 0.95
"""The unobservable's largest share of either equation's variance. Beyond it the quadrature would be too coarse."""
ANCHORED, OPEN, FIXED_ALPHA = range(3)
BATCH = 16  # Points that share a pass. Their indices take 128 bytes a row.


class Settings(NamedTuple):
    """All floats, so that numba compiles each function for one type only."""

    probit: float
    uniform: float
    parametrisation: float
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
    if settings.parametrisation == ANCHORED:
        response = first
        both = 1 + response**2.0
        share = MOST_UNOBSERVED * 2 * size / (both + (both**2.0 - 4 * response**2.0 * size) ** 0.5)
    elif settings.parametrisation == OPEN:
        correlation = np.tanh(first)
        share = MOST_UNOBSERVED * (correlation**2.0 + (1 - correlation**2.0) * size**2.0)
        response = MOST_UNOBSERVED * correlation / share
    else:
        share = MOST_UNOBSERVED * size**2.0
        response = settings.alpha / (1 - share + settings.alpha**2.0 * share) ** 0.5
    risk_stretch = (1 - share) ** -0.5
    decision_stretch = (1 - response**2.0 * share) ** -0.5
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
def _parameters(point: np.ndarray, problem: Problem) -> np.ndarray:
    """Both sets of coefficients, sigma and the loading. An intercept that is still to be solved for is zero."""
    terms, parameters = len(problem.matrix), np.empty(len(point))
    risk_stretch, decision_stretch, response, sigma, loading = unobservable(point[-2], point[-1], problem.settings)
    parameters[-2], parameters[-1] = sigma, loading
    for j in range(terms):
        parameters[j] = risk_stretch * point[j]
        parameters[terms + j] = decision_stretch * (response * point[j] if problem.anchored[j] else point[terms + j])
    if not math.isnan(problem.settings.low):
        parameters[0] = 0.0
    return parameters


@compiled
def _over_rows(
    point: np.ndarray, parameters: np.ndarray, risk: np.ndarray, decision: np.ndarray, problem: Problem
) -> tuple[float, np.ndarray, tuple[float, float, float]]:
    """The log posterior, its derivatives by each row's indices, and those by the prevalence, sigma and the loading.

    Under a prevalence, it adds the intercept to `parameters` and `risk`.
    """
    rows, settings, sigma, loading = problem.rows, problem.settings, parameters[-2], parameters[-1]
    probit, uniform, constrained = settings.probit > 0, settings.uniform > 0, not math.isnan(settings.low)
    if constrained:
        width = settings.high - settings.low
        prevalence = settings.low + width * math.erfc(-point[0] / math.sqrt(2)) / 2
        guess = unobservable(point[-2], point[-1], settings)[0] * settings.guess
        intercept, cases_by_risk, cases_by_sigma = solve_intercept(
            risk, rows[2], prevalence, guess, sigma, probit, uniform
        )
        parameters[0] = intercept
        for i in range(len(risk)):
            risk[i] += intercept

    value, scores = log_likelihood(risk, decision, rows, sigma, loading, probit, uniform)
    by_risk, by_sigma, by_place = scores[0], total(scores[2]), 0.0
    if constrained:
        # Whatever raises the summed risk is taken back by the intercept.
        by_cases = total(by_risk) / total(cases_by_risk)
        for i in range(len(risk)):
            by_risk[i] -= by_cases * cases_by_risk[i]
        by_sigma -= by_cases * cases_by_sigma
        by_place = by_cases * total(rows[2]) * width * math.exp(-(point[0] ** 2.0) / 2) / math.sqrt(2 * math.pi)
    for j in range(len(point)):
        if problem.prior[j] > 0:
            value -= (point[j] / problem.prior[j]) ** 2.0 / 2
    return value, scores, (by_place, by_sigma, total(scores[3]))


@compiled
def _gradient(
    point: np.ndarray, by_risk_coef: np.ndarray, by_decision_coef: np.ndarray, by_rest: tuple, problem: Problem
) -> np.ndarray:
    """Carry the derivatives by the parameters back to the point."""
    terms, gradient, parameters = len(problem.matrix), np.zeros(len(point)), _parameters(point, problem)
    risk_stretch, decision_stretch, response, _, _ = unobservable(point[-2], point[-1], problem.settings)
    gradient[0], by_sigma, by_loading = by_rest
    by_risk_stretch = by_decision_stretch = by_response = 0.0
    for j in range(terms):
        gradient[j] += risk_stretch * by_risk_coef[j]
        by_risk_stretch += point[j] * by_risk_coef[j]
        by_decision_stretch += parameters[terms + j] / decision_stretch * by_decision_coef[j]
        if problem.anchored[j]:
            gradient[j] += decision_stretch * response * by_decision_coef[j]
            by_response += decision_stretch * point[j] * by_decision_coef[j]
        else:
            gradient[terms + j] = decision_stretch * by_decision_coef[j]
    _chain(point, (by_risk_stretch, by_decision_stretch, by_response, by_sigma, by_loading), problem.settings, gradient)
    for j in range(len(point)):
        if problem.prior[j] > 0:
            gradient[j] -= point[j] / problem.prior[j] ** 2.0
    return gradient


@compiled
def log_density(point: np.ndarray, problem: Problem) -> tuple[float, np.ndarray, np.ndarray]:
    """The log posterior, its gradient, and the parameters: both sets of coefficients, sigma and the loading."""
    parameters, terms = _parameters(point, problem), len(problem.matrix)
    risk, decision = indices(problem.matrix, parameters[:terms], parameters[terms:-2])
    value, scores, by_rest = _over_rows(point, parameters, risk, decision, problem)
    by_risk_coef, by_decision_coef = gather(problem.matrix, scores[0], scores[1])
    return value, _gradient(point, by_risk_coef, by_decision_coef, by_rest, problem), parameters


def evaluate(points: np.ndarray, problem: Problem, *, slopes: bool = False) -> tuple[np.ndarray, ...]:
    """`log_density` at many points, in single precision, with gradients only if `slopes` are asked for.

    Reading a large table costs more than computing on it, so a batch of points shares each pass.
    """
    points = np.ascontiguousarray(points)
    values, gradients, parameters = np.empty(len(points)), np.full(points.shape, np.nan), np.empty(points.shape)
    terms, rows = problem.matrix.shape
    buffer = np.empty((2 * BATCH, rows), dtype=np.float32)
    for start in range(0, len(points), BATCH):
        part = slice(start, start + BATCH)
        parameters[part] = [_parameters(point, problem) for point in points[part]]
        coefficients = parameters[part, :-2].reshape(-1, terms).astype(np.float32)
        lines = np.matmul(coefficients, problem.matrix, out=buffer[: len(coefficients)])
        by_rest = _batch_over_rows(points[part], parameters[part], lines, values[part], problem)
        if slopes:
            by_coef = (problem.matrix @ lines.T).T.astype(float, order="C")
            each = zip(points[part], by_coef[::2], by_coef[1::2], by_rest, strict=True)
            gradients[part] = [_gradient(point, risk, test, tuple(rest), problem) for point, risk, test, rest in each]
    return values, gradients, parameters


@compiled
def _batch_over_rows(
    points: np.ndarray, parameters: np.ndarray, lines: np.ndarray, values: np.ndarray, problem: Problem
) -> np.ndarray:
    """Fills `values`, and replaces each point's two `lines` of indices by the derivatives by them."""
    risk, decision, by_rest = np.empty(lines.shape[1]), np.empty(lines.shape[1]), np.empty((len(points), 3))
    for k in range(len(points)):
        first, second = lines[2 * k], lines[2 * k + 1]
        for i in range(len(risk)):
            risk[i], decision[i] = first[i], second[i]
        values[k], scores, rest = _over_rows(points[k], parameters[k], risk, decision, problem)
        by_rest[k, 0], by_rest[k, 1], by_rest[k, 2] = rest
        for i in range(len(risk)):
            first[i], second[i] = scores[0, i], scores[1, i]
    return by_rest

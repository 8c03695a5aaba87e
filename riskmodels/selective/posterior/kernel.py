"""The likelihood of decisions and outcomes with its gradient, compiled.

With F the link and z the unobservable, a row's outcome is 1 with chance F(risk + sigma·z) and it is tested with chance
F(decision + loading·z). Inner loops run over a block of rows and call no library function, so that they compile to
vector instructions and stay in the cache.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from scipy.special import erfcx

from riskmodels.selective import quadrature

BLOCK = 512  # The nine lines of work on so many rows, 36 kB, stay close to the core.
STRETCH = 16 * BLOCK  # Rows whose indices stay in the second-level cache while the terms stream past.
SMALLEST_LIKELIHOOD = 1e-60  # Keeps the logarithm finite for a row that a wild point holds impossible.
INTERCEPT_TOLERANCE = 1e-5  # For the last step. Halley's method converges cubically, so the error is far less.

# A change in the last bit changes every draw, so the code must be the same in every process. Only functions that sum
# over rows may reorder arithmetic, which vector instructions need. Inlining keeps a process from running whichever copy
# of a callee it loaded first. Exponents are floats, since numba compiles integer powers once a process, with the
# options of their first user.
_OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "error_model": "numpy", "forceinline": True}
compiled = njit(fastmath={"contract"}, **_OPTIONS)
summing = njit(fastmath={"contract", "reassoc"}, **_OPTIONS)
inlined = njit(inline="always")
rule = compiled(quadrature.quadrature)

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
_TAIL_SERIES = tuple(
    np.polynomial.Chebyshev.interpolate(lambda t: erfcx((3 / t - 3) / np.sqrt(2)) / 2, 14, domain=[0.05, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
)


@inlined
def _exp(x: float) -> float:
    """exp(x / 256) by its series, squared eight times."""
    small = min(max(x, -100.0), 100.0) / 256
    value = 0.0
    for coefficient in _EXP_SERIES:
        value = value * small + coefficient
    for _ in range(8):
        value *= value
    return value


@inlined
def _prepare(index: float, probit: bool) -> float:
    """The logistic of a sum needs only the product of its parts' exponentials: one for a row, one for a node."""
    return index if probit else _exp(-index)


@inlined
def _link(row: float, node: float, probit: bool) -> tuple[float, float, float]:
    """The link and its first two derivatives at the sum of two prepared parts."""
    if not probit:
        chance = 1 / (1 + row * node)
        slope = chance * (1 - chance)
        return chance, slope, slope * (1 - 2 * chance)
    index = row + node
    bell = _exp(-index * index / 2)
    t = 3 / (3 + abs(index))
    tail = 0.0
    for coefficient in _TAIL_SERIES:
        tail = tail * t + coefficient
    slope = bell / math.sqrt(2 * math.pi)
    return 1 - tail * bell if index > 0 else tail * bell, slope, -index * slope


@summing
def total(values: np.ndarray) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@summing
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Over the length of `second`."""
    result = 0.0
    for i in range(len(second)):
        result += first[i] * second[i]
    return result


@summing
def _product(values: np.ndarray) -> float:
    result = 1.0
    for i in range(len(values)):
        result *= values[i]
    return result


@inlined
def _four(lines: np.ndarray, first: int) -> tuple[Any, Any, Any, Any]:
    """Four terms at a time keep memory busy and spare stores. Past the end, the last one stands in."""
    last = len(lines) - 1
    return lines[first], lines[min(first + 1, last)], lines[min(first + 2, last)], lines[min(first + 3, last)]


@compiled
def indices(matrix: np.ndarray, risk_coef: np.ndarray, decision_coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's risk index and decision index. `matrix` has one line for each term."""
    terms, rows = matrix.shape
    risk, decision, padded = np.zeros(rows), np.zeros(rows), np.zeros((2, terms + 3))
    for term in range(terms):
        padded[0, term], padded[1, term] = risk_coef[term], decision_coef[term]
    for start in range(0, rows, STRETCH):
        part = slice(start, start + STRETCH)
        risks, decisions = risk[part], decision[part]
        for term in range(0, terms, 4):
            a, b, c, d = _four(matrix, term)
            a, b, c, d = a[part], b[part], c[part], d[part]
            r, t = _four(padded[0], term), _four(padded[1], term)
            for i in range(len(risks)):
                risks[i] += r[0] * a[i] + r[1] * b[i] + r[2] * c[i] + r[3] * d[i]
                decisions[i] += t[0] * a[i] + t[1] * b[i] + t[2] * c[i] + t[3] * d[i]
    return risk, decision


@summing
def gather(matrix: np.ndarray, by_risk: np.ndarray, by_decision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transpose of `indices`: from derivatives by each row's indices to derivatives by the coefficients."""
    terms, rows = matrix.shape
    padded = np.zeros((2, terms + 3))
    for start in range(0, rows, STRETCH):
        part = slice(start, start + STRETCH)
        risks, decisions = by_risk[part], by_decision[part]
        for term in range(0, terms, 4):
            a, b, c, d = _four(matrix, term)
            a, b, c, d = a[part], b[part], c[part], d[part]
            ra = rb = rc = rd = ta = tb = tc = td = 0.0
            for i in range(len(risks)):
                r, t = risks[i], decisions[i]
                ra, rb, rc, rd = ra + r * a[i], rb + r * b[i], rc + r * c[i], rd + r * d[i]
                ta, tb, tc, td = ta + t * a[i], tb + t * b[i], tc + t * c[i], td + t * d[i]
            for k, subtotal in enumerate((ra, rb, rc, rd, ta, tb, tc, td)):
                padded[k // 4, term + k % 4] += subtotal
    return padded[0, :terms], padded[1, :terms]


@summing
def solve_intercept(
    risk: np.ndarray, weight: np.ndarray, prevalence: float, guess: float, sigma: float, probit: bool, uniform: bool
) -> tuple[float, np.ndarray, float]:
    """The intercept at which the mean risk equals the prevalence, by Halley's method.

    Also returns the derivatives of the summed risk by each row's index and by sigma.
    """
    nodes, masses = rule(sigma, 0.0, probit, uniform)
    prepared, by_index = np.empty(len(risk)), np.empty(len(risk))
    cases = 0.0
    for i in range(len(risk)):
        prepared[i] = _prepare(risk[i], probit)
        cases += prevalence * weight[i]
    intercept, by_sigma = guess, 0.0
    for _ in range(60):
        excess, slope, bend, by_sigma = -cases, 0.0, 0.0, 0.0
        for start in range(0, len(risk), 2 * BLOCK):
            stop = start + 2 * BLOCK
            rows, weights, slopes = prepared[start:stop], weight[start:stop], by_index[start:stop]
            slopes[:] = 0.0
            for k in range(len(nodes)):
                node, mass = _prepare(intercept + sigma * nodes[k], probit), masses[k]
                node_slope = 0.0
                for i in range(len(rows)):
                    chance, first, second = _link(rows[i], node, probit)
                    share = mass * weights[i]
                    excess += share * chance
                    node_slope += share * first
                    bend += share * second
                    slopes[i] += share * first
                slope += node_slope
                by_sigma += node_slope * nodes[k]
        step = -excess / slope / min(max(1 - excess * bend / (2 * slope * slope), 0.5), 2.0)
        intercept += min(max(step, -2 - sigma), 2 + sigma)
        if abs(step) < INTERCEPT_TOLERANCE:
            return intercept, by_index, by_sigma
    return np.nan, by_index, by_sigma


@inlined
def _log_sum(likelihood: np.ndarray, weight: np.ndarray) -> float:
    """The weighted sum of logarithms. Rows of weight 1 share one logarithm, unless their product would underflow."""
    weighted = 0
    for i in range(len(weight)):
        weighted += weight[i] != 1
    # No factor exceeds 1, so a part of the product that lost digits cannot recover.
    product = _product(likelihood[: len(weight)])
    if weighted == 0 and product > 1e-300:
        return math.log(product)
    result = 0.0
    for i in range(len(weight)):
        result += weight[i] * math.log(likelihood[i])
    return result


@compiled
def log_likelihood(
    risk: np.ndarray, decision: np.ndarray, rows: np.ndarray, sigma: float, loading: float, probit: bool, uniform: bool
) -> tuple[float, np.ndarray]:
    """The log-likelihood, and each row's derivatives by its risk, its decision, sigma and the loading.

    `rows` has three lines: the outcome and the decision (1 yes, -1 no, 0 not in the likelihood), and the weight.
    """
    nodes, masses = rule(sigma, loading, probit, uniform)
    scores = np.empty((4, len(risk)))
    # One buffer with fixed offsets lets the compiler see that its parts do not overlap.
    work = np.empty(9 * BLOCK)
    RISK, DECISION, OUTCOME, TESTED, LIKELIHOOD = 0, BLOCK, 2 * BLOCK, 3 * BLOCK, 4 * BLOCK
    BY_RISK, BY_DECISION, BY_SIGMA, BY_LOADING = 5 * BLOCK, 6 * BLOCK, 7 * BLOCK, 8 * BLOCK
    value = 0.0
    for start in range(0, len(risk), BLOCK):
        stop = start + BLOCK
        weight = rows[2, start:stop]
        work[:] = 0.0
        for offset, values in ((RISK, risk[start:stop]), (DECISION, decision[start:stop])):
            part = work[offset:]
            for i in range(len(values)):
                part[i] = _prepare(values[i], probit)
        for offset, values in ((OUTCOME, rows[0, start:stop]), (TESTED, rows[1, start:stop])):
            part = work[offset:]
            for i in range(len(values)):
                part[i] = values[i]
        for k in range(len(nodes)):
            z, mass = nodes[k], masses[k]
            risk_node, decision_node = _prepare(sigma * z, probit), _prepare(loading * z, probit)
            for i in range(BLOCK):
                outcome, tested = work[OUTCOME + i], work[TESTED + i]
                case, case_slope, _ = _link(work[RISK + i], risk_node, probit)
                test, test_slope, _ = _link(work[DECISION + i], decision_node, probit)
                of_outcome = case if outcome > 0 else 1 + outcome * case
                of_decision = test if tested > 0 else 1 + tested * test
                by_risk = mass * outcome * case_slope * of_decision
                by_decision = mass * tested * test_slope * of_outcome
                work[LIKELIHOOD + i] += mass * of_outcome * of_decision
                work[BY_RISK + i] += by_risk
                work[BY_DECISION + i] += by_decision
                work[BY_SIGMA + i] += by_risk * z
                work[BY_LOADING + i] += by_decision * z
        likelihood = work[LIKELIHOOD:]
        for i in range(len(weight)):
            likelihood[i] += SMALLEST_LIKELIHOOD
        for half in range(0, len(weight), BLOCK // 2):
            value += _log_sum(likelihood[half:], weight[half : half + BLOCK // 2])
        for i in range(len(weight)):
            likelihood[i] = weight[i] / likelihood[i]
        for line in range(4):
            score, derivative = scores[line, start:stop], work[BY_RISK + line * BLOCK :]
            for i in range(len(weight)):
                score[i] = derivative[i] * likelihood[i]
    return value, scores

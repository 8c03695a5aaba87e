"""The posterior's mode and the normal distribution that fits there, with corrections for what that misses."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from riskmodels.selective.density import FIXED_ALPHA, Problem, evaluate, unobservable
from riskmodels.selective.kernel import indices, log_likelihood

STEP = 0.1
FLATTEST = 0.25
TAIL_DEGREES = 4


@dataclass(frozen=True)
class Laplace:
    """The points `mode + root @ z` for standard normal z. The first z alone moves the last free coordinate."""

    problem: Problem
    mode: np.ndarray
    root: np.ndarray
    converged: bool

    @property
    def size(self) -> int:
        return self.root.shape[1]

    def points(self, whitened: np.ndarray) -> np.ndarray:
        return self.mode + whitened @ self.root.T


def find_mode(problem: Problem, gram: np.ndarray, start: np.ndarray | None = None) -> Laplace:
    """Climb from `start`, else from a policy that seeks the outcome and from one that avoids it."""
    root = _root(_rough_precision(problem, gram), problem.prior)
    starts = _starts(problem) if start is None else [start * (problem.prior > 0)]
    mode = max((_climb(problem, point, root) for point in starts), key=lambda top: top[0])[1]
    for _ in range(3):
        root = _root(_precision(problem, mode, root), problem.prior)
        before, mode = mode, _climb(problem, mode, root)[1]
        if np.linalg.norm(np.linalg.solve(root[problem.prior > 0], (mode - before)[problem.prior > 0])) < 0.5:
            break
    _, gradients, parameters = evaluate(mode[None], problem)
    guess = parameters[0, 0] / unobservable(mode[-2], mode[-1], problem.settings)[0]
    problem = problem._replace(settings=problem.settings._replace(guess=float(guess)))
    return Laplace(problem, mode, root, converged=bool(np.linalg.norm(gradients[0] @ root) < 1))


def _starts(problem: Problem) -> list[np.ndarray]:
    starts = np.zeros((2, len(problem.prior)))
    starts[:, -2] = 0.5, -0.5
    return list(starts[: 1 if problem.settings.chart == FIXED_ALPHA else 2] * (problem.prior > 0))


def _rough_precision(problem: Problem, gram: np.ndarray) -> np.ndarray:
    """What two separate regressions would know, as a first scale for the search."""
    terms, precision = len(gram), np.eye(len(problem.prior))
    for block, target in zip((slice(terms), slice(terms, -2)), problem.rows[:2], strict=True):
        yes, no = problem.rows[2] @ (target > 0), problem.rows[2] @ (target < 0)
        precision[block, block] += gram * yes * no / (yes + no + 1) / 2
    precision[-2:, -2:] += np.diag([0.05, 0.005]) * precision[0, 0]
    return precision


def _root(precision: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """A triangular root of the covariance. No direction is taken to be much flatter than the prior."""
    free = np.flatnonzero(prior)[::-1]
    curvatures, directions = np.linalg.eigh(precision[np.ix_(free, free)] * np.outer(prior[free], prior[free]))
    root = np.zeros((len(prior), len(free)))
    root[free] = prior[free, None] * np.linalg.cholesky(directions / np.maximum(curvatures, FLATTEST) @ directions.T)
    return root


def _climb(problem: Problem, start: np.ndarray, root: np.ndarray) -> tuple[float, np.ndarray]:
    def depth(whitened: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients, _ = evaluate((start + root @ whitened)[None], problem)
        if not np.isfinite(values[0] + gradients.sum()):
            return 1e12, whitened
        return -values[0], -gradients[0] @ root

    options = {"maxiter": 400, "maxcor": 30, "gtol": 0.002, "ftol": 1e-12, "maxls": 12}
    top = optimize.minimize(depth, np.zeros(root.shape[1]), jac=True, method="L-BFGS-B", options=options)
    return -top.fun, start + root @ top.x


def _around(problem: Problem, point: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the gradient and the parameters change along each column of `root`."""
    _, *above = evaluate(np.ascontiguousarray(point + STEP * root.T), problem)
    _, *below = evaluate(np.ascontiguousarray(point - STEP * root.T), problem)
    return np.nan_to_num(above[0] - below[0]) / (2 * STEP), np.nan_to_num(above[1] - below[1]) / (2 * STEP)


def _precision(problem: Problem, point: np.ndarray, root: np.ndarray) -> np.ndarray:
    whitened = -_around(problem, point, root)[0] @ root
    inverse = np.linalg.pinv(root)
    return inverse.T @ (whitened + whitened.T) @ inverse / 2


def propose(laplace: Laplace, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Whitened draws for importance sampling, and their log density up to a constant.

    The size of the unobservable is the coordinate that is furthest from normal, so it gets heavy tails.
    """
    whitened = rng.standard_normal((draws, laplace.size))
    whitened[:, 0] = rng.standard_t(TAIL_DEGREES, draws)
    return whitened, stats.t.logpdf(whitened[:, 0], TAIL_DEGREES) - (whitened[:, 1:] ** 2).sum(axis=1) / 2


def pareto_smoothed(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Replace the largest weights by the quantiles of a Pareto tail fitted to them (Vehtari and others, 2024)."""
    size = int(min(len(weights) / 5, 3 * np.sqrt(len(weights))))
    order = np.argsort(weights)
    tail, cutoff = order[-size:], weights[order[-size - 1]]
    excess = weights[tail] - cutoff
    unit = np.median(excess) + 1e-100
    k_hat, _, scale = stats.genpareto.fit(excess / unit, 0.3, floc=0, scale=1)
    smoothed = weights.copy()
    smoothed[tail] = cutoff + unit * stats.genpareto.ppf((np.arange(size) + 0.5) / size, k_hat, scale=scale)
    smoothed = np.minimum(smoothed, weights.max())
    return smoothed / smoothed.sum(), float(k_hat)


def widening(laplace: Laplace, entities: np.ndarray) -> np.ndarray:
    """The matrix that stretches whitened draws to the cluster-robust (sandwich) covariance. It never narrows them."""
    problem, count = laplace.problem, entities.max() + 1
    matrix, terms, settings = problem.matrix, len(problem.matrix), problem.settings
    parameters = evaluate(laplace.mode[None], problem)[2][0]
    risk, decision = indices(matrix, parameters[:terms], parameters[terms:-2])
    sigma, loading = parameters[-2:]
    _, scores = log_likelihood(risk, decision, problem.rows, sigma, loading, settings.probit > 0, settings.uniform > 0)
    by_entity = np.empty((len(parameters), count), dtype=np.float32)
    for j in range(2 * terms):
        by_entity[j] = np.bincount(entities, scores[j // terms] * matrix[j % terms], count)
    by_entity[-2:] = [np.bincount(entities, score, count) for score in scores[2:]]
    whitened = _around(problem, laplace.mode, laplace.root)[1].astype(np.float32) @ by_entity
    from_prior = laplace.root[problem.prior > 0] / problem.prior[problem.prior > 0, None]
    # Few entities leave the sandwich itself uncertain. Student's quantile, at a simultaneous level, allows for that.
    few = (stats.t.ppf(0.998, max(count - 1, 1)) / stats.norm.ppf(0.998)) ** 2 * count / max(count - 1, 1)
    variances, directions = np.linalg.eigh(few * (whitened @ whitened.T) + from_prior.T @ from_prior)
    return directions * np.sqrt(np.maximum(variances, 1)) @ directions.T

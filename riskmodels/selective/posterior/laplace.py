"""The posterior's mode and the normal distribution that fits there, with corrections for what that misses."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, stats

from riskmodels.selective.posterior.density import FIXED_ALPHA, Problem, evaluate, log_density, unobservable
from riskmodels.selective.posterior.kernel import indices, log_likelihood

# Lengths are in whitened units, that is in standard deviations of the posterior.
LONG_STEP, SHORT_STEP = 0.1, 0.03  # For finite differences: above the noise of single precision, below any skew.
FLATTEST = 0.25  # As a share of the prior's curvature, so that a saddle spreads at most twice as far as the prior.
ROUGHLY, CLOSELY = 0.05, 0.002  # Gradients at which the optimiser stops. Each is also its distance from the mode.
NEARBY = 0.5  # Within this distance the curvature changes too little to measure it again.
HOPELESS = 100.0  # Freeing the unobservable is not expected to make up so much of another start's log posterior.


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

    def whitened(self, point: np.ndarray) -> np.ndarray:
        return _whitener(self.root) @ (point - self.mode)

    def marginal_effects(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's effects on the risk and on the decision (point, term), and its response."""
        response = unobservable.py_func(points[:, -2], points[:, -1], self.problem.settings)[2]
        on_risk, on_decision = np.split(points[:, :-2], 2, axis=1)
        return on_risk, np.where(self.problem.anchored > 0, response[:, None] * on_risk, on_decision), response


def find_mode(problem: Problem, gram: np.ndarray, start: np.ndarray | None = None) -> Laplace:
    """Optimise from `start`, else from a policy that seeks the outcome and from one that avoids it."""
    root = _root(_rough_precision(problem, gram), problem.prior)
    starts = _starts(problem) if start is None else [start * (problem.prior > 0)]
    mode = _highest(problem, starts, root)
    for _ in range(3):
        whitener = _whitener(root)
        root = _root(whitener.T @ curvature(problem, mode, root) @ whitener, problem.prior)
        before, mode = mode, optimise(problem, mode, root)[1]
        if np.linalg.norm(_whitener(root) @ (mode - before)) < NEARBY:
            break
    _, gradient, parameters = log_density(mode, problem)
    guess = parameters[0] / unobservable(mode[-2], mode[-1], problem.settings)[0]
    problem = problem._replace(settings=problem.settings._replace(guess=float(guess)))
    return Laplace(problem, mode, root, converged=bool(np.linalg.norm(gradient @ root) < 1))


def mode_near(problem: Problem, gram: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The mode alone, without the cost of its curvature."""
    return _highest(problem, [start * (problem.prior > 0)], _root(_rough_precision(problem, gram), problem.prior))


def _highest(problem: Problem, starts: list[np.ndarray], root: np.ndarray) -> np.ndarray:
    """The coefficients settle before the unobservable may move, or it would explain their errors, with either sign."""
    held = root[:, ~root[-2:].any(axis=0)]
    settled = [optimise(problem, start, held, ROUGHLY) for start in starts]
    best = max(value for value, _ in settled)
    tops = [optimise(problem, point, root, ROUGHLY) for value, point in settled if value > best - HOPELESS]
    return max(tops, key=lambda top: top[0])[1]


def _starts(problem: Problem) -> list[np.ndarray]:
    starts = np.zeros((2, len(problem.prior)))
    starts[:, -2] = 0.5, -0.5
    return list(starts[: 1 if problem.settings.parametrisation == FIXED_ALPHA else 2] * (problem.prior > 0))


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


def _whitener(root: np.ndarray) -> np.ndarray:
    """The left inverse of a root."""
    free = np.flatnonzero(root.any(axis=1))[::-1]
    inverse = np.zeros(root.T.shape)
    inverse[:, free] = linalg.solve_triangular(root[free], np.eye(len(free)), lower=True)
    return inverse


def optimise(problem: Problem, start: np.ndarray, root: np.ndarray, slope: float = CLOSELY) -> tuple[float, np.ndarray]:
    """The highest log posterior, and its point, that can be reached from `start` along the columns of `root`."""

    def loss(whitened: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient, _ = log_density(start + root @ whitened, problem)
        if not np.isfinite(value + gradient.sum()):
            return 1e12, whitened
        return -value, -gradient @ root

    options = {"maxiter": 400, "maxcor": 30, "gtol": slope, "ftol": 1e-12, "maxls": 12}
    top = optimize.minimize(loss, np.zeros(root.shape[1]), jac=True, method="L-BFGS-B", options=options)
    return -top.fun, start + root @ top.x


def _around(problem: Problem, point: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the gradient and the parameters change along each column of `root`.

    The first two move the unobservable, where the posterior is skewed and the quadrature changes its rule, so they take
    long steps to both sides. A short step to one side serves the rest.
    """
    steps = np.where(np.arange(root.shape[1]) < 2, LONG_STEP, SHORT_STEP)[:, None]
    moves = steps * root.T
    _, *above = evaluate(point + moves, problem, slopes=True)
    _, *below = evaluate(np.vstack([point - moves[:2], point]), problem, slopes=True)
    partner, lengths = np.arange(len(moves)).clip(max=2), np.where(steps == LONG_STEP, 2 * steps, steps)
    gradients, parameters = (np.nan_to_num(a - b[partner]) / lengths for a, b in zip(above, below, strict=True))
    return gradients, parameters


def curvature(problem: Problem, point: np.ndarray, root: np.ndarray) -> np.ndarray:
    """The precision at a point, in the coordinates that `root` whitens."""
    slopes = -_around(problem, point, root)[0] @ root
    return (slopes + slopes.T) / 2


def sandwich_stretch(laplace: Laplace, entities: np.ndarray | None) -> np.ndarray:
    """The matrix that stretches whitened draws to the sandwich covariance, which allows for entities and weights."""
    problem, weight = laplace.problem, laplace.problem.rows[2]
    entities = np.arange(len(weight)) if entities is None else entities
    count = entities.max() + 1
    matrix, terms, settings = problem.matrix, len(problem.matrix), problem.settings
    parameters = log_density(laplace.mode, problem)[2]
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
    # Independent rows would give at least the lightest weight. Less is taken for the sandwich's own noise.
    return directions * np.sqrt(np.maximum(variances, weight[weight > 0].min())) @ directions.T

"""Importance sampling along the posterior's ridge.

The size of the unobservable is weakly identified however many rows there are, and the other coordinates follow it along
a curve. So the proposal takes that size from its profile, and the rest from Laplace's normal about the curve, with
heavy tails for the two coordinates whose spread changes along it.
"""

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import softmax

from riskmodels.selective.density import evaluate, log_density
from riskmodels.selective.laplace import ROUGHLY, Laplace, climb

STATIONS = np.sinh(np.arange(1, 14) / 3) * 2
"""Where the ridge is measured on either side of the mode, in standard deviations."""
NEGLIGIBLE_FALL = 10.0
FLATTENING = 0.75
"""The proposal's tails must be heavier than the profile's."""
TAIL_DEGREES = 4
PROBE = 0.5
CELLS = 2000


def propose(laplace: Laplace, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Whitened draws, and their log density up to a constant."""
    if laplace.size == 1:
        whitened = rng.standard_t(TAIL_DEGREES, (draws, 1))
        return whitened, stats.t.logpdf(whitened[:, 0], TAIL_DEGREES)
    top = log_density(laplace.mode, laplace.problem)[0]
    stations = [*_ridge(laplace, top, -1)[::-1], (0.0, np.zeros(laplace.size)), *_ridge(laplace, top, 1)]
    heights, path = map(np.array, zip(*stations, strict=True))
    edges, width = np.linspace(path[0, 0], path[-1, 0], CELLS, endpoint=False, retstep=True)
    uneven = np.unique([1, laplace.size - 1])
    log_spreads = PchipInterpolator(path[:, 0], _log_spreads(laplace, path, uneven))(edges + width / 2)
    log_mass = FLATTENING * (PchipInterpolator(path[:, 0], heights)(edges + width / 2) + log_spreads.sum(axis=1))
    cells = rng.choice(CELLS, draws, p=softmax(log_mass))

    noise, tails = rng.standard_normal((draws, laplace.size)), rng.standard_t(TAIL_DEGREES, (draws, len(uneven)))
    noise[:, [0, *uneven]] = 0
    log_noise = (stats.t.logpdf(tails, TAIL_DEGREES) - log_spreads[cells]).sum(axis=1) - (noise**2).sum(axis=1) / 2
    noise[:, uneven] = tails * np.exp(log_spreads[cells])
    return CubicSpline(path[:, 0], path)(edges[cells] + width * rng.random(draws)) + noise, log_mass[cells] + log_noise


def _log_spreads(laplace: Laplace, path: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The response and the intercept or prevalence are known better at some stations than at others."""
    moves = laplace.root[:, directions].T
    points = laplace.points(path)[:, None] + PROBE * np.stack([moves, -moves])[:, None]
    gradients = evaluate(points.reshape(-1, len(laplace.mode)), laplace.problem, slopes=True)[1].reshape(points.shape)
    curvatures = ((gradients[1] - gradients[0]) * moves).sum(axis=-1) / (2 * PROBE)
    return -np.log(np.nan_to_num(curvatures, nan=1).clip(0.01, 100)) / 2


def _ridge(laplace: Laplace, top: float, side: int) -> list[tuple[float, np.ndarray]]:
    """The height and the whitened place of the best point at each station, until the posterior has died away."""
    free = laplace.problem.prior > 0
    last, heading = np.zeros(laplace.size), np.eye(laplace.size)[0]
    found = []
    for station in side * STATIONS:
        stride = station - last[0]
        value, point = climb(laplace.problem, laplace.points(last + stride * heading), laplace.root[:, 1:], ROUGHLY)
        place = np.linalg.solve(laplace.root[free], (point - laplace.mode)[free])
        last, heading = place, (place - last) / stride
        found.append((max(value - top, -5 * NEGLIGIBLE_FALL), place))
        if value < top - NEGLIGIBLE_FALL:
            break
    return found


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

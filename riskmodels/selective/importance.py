"""Importance sampling along the posterior's ridge.

The size of the unobservable is weakly identified however many rows there are, and the other coordinates follow it along
a curve. So the proposal takes that size from the mass measured along the curve, and the rest from a normal about it,
with heavy tails for the two coordinates whose spread changes on the way.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import softmax

from riskmodels.selective.density import evaluate
from riskmodels.selective.laplace import NEARBY, ROUGHLY, Laplace, climb, curvature

STATIONS = np.sinh(np.arange(1, 14) / 3) * 2
"""Where the ridge is measured on either side of the mode, in standard deviations."""
NEGLIGIBLE_FALL = 10.0
FLATTENING = 0.75
"""The proposal's tails must be heavier than the ridge's."""
TAIL_DEGREES = 4
SPREAD_STEP = 0.5
CELLS = 2000
LEAST_PROBES = 4
COORDINATES_PER_PROBE = 32
EVEN = slice(2, -1)
"""The whitened coordinates whose spread changes little along the ridge."""


@dataclass(frozen=True)
class Proposal:
    """In whitened coordinates, the first of which runs along the ridge and is cut into cells."""

    curve: CubicSpline
    edges: np.ndarray
    log_mass: np.ndarray
    uneven: np.ndarray
    """The response, and the intercept or prevalence."""
    log_spreads: np.ndarray
    """Cells by uneven coordinates."""
    root: np.ndarray
    """Turns standard normal noise into that of the remaining coordinates."""

    @classmethod
    def fit(cls, laplace: Laplace, rng: np.random.Generator) -> Self:
        uneven = np.unique([1, laplace.size - 1])
        probes = rng.standard_normal((max(LEAST_PROBES, laplace.size // COORDINATES_PER_PROBE), laplace.size))
        probes[:, [0, *uneven]] = 0
        heights, path = _ridge(laplace, np.vstack([probes, -probes]))
        edges = np.linspace(path[0, 0], path[-1, 0], CELLS + 1)
        middles = (edges[1:] + edges[:-1]) / 2
        log_spreads = PchipInterpolator(path[:, 0], _log_spreads(laplace, path, uneven))(middles)
        log_mass = FLATTENING * (PchipInterpolator(path[:, 0], heights)(middles) + log_spreads.sum(axis=1))
        curve = CubicSpline(path[:, 0], path)
        return cls(curve, edges, log_mass, uneven, log_spreads, _even_root(laplace, curve(softmax(log_mass) @ middles)))

    def draw(self, draws: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Whitened draws, and their log density up to a constant."""
        cells = rng.choice(CELLS, draws, p=softmax(self.log_mass))
        whitened = self.curve(rng.uniform(self.edges[cells], self.edges[cells + 1]))
        log_spreads = self.log_spreads[cells]
        noise, tails = rng.standard_normal((draws, len(self.root))), rng.standard_t(TAIL_DEGREES, log_spreads.shape)
        whitened[:, EVEN] += noise @ self.root.T
        whitened[:, self.uneven] += tails * np.exp(log_spreads)
        log_noise = (stats.t.logpdf(tails, TAIL_DEGREES) - log_spreads).sum(axis=1) - (noise**2).sum(axis=1) / 2
        return whitened, self.log_mass[cells] + log_noise


def _ridge(laplace: Laplace, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The height and the whitened centre of the posterior at each station, until it has died away on both sides."""
    found = [_cross_section(laplace, np.zeros(laplace.size), probes)]
    for side in (-1, 1):
        last, heading = np.zeros(laplace.size), np.eye(laplace.size)[0]
        for station in side * STATIONS:
            stride = station - last[0]
            start = laplace.points(last + stride * heading)
            summit = laplace.whitened(climb(laplace.problem, start, laplace.root[:, 1:], ROUGHLY)[1])
            last, heading = summit, (summit - last) / stride
            found.append(_cross_section(laplace, summit, probes))
            if not found[-1][0] > max(height for height, _ in found) - NEGLIGIBLE_FALL:
                break
    heights, path = map(np.array, zip(*sorted(found, key=lambda section: section[1][0]), strict=True))
    return np.fmax(heights - np.nanmax(heights), -5 * NEGLIGIBLE_FALL), path


def _cross_section(laplace: Laplace, summit: np.ndarray, probes: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean log posterior around a summit, and the centre to which the mean slope there points.

    Each coordinate is slightly skewed, and slightly wider at some stations than at others. Over hundreds of them that
    adds up, so that the summit itself tells neither where the mass lies nor how much there is.
    """
    values, gradients, _ = evaluate(laplace.points(summit + probes), laplace.problem, slopes=True)
    pull = np.nan_to_num(gradients.mean(axis=0) @ laplace.root).clip(-1, 1)
    return values.mean(), summit + np.r_[0, pull[1:]]


def _even_root(laplace: Laplace, centre: np.ndarray) -> np.ndarray:
    """A root of the covariance at the centre of the mass. It differs from that at the mode only a little."""
    if np.linalg.norm(centre) < NEARBY:
        return np.eye(laplace.size)[EVEN, EVEN]
    precision = curvature(laplace.problem, laplace.points(centre), laplace.root)[EVEN, EVEN]
    curvatures, directions = np.linalg.eigh(precision)
    return directions / np.sqrt(curvatures.clip(0.5, 2))


def _log_spreads(laplace: Laplace, path: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Stations by directions, from the curvature."""
    moves = laplace.root[:, directions].T
    points = laplace.points(path)[:, None] + SPREAD_STEP * np.stack([moves, -moves])[:, None]
    gradients = evaluate(points.reshape(-1, len(laplace.mode)), laplace.problem, slopes=True)[1].reshape(points.shape)
    curvatures = ((gradients[1] - gradients[0]) * moves).sum(axis=-1) / (2 * SPREAD_STEP)
    return -np.log(np.nan_to_num(curvatures, nan=1).clip(0.01, 100)) / 2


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

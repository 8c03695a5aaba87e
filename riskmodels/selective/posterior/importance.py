"""Pareto-smoothed importance sampling, from Laplace's normal bent along the ridge."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from scipy.interpolate import PchipInterpolator
from scipy.special import softmax

from riskmodels.selective.posterior.density import evaluate
from riskmodels.selective.posterior.diagnostics import Sample, pareto_smoothed
from riskmodels.selective.posterior.laplace import NEARBY, Laplace, curvature
from riskmodels.selective.posterior.ridge import Ridge

FLATTENING = 0.75
TAIL_DEGREES = 4
"""The weights have a finite variance only if the proposal's tails are the heavier ones. So the mass along the ridge is
flattened by this power, and the coordinates of uneven spread follow Student's t."""
CELLS = 2000  # The ridge is cut so finely that its mass is level within a cell.
EVEN = slice(2, -1)
"""The whitened coordinates whose spread changes little along the ridge: all but the response and the intercept."""
SPREAD_STEP = 0.5  # In standard deviations, so that the curvature is that of the bulk, not of the mode alone.


def samples(laplace: Laplace, ridge: Ridge, draws: int, rng: np.random.Generator) -> Iterator[Sample]:
    """Each adds `draws` proposals to those before, and resamples `draws` from them all."""
    edges = np.linspace(ridge.stations[0], ridge.stations[-1], CELLS + 1)
    middles, along = (edges[1:] + edges[:-1]) / 2, np.eye(laplace.size)[0]
    uneven, path = np.unique([1, laplace.size - 1]), ridge.bend(np.outer(ridge.stations, along))
    log_spreads = PchipInterpolator(ridge.stations, _log_spreads(laplace, path, uneven))(middles)
    mass = softmax(FLATTENING * (PchipInterpolator(ridge.stations, ridge.heights)(middles) + log_spreads.sum(axis=1)))
    root, rounds = _even_root(laplace, ridge.bend(mass @ middles * along)), []
    while True:
        cells = rng.choice(CELLS, draws, p=mass)
        noise, tails = rng.standard_normal((draws, len(root))), rng.standard_t(TAIL_DEGREES, (draws, len(uneven)))
        whitened = ridge.bend(np.outer(rng.uniform(edges[cells], edges[cells + 1]), along))
        whitened[:, EVEN] += noise @ root.T
        whitened[:, uneven] += tails * np.exp(log_spreads[cells])
        log_tails = stats.t.logpdf(tails, TAIL_DEGREES) - log_spreads[cells]
        log_proposal = np.log(mass[cells]) + log_tails.sum(axis=1) - (noise**2).sum(axis=1) / 2
        values, _, parameters = evaluate(laplace.points(whitened), laplace.problem)
        rounds.append((whitened, parameters, values, values - log_proposal))

        whitened, parameters, values, log_ratios = map(np.concatenate, zip(*rounds, strict=True))
        weights, diagnostics = pareto_smoothed(log_ratios)
        systematic = (np.arange(draws) + rng.random()) / draws
        picked = np.searchsorted(np.cumsum(weights), systematic).clip(max=len(weights) - 1)
        yield Sample("laplace", whitened[None, picked], {"lp": values[None, picked]}, diagnostics, parameters[picked])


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
    # A spread is kept within ten times that at the mode, since a saddle has none.
    return -np.log(np.nan_to_num(curvatures, nan=1).clip(0.01, 100)) / 2

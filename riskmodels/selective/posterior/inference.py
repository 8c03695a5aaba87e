"""Drawing from the posterior until the draws pass their diagnostics, or the rounds run out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.special import ndtr

from riskmodels.selective.posterior import importance
from riskmodels.selective.posterior.density import evaluate, log_density
from riskmodels.selective.posterior.diagnostics import Sample
from riskmodels.selective.posterior.laplace import Laplace, sandwich_stretch
from riskmodels.selective.posterior.ridge import Ridge
from riskmodels.selective.study import Study

LONG_FROM_ROWS = 40_000
LARGE_FROM_CELLS = 1_200_000
"""From this many rows, or rows times terms, a round of NUTS takes over five seconds and the normal fits well."""
FEWER_DRAWS_FROM_ROWS = 250_000
"""By then the posterior is all but normal, and so narrow that noise in its bounds cannot sway a verdict."""
QUICK_DRAWS = 1000  # They cost no pass over the rows, and give a standard deviation to 2%.
IMPORTANCE_ROUNDS, NUTS_ROUNDS, LONG_NUTS_ROUNDS = 10, 6, 2
"""The caps, which only bound the time. Ten rounds of importance sampling cost less than one of NUTS."""


@dataclass(frozen=True)
class Draws:
    """Posterior draws, chain after chain."""

    sample: Sample
    laplace: Laplace
    points: np.ndarray
    centre: np.ndarray
    """The parameters at the mean point."""
    diagnostics: dict[str, float]
    doubts: list[str]

    def parameters(self, picked: np.ndarray | slice = slice(None)) -> np.ndarray:
        """What `Parameters` takes, for these points. Each costs a pass over the rows, to solve for its intercept."""
        if self.sample.parameters is not None:
            return self.sample.parameters[picked]
        return evaluate(self.points[picked], self.laplace.problem)[2]


def infer(laplace: Laplace, study: Study, method: str, draws: int, seed: int, *, cores: int, retry: bool) -> Draws:
    problem, retried = laplace.problem, False
    for last in _samples(laplace, method, draws, np.random.default_rng(seed), cores):
        if not (retry and last.doubts):
            break
        retried = True

    whitened, doubts = last.whitened.reshape(-1, laplace.size), last.doubts
    # Importance sampling that failed rests on a few draws, and the mode predicts better.
    middle = np.zeros(laplace.size) if doubts and last.method != "nuts" else whitened.mean(axis=0)
    if study.entities is not None or study.weighted:
        whitened = middle + (whitened - middle) @ sandwich_stretch(laplace, study.entities)
        last = replace(last, parameters=None)
    points = laplace.points(whitened)
    diagnostics = last.diagnostics | {"retried": float(retried), "draws": float(len(points))}
    if problem.settings.high > problem.settings.low:
        diagnostics["prevalence_place"] = float(ndtr(points[:, 0]).mean())
    # Draws that pass their checks need no more of the mode than a place to start.
    if not laplace.converged and (doubts or method == "quick"):
        doubts.append("The optimiser did not converge.")
    return Draws(last, laplace, points, log_density(laplace.points(middle), problem)[2], diagnostics, doubts)


def _samples(laplace: Laplace, method: str, draws: int, rng: np.random.Generator, cores: int) -> Iterator[Sample]:
    """From the cheapest to the most careful that the table's size allows."""
    if method == "quick":
        yield Sample(method, rng.standard_normal((1, QUICK_DRAWS, laplace.size)), {}, {})
        return
    terms, rows = laplace.problem.matrix.shape
    long, ridge = method != "nuts" and rows >= LONG_FROM_ROWS, Ridge.fit(laplace, rng)
    # An intercept alone has no ridge to follow.
    if laplace.size > 1 and (method == "laplace" or long or (method == "auto" and terms * rows >= LARGE_FROM_CELLS)):
        fewer = draws // (4 if rows >= FEWER_DRAWS_FROM_ROWS else 2)
        yield from islice(importance.samples(laplace, ridge, fewer, rng), IMPORTANCE_ROUNDS)
    from riskmodels.selective.posterior import nuts

    yield from islice(nuts.samples(laplace, ridge, draws, rng, cores), LONG_NUTS_ROUNDS if long else NUTS_ROUNDS)

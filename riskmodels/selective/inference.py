"""Drawing from the posterior, judging the draws, and trying harder if they fall short."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from riskmodels.selective.density import evaluate, log_density, unobservable
from riskmodels.selective.importance import Proposal, pareto_smoothed
from riskmodels.selective.laplace import Laplace, widening
from riskmodels.selective.mixing import bulk_ess, r_hat

LONG_FROM_ROWS = 40_000
LARGE_FROM_CELLS = 1_200_000
"""Rows times terms, all of which NUTS reads some 30,000 times."""
FEWER_DRAWS_FROM_ROWS = 250_000
"""By then the posterior is all but normal, and so narrow that noise in its bounds cannot sway a verdict."""
QUICK_DRAWS = 1000
MOST_ROUNDS = 10
WANTED_WORTH = 0.6
"""Importance sampling stops once its proposals are worth this share of the draws that were asked for."""
MAX_R_HAT = 1.05
MIN_ESS = 200
MAX_DIVERGENT_SHARE = 0.005
MAX_K_HAT = 0.7


@dataclass(frozen=True)
class Draws:
    """Posterior draws, chain after chain."""

    method: str
    laplace: Laplace
    chains: int
    points: np.ndarray
    centre: np.ndarray
    """The parameters at the mean point."""
    statistics: dict[str, np.ndarray]
    diagnostics: dict[str, float]
    doubts: list[str]
    known_parameters: np.ndarray | None

    def parameters(self, picked: np.ndarray | slice = slice(None)) -> np.ndarray:
        """What `Parameters` takes, for these points. Each costs a pass over the rows, to solve for its intercept."""
        if self.known_parameters is not None:
            return self.known_parameters[picked]
        return evaluate(self.points[picked], self.laplace.problem)[2]


def marginal_effects(points: np.ndarray, laplace: Laplace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's effects on the risk and on the decision (point, term) and its response, on the marginal scale."""
    problem = laplace.problem
    response = unobservable.py_func(points[:, -2], points[:, -1], problem.settings)[2]
    on_risk, on_decision = np.split(points[:, :-2], 2, axis=1)
    return on_risk, np.where(problem.anchored > 0, response[:, None] * on_risk, on_decision), response


@dataclass(frozen=True)
class _Attempt:
    method: str
    whitened: np.ndarray
    """Chains by draws by coordinates."""
    statistics: dict[str, np.ndarray]
    diagnostics: dict[str, float]
    parameters: np.ndarray | None = None
    """Kept where the method came by them anyway."""

    @property
    def doubts(self) -> list[str]:
        """Each test is written so that NaN fails it."""
        spread, ess = self.diagnostics.get("r_hat", 1), self.diagnostics.get("ess", MIN_ESS)
        divergences, k_hat = self.diagnostics.get("divergences", 0), self.diagnostics.get("k_hat", 0)
        allowed = MAX_DIVERGENT_SHARE * self.whitened[..., 0].size
        passed = {
            f"The sampler's chains disagree (R-hat {spread:.2f}).": spread <= MAX_R_HAT,
            f"The sampler gave too few independent draws ({ess:.0f}).": ess >= MIN_ESS,
            f"The sampler diverged {divergences:.0f} times.": divergences <= allowed,
            f"The normal approximation fits badly (k-hat {k_hat:.2f}).": k_hat <= MAX_K_HAT,
        }
        return [doubt for doubt, fine in passed.items() if not fine]


def infer(
    laplace: Laplace,
    method: str,
    draws: int,
    entities: np.ndarray | None,
    rng: np.random.Generator,
    *,
    cores: int,
    retry: bool,
) -> Draws:
    problem = laplace.problem
    attempts = _attempts(laplace, method, draws, rng, cores)
    first = last = next(attempts)
    while retry and last.doubts and (harder := next(attempts, None)):
        last = harder

    whitened, parameters = last.whitened.reshape(-1, laplace.size), last.parameters
    # Importance sampling that failed rests on a few draws, and the mode predicts better.
    middle = np.zeros(laplace.size) if last.doubts and last.method != "nuts" else whitened.mean(axis=0)
    if entities is not None:
        whitened, parameters = middle + (whitened - middle) @ widening(laplace, entities), None
    points = laplace.points(whitened)
    diagnostics = last.diagnostics | {"retried": float(last is not first), "draws": float(len(points))}
    if problem.settings.high > problem.settings.low:
        diagnostics["prevalence_place"] = float(ndtr(points[:, 0]).mean())
    centre = log_density(laplace.points(middle), problem)[2]
    chains = len(last.whitened)
    doubts = last.doubts
    # Draws that pass their checks need no more of the mode than a place to start.
    if not laplace.converged and (doubts or method == "quick"):
        doubts.append("The optimiser did not converge.")
    return Draws(last.method, laplace, chains, points, centre, last.statistics, diagnostics, doubts, parameters)


def _attempts(laplace: Laplace, method: str, draws: int, rng: np.random.Generator, cores: int) -> Iterator[_Attempt]:
    """From the cheapest to the most careful that the table's size allows."""
    if method == "quick":
        yield _Attempt(method, rng.standard_normal((1, QUICK_DRAWS, laplace.size)), {}, {})
        return
    terms, rows = laplace.problem.matrix.shape
    long = rows >= LONG_FROM_ROWS
    large = long or terms * rows >= LARGE_FROM_CELLS
    # An intercept alone has no ridge to follow.
    if laplace.size > 1 and (method == "laplace" or (method == "auto" and large)):
        yield _importance(laplace, draws // (4 if rows >= FEWER_DRAWS_FROM_ROWS else 2), rng)
    yield _nuts(laplace, draws, rng, cores, careful=False)
    if method == "nuts" or not long:
        yield _nuts(laplace, 2 * draws, rng, cores, careful=True)


def _importance(laplace: Laplace, draws: int, rng: np.random.Generator) -> _Attempt:
    """Proposes in rounds and resamples. Whether to stop ignores k-hat, which would else get several chances to pass."""
    proposal, rounds = Proposal.fit(laplace, rng), []
    for _ in range(MOST_ROUNDS):
        whitened, log_proposal = proposal.draw(draws, rng)
        values, _, parameters = evaluate(laplace.points(whitened), laplace.problem)
        rounds.append((whitened, parameters, values, np.nan_to_num(values, nan=-np.inf) - log_proposal))
        weights, k_hat = pareto_smoothed(softmax(np.concatenate([log_ratios for *_, log_ratios in rounds])))
        ess = float(1 / (weights**2).sum())
        if ess >= WANTED_WORTH * draws:
            break
    evenly = (np.arange(draws) + rng.random()) / draws
    picked = np.searchsorted(np.cumsum(weights), evenly).clip(max=len(weights) - 1)
    whitened, parameters, values, _ = (np.concatenate(parts)[picked] for parts in zip(*rounds, strict=True))
    return _Attempt("laplace", whitened[None], {"lp": values[None]}, {"k_hat": k_hat, "ess": ess}, parameters)


def _nuts(laplace: Laplace, draws: int, rng: np.random.Generator, cores: int, careful: bool) -> _Attempt:
    from riskmodels.selective import nuts

    seed = int(rng.integers(2**31))
    whitened, statistics = nuts.sample(laplace, -(-draws // nuts.CHAINS), seed=seed, cores=cores, careful=careful)
    points = laplace.points(whitened)[..., laplace.problem.prior > 0]
    diagnostics = {
        "r_hat": float(r_hat(points).max()),
        "ess": float(bulk_ess(points).min()),
        "divergences": float(statistics["diverging"].sum()),
    }
    return _Attempt("nuts", whitened, statistics, diagnostics)

"""Drawing from the posterior, judging the draws, and trying harder once if they fall short."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskmodels.selective.density import evaluate, unobservable
from riskmodels.selective.laplace import Laplace, importance_draws, widening

LAPLACE_FROM_ROWS = 40_000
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
    parameters: np.ndarray
    """For each point, what `Parameters` takes."""
    centre: np.ndarray
    """The parameters at the mean point."""
    statistics: dict[str, np.ndarray]
    diagnostics: dict[str, float]
    doubts: list[str]


def marginal_effects(points: np.ndarray, laplace: Laplace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's effects on the risk and on the decision (point, term) and its response, on the marginal scale."""
    problem = laplace.problem
    response = unobservable.py_func(points[:, -2], points[:, -1], problem.settings)[2]
    on_risk, on_decision = np.split(points[:, :-2], 2, axis=1)
    return on_risk, np.where(problem.anchored > 0, response[:, None] * on_risk, on_decision), response


def infer(
    laplace: Laplace, method: str, draws: int, entities: np.ndarray | None, rng: np.random.Generator, cores: int
) -> Draws:
    if method == "auto":
        method = "laplace" if laplace.problem.rows.shape[1] >= LAPLACE_FROM_ROWS else "nuts"
    whitened, statistics, diagnostics = _attempt(laplace, method, draws, rng, cores, careful=False)
    retried = method != "quick" and bool(_doubts(diagnostics, whitened))
    if retried:
        careful, method = method == "nuts", "nuts"
        whitened, statistics, second = _attempt(laplace, method, draws * (2 if careful else 1), rng, cores, careful)
        doubts, diagnostics = _doubts(second, whitened), diagnostics | second
    else:
        doubts = _doubts(diagnostics, whitened)
    if method == "quick":
        doubts = ['The method "quick" does not check its approximation.']
    chains, whitened = len(whitened), whitened.reshape(-1, laplace.size)
    middle = np.zeros(laplace.size) if method == "quick" else whitened.mean(axis=0)
    if entities is not None:
        whitened = middle + (whitened - middle) @ widening(laplace, entities)
    points = laplace.points(np.vstack([whitened, middle]))
    values, _, parameters = evaluate(points, laplace.problem)
    statistics = {"lp": values[:-1].reshape(chains, -1)} | statistics
    diagnostics = diagnostics | {"retried": float(retried), "draws": float(len(whitened))}
    return Draws(method, laplace, chains, points[:-1], parameters[:-1], parameters[-1], statistics, diagnostics, doubts)


def _attempt(
    laplace: Laplace, method: str, draws: int, rng: np.random.Generator, cores: int, careful: bool
) -> tuple[np.ndarray, dict[str, Any], dict[str, float]]:
    if method == "quick":
        return rng.standard_normal((1, draws, laplace.size)), {}, {}
    if method == "laplace":
        whitened, diagnostics = importance_draws(laplace, draws, rng)
        return whitened[None], {}, diagnostics
    from riskmodels.selective import nuts

    seed = int(rng.integers(2**31))
    whitened, statistics = nuts.sample(laplace, -(-draws // nuts.CHAINS), seed=seed, cores=cores, careful=careful)
    mixing = _mixing(laplace.points(whitened)[..., laplace.problem.prior > 0])
    return whitened, statistics, mixing | {"divergences": float(statistics["diverging"].sum())}


def _mixing(points: np.ndarray) -> dict[str, float]:
    import arviz
    import xarray

    draws = xarray.Dataset({"point": (("chain", "draw", "coordinate"), points)})
    return {
        "r_hat": float(arviz.rhat(draws)["point"].values.max()),
        "ess": float(arviz.ess(draws)["point"].values.min()),
    }


def _doubts(diagnostics: dict[str, float], whitened: np.ndarray) -> list[str]:
    """Each test is written so that NaN fails it."""
    r_hat, ess = diagnostics.get("r_hat", 1), diagnostics.get("ess", MIN_ESS)
    divergences, k_hat = diagnostics.get("divergences", 0), diagnostics.get("k_hat", 0)
    passed = {
        f"The sampler's chains disagree (R-hat {r_hat:.2f}).": r_hat <= MAX_R_HAT,
        f"The sampler gave too few independent draws ({ess:.0f}).": ess >= MIN_ESS,
        f"The sampler diverged {divergences:.0f} times.": divergences <= MAX_DIVERGENT_SHARE * whitened[..., 0].size,
        f"The normal approximation fits badly (k-hat {k_hat:.2f}).": k_hat <= MAX_K_HAT,
    }
    return [doubt for doubt, fine in passed.items() if not fine]

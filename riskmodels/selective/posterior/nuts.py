"""nutpie's No-U-Turn sampler on the PyMC model, in coordinates in which the ridge is straight."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from joblib import Parallel, delayed
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.compile import Mode

from riskmodels.selective.posterior.density import OPEN
from riskmodels.selective.posterior.diagnostics import Sample, of_chains
from riskmodels.selective.posterior.laplace import Laplace
from riskmodels.selective.posterior.pymc_model import build
from riskmodels.selective.posterior.ridge import Ridge

Target = Callable[[np.ndarray], tuple[float, np.ndarray]]

CHAINS = 4  # The limits on R-hat and the effective sample size are set for four.
EFFORTS: tuple[dict[str, Any], ...] = (
    # On a standard normal, two short trajectories a draw settle R-hat sooner than a long one, which lands opposite its
    # start. Hamiltonian Monte Carlo is cheapest there at an acceptance of 0.65.
    {"tune": 100, "target_accept": 0.65, "maxdepth": 2, "thin": 2},
    {"tune": 80, "target_accept": 0.8, "maxdepth": 5, "thin": 1},
    # Short steps, the usual remedy for divergences.
    {"tune": 200, "target_accept": 0.97, "maxdepth": 6, "thin": 1},
)
SLOW_MIXING = 0.15  # With fewer effective draws a draw, longer trajectories pay better than longer chains.
STATISTICS = ("logp", "energy", "step_size", "n_steps", "depth")
_COMPILING = threading.Lock()  # PyTensor changes its global settings while it compiles.


def samples(laplace: Laplace, ridge: Ridge, draws: int, rng: np.random.Generator, cores: int) -> Iterator[Sample]:
    """Each lengthens the chains before it by `draws` in all. Those that mix badly start over with more effort."""
    with _COMPILING:
        model = build(laplace.problem)
        logp, inputs = model.logp(), model.value_vars
        # The kernel is compiled already. Python runs the few nodes around it, so that no C compiler is needed.
        compiled = pm.compile(inputs, [logp, pytensor.grad(logp, inputs[0])], mode=Mode("py", "fast_compile"))
        # A function holds its values while it runs, so threads cannot share one.
        targets = [_target(compiled.copy(), laplace, ridge) for _ in range(CHAINS)]
    # With neither anchors nor a prevalence, the posterior is far from normal.
    settings = laplace.problem.settings
    effort, *harder = EFFORTS[int(settings.parametrisation == OPEN and np.isnan(settings.low)) :]
    rounds, starts = [], rng.uniform(-1, 1, (CHAINS, laplace.size))
    while True:
        seeds, length = rng.integers(2**31, size=CHAINS).tolist(), -(-draws // CHAINS)
        jobs = (delayed(_chain)(*job, length, **effort) for job in zip(targets, starts, seeds, strict=True))
        added = Parallel(cores, require="sharedmem")(jobs)
        rounds.append({name: np.vstack([chain[name] for chain in added]) for name in added[0]})
        statistics = {name: np.hstack([each[name] for each in rounds]) for name in added[0]}
        straight = statistics.pop("straight")
        whitened, starts, statistics["lp"] = ridge.bend(straight), straight[:, -1], statistics.pop("logp")
        diagnostics = of_chains(laplace.points(whitened)[..., laplace.problem.prior > 0])
        diagnostics["divergences"] = float(statistics["diverging"].sum())
        yield (sample := Sample("nuts", whitened, statistics, diagnostics))
        if harder and (sample.diverged or diagnostics["ess"] < SLOW_MIXING * statistics["lp"].size):
            effort, rounds = harder.pop(0), []


def _target(compiled: Any, laplace: Laplace, ridge: Ridge) -> Target:
    """The model's log density and its gradient, in the coordinates that `Ridge.bend` takes."""
    free = laplace.problem.prior > 0
    mode, root, compiled.trust_input = laplace.mode[free], laplace.root[free], True

    def log_density(straight: np.ndarray) -> tuple[float, np.ndarray]:
        value, by_coordinates = compiled(mode + root @ ridge.bend(straight))
        gradient = by_coordinates @ root
        gradient[0] += gradient @ ridge.centre(straight[0], nu=1)
        return float(value), gradient

    return log_density


def _chain(target: Target, start: np.ndarray, seed: int, draws: int, thin: int, **effort: Any) -> dict[str, np.ndarray]:
    model = from_pyfunc(
        len(start),
        make_logp_fn=lambda: target,
        make_expand_fn=lambda *_: lambda position: {"straight": position.copy()},
        expanded_dtypes=[start.dtype],
        expanded_shapes=[start.shape],
        expanded_names=["straight"],
        make_initial_point_fn=lambda _: start.copy(),
    )
    trace = nutpie.sample(
        model, draws=thin * draws, chains=1, seed=seed, progress_bar=False, save_warmup=False, **effort
    )
    kept = {name: trace["sample_stats"][name].values[:, ::thin] for name in STATISTICS}
    diverging = trace["sample_stats"]["diverging"].values.reshape(1, draws, thin).any(axis=2)
    return kept | {"diverging": diverging, "straight": trace["posterior"]["straight"].values[:, ::thin]}

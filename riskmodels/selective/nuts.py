"""Runs nutpie's sampler directly on the compiled density.

nutpie's usual entry points either compile a PyMC graph anew in every process, or call back into Python, where each
gradient waits for the interpreter's lock. So it gets two cached C callbacks and a table of the arrays' addresses.
"""

from dataclasses import fields
from typing import Any

import numpy as np
import nutpie
from joblib import Parallel, delayed
from numba import carray, cfunc, types
from numba.extending import intrinsic
from nutpie.compile_pymc import CompiledPyMCModel

from riskmodels.selective.density import Problem, Settings, log_density
from riskmodels.selective.kernel import dot
from riskmodels.selective.laplace import Laplace

CHAINS = 4
BRISK: dict[str, Any] = {"tune": 80, "target_accept": 0.8, "maxdepth": 5}
CAREFUL: dict[str, Any] = {"tune": 300, "target_accept": 0.97, "maxdepth": 6}
STATISTICS = {"logp": "lp", **{name: name for name in ("diverging", "energy", "step_size", "n_steps", "depth")}}
_Doubles = types.CPointer(types.double)
_TRY_ELSEWHERE = 3


def _to_pointer(_: Any, address: Any) -> Any:
    def convert(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), convert


_pointer: Any = intrinsic(_to_pointer)


@cfunc(types.int64(types.uint64, _Doubles, _Doubles, _Doubles, types.voidptr), cache=True)
def _density(free: Any, position: Any, gradient_out: Any, value_out: Any, table: Any) -> int:
    entries: Any = carray(table, 9, np.int64)
    terms, rows, matrix, targets, anchored, prior, settings, mode, root = entries
    size, free = 2 * terms + 2, np.int64(free)
    probit, uniform, chart, alpha, low, high, guess = carray(_pointer(settings), 7, np.float64)
    problem = Problem(
        carray(_pointer(matrix), (terms, rows), np.float32),
        carray(_pointer(targets), (3, rows), np.float64),
        carray(_pointer(anchored), terms, np.float64),
        carray(_pointer(prior), size, np.float64),
        Settings(probit, uniform, chart, alpha, low, high, guess),
    )
    point = carray(_pointer(mode), size, np.float64).copy()
    directions = carray(_pointer(root), (size, free), np.float64)
    whitened, whitened_gradient = carray(position, free), carray(gradient_out, free)
    # The root is triangular.
    for j in range(size):
        point[j] += dot(directions[j], whitened[: size - j])
    value, gradient, _ = log_density(point, problem)
    whitened_gradient[:] = 0.0
    for j in range(size):
        line, slope = directions[j], gradient[j]
        for k in range(min(free, size - j)):
            whitened_gradient[k] += line[k] * slope
    value_out[0] = value
    return 0 if np.isfinite(value + whitened_gradient.sum()) else _TRY_ELSEWHERE


@cfunc(types.int64(types.uint64, types.uint64, _Doubles, _Doubles, types.voidptr), cache=True)
def _keep(free: Any, kept: Any, position: Any, draw_out: Any, table: Any) -> int:
    for k in range(free):
        draw_out[k] = position[k]
    return 0


def sample(laplace: Laplace, draws: int, *, seed: int, cores: int, careful: bool) -> tuple[np.ndarray, dict[str, Any]]:
    """Whitened draws (chain, draw, coordinate) and the sampler's statistics. Whitening leaves little to tune."""
    seeds = np.random.default_rng(seed).integers(2**31, size=CHAINS).tolist()
    chains = Parallel(n_jobs=cores, prefer="threads")(delayed(_chain)(laplace, draws, own, careful) for own in seeds)
    joined = {name: np.concatenate([chain[name] for chain in chains]) for name in chains[0]}
    return joined.pop("whitened"), joined


def _chain(laplace: Laplace, draws: int, seed: int, careful: bool) -> dict[str, np.ndarray]:
    *arrays, settings = laplace.problem
    # This list keeps the arrays alive while the sampler reads them by address.
    shared = [np.ascontiguousarray(array) for array in (*arrays, settings, laplace.mode, laplace.root)]
    table = np.array([*shared[0].shape, *(array.ctypes.data for array in shared)], dtype=np.int64)
    size = laplace.size
    needed = {
        "dims": {},
        "compiled_logp_func": _density,
        "compiled_expand_func": _keep,
        "initial_point_func": lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
        "user_data": table,
        "n_expanded": size,
        "shape_info": (["whitened"], [slice(0, size)], [(size,)]),
        "_n_dim": size,
        "_shapes": {"whitened": (size,)},
        "_coords": {},
    }
    # The other fields serve PyMC graphs, and differ between nutpie's releases.
    unused: dict[str, Any] = dict.fromkeys(field.name for field in fields(CompiledPyMCModel))
    model, effort = CompiledPyMCModel(**unused | needed), CAREFUL if careful else BRISK
    trace = nutpie.sample(
        model, draws=draws, chains=1, cores=1, seed=seed, progress_bar=False, save_warmup=False, **effort
    )
    statistics = {ours: trace["sample_stats"][theirs].values for theirs, ours in STATISTICS.items()}
    return statistics | {"whitened": trace["posterior"]["whitened"].values}

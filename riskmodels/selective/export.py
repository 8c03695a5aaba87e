"""The posterior as ArviZ data, in the paper's parameters."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray
from scipy.special import ndtr

from riskmodels.selective.inference import Draws
from riskmodels.selective.terms import Terms


def _groups(draws: Draws, terms: Terms) -> dict[str, xarray.Dataset]:
    problem = draws.laplace.problem
    parameters = draws.parameters()
    risk, decision = np.split(parameters[:, :-2], 2, axis=1)
    sigma, loading = parameters[:, -2:].T
    alpha = loading / sigma
    policy = np.where(problem.anchored > 0, 0, decision - alpha[:, None] * risk)
    variables = {
        "risk_coef": risk[:, 1:],
        "policy_coef": policy[:, 1:],
        "risk_intercept": risk[:, 0],
        "policy_intercept": policy[:, 0],
        "alpha": alpha,
        "sigma": sigma,
    }
    if (width := problem.settings.high - problem.settings.low) > 0:
        variables["prevalence"] = problem.settings.low + width * ndtr(draws.points[:, 0])
    shape, dims = (draws.chains, len(sigma) // draws.chains), ("chain", "draw", "term")
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    posterior = {name: (dims[: v.ndim + 1], v.reshape(*shape, *v.shape[1:])) for name, v in variables.items()}
    statistics = {name: (dims[:2], values) for name, values in draws.statistics.items()}
    return {
        "posterior": xarray.Dataset(
            posterior, coords | {"term": list(terms.table.index[1:])}, {"method": draws.method, **draws.diagnostics}
        ),
        "sample_stats": xarray.Dataset(statistics, coords),
    }


def to_arviz(draws: Draws, terms: Terms) -> Any:
    """ArviZ 1 works on xarray's trees; earlier versions have a class of their own."""
    import arviz

    groups: dict[str, Any] = _groups(draws, terms)
    return arviz.InferenceData(**groups) if arviz.__version__.startswith("0.") else xarray.DataTree.from_dict(groups)


def save(draws: Draws, terms: Terms, path: str | Path) -> None:
    xarray.DataTree.from_dict(_groups(draws, terms)).to_netcdf(path, engine="h5netcdf")

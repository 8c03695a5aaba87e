"""The posterior as ArviZ data, in the paper's parameters."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray
from scipy.special import ndtr

from riskmodels.selective.posterior.inference import Draws


def named(parameters: Any, anchored: np.ndarray) -> dict[str, Any]:
    """From an array or a PyTensor variable whose last axis is what `Parameters` takes."""
    risk, decision = parameters[..., : len(anchored)], parameters[..., len(anchored) : -2]
    alpha = parameters[..., -1] / parameters[..., -2]
    policy = (decision - alpha[..., None] * risk) * (1 - anchored)
    return {
        "risk_coef": risk[..., 1:],
        "policy_coef": policy[..., 1:],
        "risk_intercept": risk[..., 0],
        "policy_intercept": policy[..., 0],
        "alpha": alpha,
        "sigma": parameters[..., -2],
    }


def _groups(draws: Draws, terms: list[str]) -> dict[str, Any]:
    problem = draws.laplace.problem
    variables = named(draws.parameters(), problem.anchored)
    if (width := problem.settings.high - problem.settings.low) > 0:
        variables["prevalence"] = problem.settings.low + width * ndtr(draws.points[:, 0])
    shape, dims = draws.sample.whitened.shape[:2], ("chain", "draw", "term")
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    posterior = {name: (dims[: v.ndim + 1], v.reshape(*shape, *v.shape[1:])) for name, v in variables.items()}
    about = {"method": draws.sample.method, **draws.diagnostics}
    return {
        "posterior": xarray.Dataset(posterior, coords | {"term": terms[1:]}, about),
        "sample_stats": xarray.Dataset({name: (dims[:2], v) for name, v in draws.sample.statistics.items()}, coords),
    }


def to_arviz(draws: Draws, terms: list[str]) -> xarray.DataTree:
    return xarray.DataTree.from_dict(_groups(draws, terms))


def save(draws: Draws, terms: list[str], path: str | Path) -> None:
    xarray.DataTree.from_dict(_groups(draws, terms)).to_netcdf(path, engine="h5netcdf")

"""The posterior that the kernel computes, written out in PyMC: to read, to check against, and to extend."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from riskmodels.selective.density import log_density, unobservable
from riskmodels.selective.laplace import Laplace
from riskmodels.selective.quadrature import quadrature
from riskmodels.selective.terms import Terms

NEWTON_STEPS = 5
SPARE_STEEPNESS = 1.5


def build(laplace: Laplace, terms: Terms) -> pm.Model:
    problem, settings = laplace.problem, laplace.problem.settings
    size, free = len(problem.matrix), problem.prior > 0
    X, (outcome, decision, weight) = problem.matrix.T.astype(float), problem.rows
    link = pm.math.invprobit if settings.probit else pm.math.sigmoid
    # A graph has a fixed number of nodes, so it takes more than the mode needs.
    at_mode = SPARE_STEEPNESS * log_density(laplace.mode, problem)[2][-2:]
    nodes, masses = quadrature(at_mode[0], at_mode[1], settings.probit > 0, settings.uniform > 0)
    names = [f"{part}: {term}" for part in ("risk", "decision") for term in terms.table.index]
    names += ["unobservable: first", "unobservable: second"]
    with pm.Model(coords={"term": list(terms.table.index[1:]), "coordinate": np.array(names)[free]}) as model:
        sampled = pm.Normal("marginal", 0, problem.prior[free], dims="coordinate")
        point = pt.set_subtensor(pt.zeros(len(free))[np.flatnonzero(free)], sampled)
        risk_stretch, decision_stretch, response, sigma, loading = unobservable.py_func(point[-2], point[-1], settings)
        alpha = pm.Deterministic("alpha", loading / sigma)
        pm.Deterministic("sigma", sigma)
        risk_coef = pm.Deterministic("risk_coef", risk_stretch * point[1:size], dims="term")
        decision_coef = decision_stretch * (point[size:-2] + problem.anchored * response * point[:size])
        pm.Deterministic("policy_coef", decision_coef[1:] - alpha * risk_coef, dims="term")

        risk = pt.dot(X[:, 1:], risk_coef)[:, None] + sigma * nodes
        intercept = risk_stretch * point[0]
        if not np.isnan(settings.low):
            prevalence = settings.low + (settings.high - settings.low) * pm.math.invprobit(point[0])
            shares = np.outer(weight / weight.sum(), masses)
            intercept = _solve(risk, shares, pm.Deterministic("prevalence", prevalence), settings.probit > 0)
        case = link(pm.Deterministic("risk_intercept", intercept) + risk)
        test = link(pt.dot(X, decision_coef)[:, None] + loading * nodes)

        test = pt.where(decision[:, None] == 0, 1.0, test)
        chance_of_test = pt.dot(test, masses)
        _observe("tested", chance_of_test, decision, weight)
        _observe("outcome", pt.dot(case * test, masses) / chance_of_test, outcome, weight)
    return model


def _observe(name: str, chance: Any, target: np.ndarray, weight: np.ndarray) -> None:
    rows = np.flatnonzero(target)
    if len(rows) == 0:
        return
    observed = (target[rows] > 0).astype(int)
    variable = pm.Bernoulli(name, chance[rows].clip(1e-300, 1 - 1e-16), observed=observed)
    if (weight != 1).any():
        pm.Potential(f"{name}_weights", (weight[rows] - 1) * pm.logp(variable, observed))


def _solve(risk: Any, shares: np.ndarray, prevalence: Any, probit: bool) -> Any:
    """The intercept that gives the prevalence, by Newton's method on the log-odds of the mean risk."""

    def improve(intercept: Any, risk: Any, prevalence: Any) -> Any:
        index = intercept + risk
        chance = pm.math.invprobit(index) if probit else pm.math.sigmoid(index)
        slope = pt.exp(-(index**2) / 2) / np.sqrt(2 * np.pi) if probit else chance * (1 - chance)
        mean = (shares * chance).sum()
        return (
            intercept + (pm.math.logit(prevalence) - pm.math.logit(mean)) * mean * (1 - mean) / (shares * slope).sum()
        )

    # The solution's derivative comes from the last step alone, so the steps before it need none.
    intercept = pt.zeros(())
    for _ in range(NEWTON_STEPS):
        intercept = improve(intercept, risk, prevalence)
    return improve(pytensor.gradient.disconnected_grad(intercept), risk, prevalence)

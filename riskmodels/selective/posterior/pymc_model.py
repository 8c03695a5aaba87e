"""The posterior as a PyMC model over the compiled kernel: what NUTS samples, and what users extend."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Op

from riskmodels.selective.parameters import Parameters
from riskmodels.selective.posterior.density import Problem, evaluate, log_density
from riskmodels.selective.posterior.export import named


def build(problem: Problem, terms: Sequence[str] = ()) -> pm.Model:
    """`terms` names the lines of the problem's matrix, which are else numbered."""
    terms = list(terms or map(str, range(len(problem.matrix))))
    settings, free = problem.settings, problem.prior > 0
    outcome, decision, _ = problem.rows
    decided, known = decision != 0, outcome != 0

    def simulate(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Each row's decision, and its outcome given the decision that was really made."""
        at = Parameters(values.ravel(), settings.probit > 0, settings.uniform > 0)
        risk, test = at.risk_coef @ problem.matrix, at.decision_coef @ problem.matrix
        case = at.risk_given(risk, test, np.where(decided, decision > 0, np.nan))
        return rng.binomial(1, at.testing(test)[decided].clip(0, 1)), rng.binomial(1, case[known].clip(0, 1))

    names = [f"{part}: {term}" for part in ("risk", "decision") for term in terms]
    names += ["unobservable: first", "unobservable: second"]
    with pm.Model(coords={"term": terms[1:], "coordinate": np.array(names)[free]}) as model:
        marginal = pm.Normal("marginal", 0, problem.prior[free], dims="coordinate")
        log_likelihood, _, parameters = cast(list[Any], Kernel(problem)(marginal))
        for name, value in named(parameters, problem.anchored).items():
            pm.Deterministic(name, value, dims="term" if value.ndim else None)
        if not np.isnan(settings.low):
            place = pm.math.invprobit(marginal[0])
            pm.Deterministic("prevalence", settings.low + (settings.high - settings.low) * place)
        # One pass over the rows gives the joint likelihood of both variables, and "outcome" carries all of it.
        for i, (name, target, share) in enumerate([("tested", decision[decided], 0), ("outcome", outcome[known], 1)]):
            pm.CustomDist(
                name,
                share * log_likelihood,
                parameters,
                logp=lambda _, part, __: part.squeeze(),
                random=lambda _, values, rng, size, i=i: simulate(values, rng)[i],
                signature="(),(p)->()",
                dtype="int64",
                observed=(target > 0).astype(int),
            )
    return model


class Kernel(Op):
    """From the free coordinates to the log-likelihood, its gradient and the parameters."""

    itypes, otypes = [pt.dvector], [pt.dscalar, pt.dvector, pt.dvector]

    def __init__(self, problem: Problem) -> None:
        self.problem, self.free = problem, np.flatnonzero(problem.prior)
        self.without_prior = problem._replace(prior=np.zeros(len(problem.prior)))

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        point = np.zeros(len(self.problem.prior))
        point[self.free] = inputs[0]
        value, gradient, parameters = log_density(point, self.without_prior)
        outputs[0][0], outputs[1][0], outputs[2][0] = np.array(value), gradient[self.free], parameters

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        slopes = outputs[1], None, _Jacobian(self.problem)(*inputs)
        used = [i for i in (0, 2) if not isinstance(cotangents[i].type, DisconnectedType)]
        return [pt.add(*(pt.dot(slopes[i], cotangents[i]) for i in used))]

    L_op: Any = pullback  # Its name before PyTensor 3.


class _Jacobian(Kernel):
    """Of the parameters, by central differences. It runs only where a user's extension reads them."""

    otypes = [pt.dmatrix]

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        step, axes = 1e-3, np.eye(len(self.problem.prior))[self.free]
        above, below = (evaluate(inputs[0] @ axes + side * axes, self.problem)[2] for side in (step, -step))
        outputs[0][0] = (above - below) / (2 * step)

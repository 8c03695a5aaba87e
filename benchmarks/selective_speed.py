"""The selection model's speed beside plain PyMC with nutpie, and how it grows with the rows."""

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from scipy.special import roots_hermitenorm

from benchmarks.harness import peak_gigabytes, report, timed
from riskmodels import SelectiveRiskModel
from riskmodels.simulate import simulate_testing

ANCHORS = ["x0", "x1", "x2"]
NODES = 12


def plain_model(past):
    """The same likelihood in the paper's parameters and priors, with the unobservable integrated out."""
    X, tested = past.X.to_numpy(), past.tested
    nodes, weights = roots_hermitenorm(NODES)
    with pm.Model() as model:
        intercepts = pm.Normal("intercepts", 0, 3, shape=2)
        risk_coef = pm.Normal("risk_coef", 0, 3, shape=X.shape[1])
        policy_coef = pm.Normal("policy_coef", 0, 3, shape=X.shape[1] - len(ANCHORS))
        alpha, sigma = pm.Normal("alpha", 0, 3, initval=1), pm.HalfNormal("sigma", 3)
        risk = (intercepts[0] + X @ risk_coef)[:, None] + sigma * nodes
        test = pm.math.sigmoid(alpha * risk + (intercepts[1] + X[:, len(ANCHORS) :] @ policy_coef)[:, None])
        chance = test @ (weights / weights.sum())
        both = (test * pm.math.sigmoid(risk)) @ (weights / weights.sum())
        pm.Bernoulli("tested", chance, observed=tested.astype(int))
        pm.Bernoulli("outcome", (both / chance)[np.flatnonzero(tested)], observed=past.outcome[tested].astype(int))
    return model


def least_ess(trace):
    ess = az.ess(trace, var_names=["risk_coef", "alpha", "sigma"])
    free_policy = az.ess(trace, var_names=["policy_coef"])["policy_coef"].values[-2:]
    return min(free_policy.min(), *(ess[name].values.min() for name in ("risk_coef", "alpha", "sigma")))


def against_plain():
    """Ours is the whole fit; the peer's is sampling alone. Neither includes compiling."""
    past = simulate_testing(5000, policy_coef=(0, 0, 0, -0.3, 0.3), random_state=0)
    model = SelectiveRiskModel(anchors=ANCHORS, random_state=0)
    model.fit(past.X[:1000], past.y[:1000])
    ours = timed(lambda: model.fit(past.X, past.y).posterior_)
    compiled = nutpie.compile_pymc_model(plain_model(past))
    plain = timed(nutpie.sample, compiled, chains=1, tune=150, draws=300, cores=1, seed=0, progress_bar=False)
    rates = [least_ess(run.value) / run.cpu for run in (ours, plain)]
    report("Least bulk ESS per CPU second, riskscope", rates[0])
    report("Least bulk ESS per CPU second, plain PyMC with nutpie", rates[1])
    report("Ratio", rates[0] / rates[1], at_least=150)


def growth():
    seconds = []
    for rows in (50_000, 500_000):
        past = simulate_testing(rows, risk_coef=np.resize([0.6, -0.5, 0.3, 0.1, 0, 0], 30), random_state=0)
        model = SelectiveRiskModel(prevalence=past.prevalence, anchors=ANCHORS, random_state=0)
        seconds.append(timed(model.fit, past.X, past.y).cpu)
        report(f"CPU seconds for {rows:,} rows by 30 terms ({model.method_})", seconds[-1])
        report("Reliable", model.reliable_, at_least=1)
    report("Time for ten times the rows", seconds[1] / seconds[0], at_most=12)
    # The large fit takes half the importance draws by default.
    report("The same with equal draws", timed(model.set_params(draws=4000).fit, past.X, past.y).cpu / seconds[0])
    report("Peak gigabytes", peak_gigabytes(), at_most=4)


if __name__ == "__main__":
    against_plain()
    growth()

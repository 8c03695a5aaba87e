"""The compiled posterior against slow, obvious versions and against R."""

import os
import subprocess
import sys

import numpy as np
import pytest
import xarray
from scipy import optimize, stats
from scipy.special import expit, ndtr

from riskmodels import SelectiveRiskModel
from riskmodels.selective.posterior.density import (
    ANCHORED,
    FIXED_ALPHA,
    OPEN,
    Problem,
    Settings,
    evaluate,
    log_density,
    unobservable,
)
from riskmodels.selective.posterior.diagnostics import Sample, of_chains, pareto_smoothed
from riskmodels.selective.posterior.kernel import indices, log_likelihood
from riskmodels.selective.posterior.laplace import find_mode
from riskmodels.selective.quadrature import quadrature
from riskmodels.simulate import simulate_testing
from tests.support.published import sample_selection


def random_problem(probit, uniform, parametrisation, prevalence, rows=600, terms=4):
    rng = np.random.default_rng(0)
    matrix = np.vstack([np.ones(rows), rng.normal(size=(terms - 1, rows))]).astype(np.float32)
    targets = np.vstack([rng.choice([-1.0, 0, 1], (2, rows)), rng.choice([1, 1, 0.5, 0], rows)])
    anchored = (np.arange(terms) == 1) * float(parametrisation == ANCHORED)
    settings = Settings(*map(float, (probit, uniform, parametrisation, -1.3, *prevalence, 0)))
    return Problem(matrix, targets, anchored, np.full(2 * terms + 2, 2.0), settings), rng.normal(0, 0.6, 2 * terms + 2)


def obvious_log_density(point, problem):
    matrix, (outcome, decision, weight), anchored, prior, settings = problem
    link = ndtr if settings.probit else expit
    risk_stretch, decision_stretch, _, sigma, loading = unobservable.py_func(point[-2], point[-1], settings)
    risk_coef, decision_coef = risk_stretch * point[: len(matrix)], decision_stretch * point[len(matrix) : -2]
    decision_coef = np.where(anchored, loading / sigma * risk_coef, decision_coef)
    slopes = (risk_coef[1:] @ matrix[1:])[:, None]
    intercept = risk_coef[0]
    if not np.isnan(settings.low):
        z, mass = quadrature(sigma, 0, settings.probit, settings.uniform)
        prevalence = settings.low + (settings.high - settings.low) * ndtr(point[0])
        intercept = optimize.brentq(
            lambda c: np.average(link(c + slopes + sigma * z) @ mass, weights=weight) - prevalence, -30, 30, xtol=1e-14
        )
    z, mass = quadrature(sigma, loading, settings.probit, settings.uniform)
    of_outcome = link(outcome[:, None] * (intercept + slopes + sigma * z)) ** np.abs(outcome[:, None])
    of_decision = link(decision[:, None] * ((decision_coef @ matrix)[:, None] + loading * z)) ** np.abs(
        decision[:, None]
    )
    return weight @ np.log((of_outcome * of_decision) @ mass) - ((point / prior) ** 2).sum() / 2


@pytest.mark.parametrize("prevalence", [(np.nan, np.nan), (0.3, 0.3), (0.01, 0.2)])
@pytest.mark.parametrize("parametrisation", [ANCHORED, OPEN, FIXED_ALPHA])
@pytest.mark.parametrize(("probit", "uniform"), [(0, 0), (0, 1), (1, 0)])
def test_value_and_gradient_equal_the_obvious_version(probit, uniform, parametrisation, prevalence):
    problem, point = random_problem(probit, uniform, parametrisation, prevalence)
    value, gradient, _ = log_density(point, problem)
    steps = 1e-5 * np.eye(len(point))
    slopes = [(obvious_log_density(point + h, problem) - obvious_log_density(point - h, problem)) / 2e-5 for h in steps]
    assert value == pytest.approx(obvious_log_density(point, problem), abs=1e-4)
    assert gradient == pytest.approx(slopes, rel=1e-4, abs=2e-3)


@pytest.mark.parametrize("steepness", [0.5, 3], ids=["ordinary", "products underflow"])
def test_a_long_unweighted_table_equals_the_obvious_version_singly_and_in_batches(steepness):
    problem, point = random_problem(0, 0, ANCHORED, (0.2, 0.4), rows=9001, terms=7)
    problem.rows[2] = 1
    point[1:7] *= steepness
    points = point + np.random.default_rng(1).normal(0, 0.1, (19, len(point)))
    singly = [np.array(part) for part in zip(*(log_density(each, problem) for each in points), strict=True)]
    assert singly[0][0] == pytest.approx(obvious_log_density(points[0], problem), rel=1e-5)
    for batched, single in zip(evaluate(points, problem, slopes=True), singly, strict=True):
        assert batched == pytest.approx(single, rel=1e-4, abs=0.02)


@pytest.mark.parametrize("uniform", [False, True])
@pytest.mark.parametrize("sigma", [0.4, 0.99, 1.49, 3, 7])
def test_quadrature_matches_a_fine_grid(sigma, uniform):
    fine = (np.arange(4000) + 0.5) / 4000
    fine = np.sqrt(3) * (2 * fine - 1) if uniform else stats.norm.ppf(fine)
    nodes, masses = quadrature(sigma, sigma, False, uniform)
    index = np.linspace(-4, 4, 17)[:, None]
    expected = (expit(index + sigma * fine) * expit(1 - sigma * fine)).mean(axis=1)
    assert (expit(index + sigma * nodes) * expit(1 - sigma * nodes)) @ masses == pytest.approx(expected, abs=5e-4)


def test_probit_agrees_with_r_sample_selection():
    table = sample_selection()
    X = table[["xs", "xo"]]
    model = SelectiveRiskModel(decision_only=["xs"], risk_only=["xo"], link="probit", curves=False, method="quick")
    study = model.fit(X, table["yo"]).study_
    problem = study.problem(None, ())
    flat = problem._replace(prior=problem.prior * np.r_[np.full(len(problem.prior) - 1, 100), 1])
    mode = find_mode(flat, study.gram, model.draws_.laplace.mode).mode
    parameters = log_density(mode, flat)[2]
    sigma, loading = parameters[-2:]
    on_risk, on_decision = parameters[:3] / np.hypot(1, sigma), parameters[3:6] / np.hypot(1, loading)

    def unscaled(coef):
        slopes = coef[1:] / X.std(ddof=0)
        return coef[0] - slopes @ X.mean(), slopes.sum()

    likelihood = log_likelihood(
        *indices(study.matrix, parameters[:3], parameters[3:6]), study.rows, sigma, loading, True, False
    )[0]
    assert unscaled(on_decision) == pytest.approx((-0.122, 3.329), abs=0.003)
    assert unscaled(on_risk) == pytest.approx((-1.055, 1.987), abs=0.003)
    assert sigma * loading / np.hypot(1, sigma) / np.hypot(1, loading) == pytest.approx(0.817, abs=0.003)
    assert likelihood == pytest.approx(-398.19, abs=0.01)


@pytest.mark.parametrize(("spread", "least", "most"), [(1.05, -0.2, 0.4), (4, 0.7, 1.3)])
def test_k_hat_tells_a_good_proposal_from_a_bad_one(spread, least, most):
    proposal = np.random.default_rng(0).standard_normal(20_000)
    log_ratios = proposal**2 * (1 - spread**-2) / 2
    log_ratios[:3] = np.nan, -np.inf, -1e9
    weights, found = pareto_smoothed(log_ratios)
    assert least < found["k_hat"] < most and found["k_hat_limit"] == 0.7
    assert weights.sum() == pytest.approx(1) and weights[:3].sum() < 1e-100
    assert weights @ proposal**2 > 1.05
    assert pareto_smoothed(log_ratios[:100])[1]["k_hat_limit"] == 0.5


def test_one_stray_chain_in_one_coordinate_is_doubted():
    draws = np.random.default_rng(0).normal(size=(4, 500, 3))
    assert Sample("nuts", draws, {}, of_chains(draws)).doubts == []
    draws[0, :, 2] += 0.4
    assert "chains disagree (R-hat 1.01" in Sample("nuts", draws, {}, of_chains(draws)).doubts[0]


@pytest.fixture
def interpreted():
    """Compiling a graph takes far longer than interpreting it a few times."""
    import pytensor

    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def small_fit(prevalence):
    past = simulate_testing(150, random_state=0)
    model = SelectiveRiskModel(prevalence=prevalence, anchors=["x0"], method="quick", random_state=0)
    return model.fit(past.X[["x0", "x1"]], past.y)


def test_the_pymc_model_is_the_same_posterior(interpreted):
    fitted = small_fit(prevalence=(0.25, 0.3))
    problem, model = fitted.draws_.laplace.problem, fitted.model_
    logp, dlogp, free = model.compile_logp(), model.compile_dlogp(), problem.prior > 0
    points, scale = fitted.draws_.points[:5], np.where(free, problem.prior, 1)
    gaps = [logp({"marginal": at[free]}) - obvious_log_density(at, problem._replace(prior=scale)) for at in points]
    assert np.ptp(gaps) < 0.01
    assert dlogp({"marginal": points[0, free]}) == pytest.approx(log_density(points[0], problem)[1][free])


def test_an_extension_that_reads_the_parameters_has_the_right_gradient(interpreted):
    import pymc as pm

    fitted = small_fit(prevalence=0.28)
    with fitted.model_ as model:
        pm.Normal("expert", model["risk_coef"][1] + model["risk_intercept"], 0.1, observed=-1)
    logp, at = model.compile_logp(), fitted.draws_.points[0, fitted.draws_.laplace.problem.prior > 0]
    slopes = [(logp({"marginal": at + h}) - logp({"marginal": at - h})) / 2e-4 for h in 1e-4 * np.eye(len(at))]
    assert model.compile_dlogp()({"marginal": at}) == pytest.approx(slopes, rel=0.01, abs=0.05)


def test_pymc_samples_the_model_and_its_prior(interpreted):
    import pymc as pm

    with small_fit(prevalence=None).model_:
        prior = pm.sample_prior_predictive(5, random_seed=0)
        trace = pm.sample(5, tune=5, chains=1, step=pm.NUTS(max_treedepth=2, early_max_treedepth=2), random_seed=0)
    assert prior["prior_predictive"]["tested"].shape == (1, 5, 150)
    assert np.isfinite(trace["posterior"]["policy_coef"].values).all()


def test_predictions_from_the_posterior_look_like_the_table(interpreted):
    import pymc as pm

    fitted = small_fit(prevalence=0.28)
    points = fitted.draws_.points[:100, fitted.draws_.laplace.problem.prior > 0]
    coords = {"chain": [0], "draw": range(100), "coordinate": list(fitted.model_.coords["coordinate"])}
    trace = xarray.Dataset({"marginal": (list(coords), points[None])}, coords)
    drawn = pm.sample_posterior_predictive(trace, fitted.model_, random_seed=0, progressbar=False)
    for name in ("tested", "outcome"):
        chance, seen = drawn["posterior_predictive"][name].values[0].mean(axis=0), drawn["observed_data"][name].values
        assert chance.mean() == pytest.approx(seen.mean(), abs=0.06) and np.corrcoef(chance, seen)[0, 1] > 0.3


def test_a_second_process_samples_through_pymc_and_compiles_nothing(tmp_path):
    past = simulate_testing(300, random_state=0)
    SelectiveRiskModel(anchors=["x0"], draws=400, random_state=0).fit(past.X, past.y, groups=np.arange(300) // 2)
    script = """
import arviz  # It compiles a helper of its own when it is imported.
from numba.core import event
with event.install_recorder("numba:run_pass") as passes:
    import numpy as np, sys
    from riskmodels import SelectiveRiskModel
    from riskmodels.simulate import simulate_testing
    past = simulate_testing(300, random_state=1)
    SelectiveRiskModel(prevalence=0.28, anchors=["x0"], draws=400).fit(past.X, past.y, groups=np.arange(300) // 2)
print(len(passes.buffer), "pymc" in sys.modules)
"""
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["0", "True"] and not list(tmp_path.rglob("*.so"))


def test_draws_do_not_depend_on_what_a_process_compiled_or_ran_before(tmp_path):
    past = simulate_testing(300, random_state=0)
    here = SelectiveRiskModel(prevalence=0.28, anchors=["x0"], draws=400, random_state=0).fit(past.X, past.y)
    script = f"""
import numba, numpy as np
numba.njit(fastmath=True)(lambda x: max(x, 1.0) ** 2)(1.5)
from riskmodels import SelectiveRiskModel
from riskmodels.selective.posterior import kernel
from riskmodels.simulate import simulate_testing
kernel.log_likelihood(np.zeros(9), np.zeros(9), np.ones((3, 9)), 1.0, 1.0, False, False)
past = simulate_testing(300, random_state=0)
model = SelectiveRiskModel(prevalence=0.28, anchors=["x0"], draws=400, random_state=0).fit(past.X, past.y)
np.save({str(tmp_path / "points.npy")!r}, model.draws_.points)
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
    assert np.array_equal(np.load(tmp_path / "points.npy"), here.draws_.points)

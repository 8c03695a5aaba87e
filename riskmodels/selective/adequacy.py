"""Signs that the model cannot be believed on a table, however well it was sampled."""

import numpy as np
from sklearn.metrics import roc_auc_score

from riskmodels.selective.parameters import Parameters
from riskmodels.selective.posterior.density import log_density
from riskmodels.selective.posterior.kernel import indices, log_likelihood
from riskmodels.selective.posterior.laplace import Laplace
from riskmodels.selective.study import Study

SEPARATING_AUC = 0.995  # Hardly a row is then out of order, and only the prior keeps the coefficients finite.
MIN_ENTITIES = 20  # With fewer clusters the sandwich covariance is too uncertain, even on Student's t.
MISFIT_DEVIATIONS = 4.0  # A score this far out does not come by chance.
MISFIT_SHARE = 0.03  # In log-odds of the intercept. On a large table, less would be significant but harmless.
MISFIT_PER_INTERACTION = 0.75
"""What is added to that for each unit of `Study.interactions`. In the trial's design tables, where decisions interact,
what decision-makers saw is far from normal too, and an honest prevalence missed by up to 0.6 a unit."""


def misfits(study: Study, laplace: Laplace) -> list[str]:
    """Judged at the mode, so that no effort is spent on sampling well what cannot be believed."""
    mode = Parameters(log_density(laplace.mode, laplace.problem)[2], study.probit, study.uniform)
    risk, decision = indices(study.matrix, mode.risk_coef, mode.decision_coef)
    found = [
        _separation(study, "outcome", risk, study.rows[0], mode.risk_coef),
        _separation(study, "decision", decision, study.rows[1], mode.decision_coef),
    ]
    if not np.isnan(laplace.problem.settings.low) and not any(found):
        found.append(_conflict(study, mode, risk, decision))
    if study.entities is not None and (count := study.entities.max() + 1) < MIN_ENTITIES:
        found.append(f"The rows come from only {count} entities, too few to tell chance from a pattern.")
    return [misfit for misfit in found if misfit]


def _separation(study: Study, what: str, index: np.ndarray, target: np.ndarray, coef: np.ndarray) -> str | None:
    known = target != 0
    target, index, weight = target[known], index[known], study.rows[2, known] if study.weighted else None
    if len(np.unique(target)) < 2 or roc_auc_score(target, index, sample_weight=weight) < SEPARATING_AUC:
        return None
    strongest = study.terms.table["feature"].iloc[1 + np.argmax((coef**2 * np.diag(study.gram))[1:])]
    return (
        f'The features separate the {what} almost perfectly, above all "{strongest}", so their effects have no finite '
        f"size. If it is a fixed rule or is recorded after the {what}, leave it out."
    )


def _conflict(study: Study, mode: Parameters, risk: np.ndarray, decision: np.ndarray) -> str | None:
    """A free intercept would reproduce the number of cases found. One that the prevalence holds may fail to."""
    sigma, loading = mode.values[-2:]
    by_intercept = log_likelihood(risk, decision, study.rows, sigma, loading, study.probit, study.uniform)[1][0]
    # A row's score carries its weight, which the variance counts twice and the information once.
    score, squares, weight = by_intercept.sum(), by_intercept**2, study.rows[2]
    information = (squares[weight > 0] / weight[weight > 0]).sum()
    if abs(score) < max(MISFIT_DEVIATIONS * np.sqrt(squares.sum()), MISFIT_SHARE * information):
        return None
    # Asked last, since only a conflict is worth the cost of the trees to a fit that only predicts.
    if abs(score) < (MISFIT_SHARE + MISFIT_PER_INTERACTION * study.interactions) * information:
        return None
    return (
        f"The prevalence conflicts with the outcomes of the tested and the other constraints: it looks too "
        f"{'low' if score > 0 else 'high'}. Check it, or give a range."
    )

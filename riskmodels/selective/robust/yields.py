"""The yield test: at an equal chance of a test, does a group still predict the outcome among the tested?

Decisions that follow the risk make the yield a function of that chance alone, whatever the distribution of what
decision-makers saw, as long as it is alike for everyone. The anchors trace the function, and all other terms are held
equal. No prevalence is needed.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from riskmodels.selective.curves import Curve
from riskmodels.selective.robust.regression import Regression

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel

STEP = 1e-3  # In log-odds, for the slope of the yield.
COLUMNS = ["excess", "error", "slope", "slope_error"]


def yield_tests(model: SelectiveRiskModel) -> pd.DataFrame:
    """A row for each sensitive group among `contrasts_` that is no anchor, against the rest of its column.

    `excess` is its log-odds of the outcome among the tested, beyond what their chance of a test implies. `slope` is the
    share by which its decisions follow the features more steeply: they do so less where decision-makers know more.
    Each has its standard error.
    """
    study, contrasts = model.study_, model.contrasts_
    groups = [place for place in contrasts.members if contrasts.table["feature"][place] not in model.anchors_]
    if not groups:
        return pd.DataFrame(columns=COLUMNS, dtype=float)
    propensity = study.propensity
    decisions, entities = propensity.regression(study), propensity.entities(study)
    outcome = study.rows[0, propensity.rows]
    known, held = outcome != 0, ~study.anchored(model.anchors_) & ~study.idle
    if len(np.unique(outcome[known])) < 2:
        return pd.DataFrame(np.nan, groups, COLUMNS)
    shape, shape_slopes = _spline(decisions.index[known], decisions.weight[known])
    free = np.r_[held[~study.idle], np.ones(propensity.boosted.shape[1], dtype=bool)]
    terms = np.column_stack([decisions.terms[np.ix_(known, free)], shape])
    outcomes = Regression.fit(terms, outcome[known] > 0, decisions.weight[known])
    steepness = shape_slopes @ outcomes.coef[free.sum() :]
    bent = np.column_stack([decisions.terms, _spline(decisions.index, decisions.weight)[0][:, 1:]])
    bent_decisions = Regression.fit(bent, decisions.target, decisions.weight)

    found = []
    for place in groups:
        contrast = np.pad(contrasts.weights[place, held], (0, terms.shape[1] - held.sum()))
        by_outcome = terms @ (outcomes.covariance @ contrast)
        # The chance of a test is itself an estimate, whose error carries over (Murphy and Topel, 1985).
        carried = (by_outcome * outcomes.curvature * steepness) @ decisions.terms[known]
        by_decision = decisions.terms @ (decisions.covariance @ carried)
        variance = outcomes.variance(by_outcome, entities[known]) + decisions.variance(by_decision, entities)
        inside = contrasts.members[place][propensity.rows]
        slope = bent_decisions.score_test(inside * decisions.index, entities)
        found.append((contrast @ outcomes.coef, np.sqrt(variance), *slope))
    return pd.DataFrame(found, groups, COLUMNS)


def _spline(index: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index and its bends, and their slopes."""
    curve = Curve.fit(0, index, weight)
    here, beyond = (np.column_stack([at, curve.matrix(at)] if curve else [at]) for at in (index, index + STEP))
    return here, (beyond - here) / STEP

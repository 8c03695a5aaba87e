"""The SCAFF forest, at a range of θ."""

import pandas as pd

from audits.fairness.frontier import put_forward, sample_with_groups
from audits.training import Fit, Training
from riskmodels.folds import assign_folds
from riskmodels.metrics.parity import trade_off_point
from riskmodels.scaff import ScaffForestClassifier

# Closest together just above a half, where the trade-off is steepest.
THETAS = [0.1, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9]


def fit(training: Training) -> Fit:
    sample = sample_with_groups(training)
    held = assign_folds(sample.y, 4, groups=sample.groups, random_state=training.seed) == 0
    X, y, weight, sensitive, groups = sample.X, sample.y, sample.weight, sample.sensitive, sample.groups
    forests = ScaffForestClassifier(random_state=training.seed).fit_each(
        THETAS, X[~held], y[~held], weight[~held], sensitive_features=sensitive[~held], groups=groups[~held]
    )
    points = pd.DataFrame(
        trade_off_point(forest.predict_proba(X[held])[:, 1], y[held], weight[held], sensitive[held], groups[held])
        for forest in forests
    )

    def calibrated(theta: float) -> ScaffForestClassifier:
        return forests[THETAS.index(theta)].calibrate(X[held], y[held], weight[held])

    return put_forward(training, points.assign(theta=THETAS), "theta", calibrated)

"""The SCAFF forest, at a range of θ."""

from dataclasses import replace

import numpy as np
import pandas as pd

from audits.training.frontier import put_forward, sample_with_groups
from audits.training.samples import Fit, Sample, Training
from riskmodels.folds import assign_folds
from riskmodels.metrics.parity import trade_off_point
from riskmodels.scaff import ScaffForestClassifier

# Closest together just above a half, where the trade-off is steepest.
THETAS = [0.1, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9]
ROWS_PER_TREE = 100_000  # A shallow tree learns nothing more from further rows.


def fit(training: Training) -> Fit:
    sample = sample_with_groups(training)
    in_fold = assign_folds(sample.y, 4, groups=sample.groups, random_state=training.seed) == 0
    rest, held = _rows(sample, ~in_fold), _rows(sample, in_fold)
    forests = ScaffForestClassifier(max_samples=ROWS_PER_TREE, random_state=training.seed).fit_each(
        THETAS, rest.X, rest.y, rest.weight, sensitive_features=rest.sensitive, groups=rest.groups
    )
    points = pd.DataFrame(
        trade_off_point(forest.predict_proba(held.X)[:, 1], held.y, held.weight, held.sensitive, held.groups)
        for forest in forests
    )

    def calibrated(theta: float) -> ScaffForestClassifier:
        return forests[THETAS.index(theta)].calibrate(held.X, held.y, held.weight)

    best = put_forward(training, points.assign(theta=THETAS), "theta", calibrated)
    sampled = {"rows_per_tree": ROWS_PER_TREE} if len(rest.y) > ROWS_PER_TREE else {}
    return replace(best, settings=best.settings | sampled)


def _rows(sample: Sample, kept: np.ndarray) -> Sample:
    return Sample(sample.X[kept], sample.y[kept], sample.weight[kept], sample.groups[kept], sample.sensitive[kept])

"""Boosting with a penalty on the gap between groups' scores."""

from audits.training.frontier import put_forward, sample_with_groups
from audits.training.samples import Fit, Training
from riskmodels.fair_boost import FairBoostClassifier


def fit(training: Training) -> Fit:
    sample = sample_with_groups(training)
    model = FairBoostClassifier(monotone=training.monotone, random_state=training.seed)
    model.fit(sample.X, sample.y, sample.weight, sensitive_features=sample.sensitive, groups=sample.groups)
    return put_forward(training, model.path_, "penalty", model.at)

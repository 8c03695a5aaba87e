"""The candidate that gives less weight to outcomes that look wrong. It learns from observed outcomes alone."""

from audits.training.samples import Fit, Training
from riskmodels import DenoisedClassifier


def fit(training: Training) -> Fit:
    sample = training.observed
    model = DenoisedClassifier(monotone=training.monotone, random_state=training.seed).fit(
        sample.X, sample.y, sample.weight, groups=sample.groups
    )
    return Fit(model, {"trees": model.booster_.num_trees(), "weighting": model.weighting})

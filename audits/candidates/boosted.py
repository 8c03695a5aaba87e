"""The plain candidate, which learns from observed outcomes alone."""

from audits.training.samples import Fit, Training
from riskmodels import BoostedClassifier


def fit(training: Training) -> Fit:
    sample = training.observed
    model = BoostedClassifier(monotone=training.monotone, random_state=training.seed).fit(
        sample.X, sample.y, sample.weight, groups=sample.groups
    )
    return Fit(model, {"trees": model.booster_.num_trees()})

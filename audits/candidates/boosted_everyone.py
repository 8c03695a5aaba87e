"""Boosted trees for everyone: they also learn from the risks that the selection model gives the untested."""

from audits.results import Skip
from audits.training.samples import Fit, Training
from riskmodels import BoostedClassifier


def fit(training: Training) -> Fit:
    if training.selection is None:
        raise Skip("It needs a fitted selection model, and so a table in which some rows were tested and others not.")
    sample = training.everyone
    model = BoostedClassifier(monotone=training.monotone, random_state=training.seed).fit(
        sample.X, sample.y, sample.weight, groups=sample.groups
    )
    return Fit(model, {"trees": model.booster_.num_trees()})

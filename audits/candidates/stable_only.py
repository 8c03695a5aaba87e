"""The stable features alone: what counterfactual features must improve on."""

from audits.training.samples import Fit, Training
from audits.training.shift_roles import shift_roles
from riskmodels import BoostedClassifier


def fit(training: Training) -> Fit:
    stable, _ = shift_roles(training.records)
    sample = training.everyone
    model = BoostedClassifier(monotone=training.monotone, random_state=training.seed)
    model.fit(sample.X[stable], sample.y, sample.weight, groups=sample.groups)
    return Fit(model, {"trees": model.booster_.num_trees(), "stable": ", ".join(stable)})

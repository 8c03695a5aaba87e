"""A logistic regression that gives its expected prediction where values are missing."""

from audits.training.samples import Fit, Training
from riskmodels import ConformantClassifier


def fit(training: Training) -> Fit:
    sample = training.everyone
    model = ConformantClassifier(random_state=training.seed)
    model.fit(sample.X, sample.y, sample.weight, groups=sample.groups)
    return Fit(model, {"components": model.n_components_})

"""The stable features, and what the proxies say about them."""

from audits.training.samples import Fit, Training
from audits.training.shift_roles import shift_roles
from riskmodels import CounterfactualClassifier


def fit(training: Training) -> Fit:
    stable, proxies = shift_roles(training.records)
    sample = training.everyone
    model = CounterfactualClassifier(stable, proxies, random_state=training.seed)
    model.fit(sample.X[stable + proxies], sample.y, sample.weight, groups=sample.groups)
    return Fit(model, {"form": model.form, "stable": ", ".join(stable), "proxies": ", ".join(proxies)})

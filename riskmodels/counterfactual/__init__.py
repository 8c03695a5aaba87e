"""Features, and a classifier on them, that stay useful when the proxies' relation to the outcome shifts."""

from riskmodels.counterfactual.classifier import CounterfactualClassifier
from riskmodels.counterfactual.features import CounterfactualFeatures

__all__ = ["CounterfactualClassifier", "CounterfactualFeatures"]

"""Fair gradient boosting."""

from riskmodels.fair_boost.classifier import FairBoostClassifier

__all__ = ["FairBoostClassifier"]

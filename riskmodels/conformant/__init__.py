"""Expected predictions of a logistic regression for rows with gaps."""

from riskmodels.conformant.classifier import ConformantClassifier

__all__ = ["ConformantClassifier"]

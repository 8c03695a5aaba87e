"""The fair random forest."""

from riskmodels.scaff.forest import ScaffForestClassifier

__all__ = ["ScaffForestClassifier"]

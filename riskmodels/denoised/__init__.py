"""Boosted trees that give less weight to labels that look wrong."""

from riskmodels.denoised.classifier import DenoisedClassifier

__all__ = ["DenoisedClassifier"]

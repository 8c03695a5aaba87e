"""Crossliers: rows whose values do not fit the category that they declare."""

from riskmodels.crossliers.likeness import UnusableCategory
from riskmodels.crossliers.scores import Crossliers, crosslier_scores

__all__ = ["Crossliers", "UnusableCategory", "crosslier_scores"]

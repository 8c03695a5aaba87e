"""Risk when outcomes are known only for those who were tested.

`terms` and `curves` turn a table into a matrix, `kernel` is the likelihood and `density` the posterior in the
coordinates that `laplace` and `nuts` explore. `inference` picks between those two and judges the result.
"""

from riskmodels.selective.estimator import SelectiveRiskModel

__all__ = ["SelectiveRiskModel"]

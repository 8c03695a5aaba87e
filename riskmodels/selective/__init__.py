"""Risk when outcomes are known only for those who were tested.

`terms` and `curves` turn a table into a matrix, `kernel` is the likelihood and `density` the posterior in the
coordinates that `laplace`, `importance` and `nuts` explore. `inference` picks a method and judges the result.
"""

from riskmodels.selective.estimator import SelectiveRiskModel

__all__ = ["SelectiveRiskModel"]

"""Risk when outcomes are known only for those who were tested.

`terms` and `curves` turn a table into a matrix, `kernel` is the likelihood and `density` the posterior in the
coordinates that `laplace`, `importance` and `nuts` explore. `inference` picks a method and judges the draws, and
`adequacy` the model. `contrasts`, `effects` and `policy` say what the fit means for past decisions.
"""

from riskmodels.selective.estimator import SelectiveRiskModel

__all__ = ["SelectiveRiskModel"]

"""Risk when outcomes are known only for those who were tested.

`terms` and `curves` turn a table into a matrix, `study` puts constraints to it and `posterior` draws from the result.
`adequacy` judges the model, and `contrasts` and `policy` say what the fit means for past decisions.
`robust` holds what does not rest on the model's shape.
"""

from riskmodels.selective.estimator import SelectiveRiskModel

__all__ = ["SelectiveRiskModel"]

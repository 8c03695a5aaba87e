"""The selection model's posterior, and how it is explored.

`kernel` is the likelihood, `density` its parametrisation and `pymc_model` the model. `laplace` finds the mode and
`ridge` the curve through it, along which `nuts` and `importance` draw. `inference` chooses between them.
"""

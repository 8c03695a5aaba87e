"""Rules that integrate over what the decision-maker saw and the table lacks, scaled to mean 0 and variance 1."""

import numpy as np
from scipy.special import roots_hermitenorm, roots_legendre

RUNGS = 25  # They reach a slope of 12.5, beyond any logit that `density.MOST_UNOBSERVED` allows.
RUNGS_PER_UNIT = 2  # Fine enough that a rule has few nodes to spare.
PROBIT_STEEPNESS = 1.7  # The normal distribution function is close to a logistic of this slope.
NEGLIGIBLE_WEIGHT = 1e-8  # Far below the error of a rule.


def _rule(uniform: bool, steepness: float) -> tuple[np.ndarray, np.ndarray]:
    """Enough nodes for logistic curves of this slope, with errors of about 1e-4."""
    if uniform:
        nodes, weights = roots_legendre(int(3 + 2.5 * steepness))
        return nodes * np.sqrt(3), weights / 2
    nodes, weights = roots_hermitenorm(int(4 + 2 * steepness**2))
    kept = weights > NEGLIGIBLE_WEIGHT
    return nodes[kept], weights[kept] / weights[kept].sum()


# The rules lie end to end, since compiled code can hold arrays as constants but not lists.
_RULES = [_rule(uniform, (rung + 1) / RUNGS_PER_UNIT) for uniform in (False, True) for rung in range(RUNGS)]
NODES, WEIGHTS = np.concatenate(_RULES, axis=1)
STARTS = np.cumsum([0] + [len(nodes) for nodes, _ in _RULES])


def quadrature(sigma: float, loading: float, probit: bool, uniform: bool) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights: more of them the further the unobservable moves the risk (`sigma`) or the decision."""
    steepness = max(sigma, abs(loading)) * (PROBIT_STEEPNESS if probit else 1.0)
    rung = int(steepness * RUNGS_PER_UNIT) if steepness * RUNGS_PER_UNIT < RUNGS else RUNGS - 1
    rule = rung + (RUNGS if uniform else 0)
    return NODES[STARTS[rule] : STARTS[rule + 1]], WEIGHTS[STARTS[rule] : STARTS[rule + 1]]

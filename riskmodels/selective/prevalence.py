"""Which prevalences the observed outcomes allow."""

import numpy as np
from scipy.special import betaincinv

from riskmodels.selective.weights import effective

Prevalence = float | tuple[float, float]
ROUNDING = 0.005  # Where every outcome is known, a share stated in whole percent must still pass.
MIN_RANDOM_ROWS = 20  # Fewer give an interval so wide that it constrains nothing.


def possible_range(
    prevalence: Prevalence, outcome: np.ndarray, weight: np.ndarray | None = None
) -> tuple[float, float]:
    """The stated prevalence as a range, cut to what is possible. `outcome` is NaN where unknown."""
    bounds = np.ravel(np.asarray(prevalence, dtype=float))
    if len(bounds) not in (1, 2) or not 0 < bounds[0] <= bounds[-1] < 1:
        raise ValueError(f"A prevalence is a share between 0 and 1, or a range such as [0.06, 0.1], not {prevalence}.")
    low, high = float(bounds[0]), float(bounds[-1])
    least, most = _limits(outcome, weight)
    slack = ROUNDING if least == most else 0.0
    if high < least - slack or low > most + slack:
        raise ValueError(
            f"A prevalence of {low:g}{f' to {high:g}' if high > low else ''} is impossible: {least:.2%} of all rows "
            f"are known to have the outcome, and {most - least:.2%} have no known outcome. Give the share among all "
            f"rows, tested or not, between {least:.4f} and {most:.4f}."
        )
    return min(max(low, least), most), max(min(high, most), least)


def range_from_random(outcome: np.ndarray, random: np.ndarray, weight: np.ndarray) -> tuple[float, float] | None:
    """A wide interval (Jeffreys, 99.9%) from the rows tested at random. Their own likelihood narrows it."""
    drawn = weight * (random & ~np.isnan(outcome))
    if np.count_nonzero(drawn) < MIN_RANDOM_ROWS:
        return None
    cases, others = (effective(drawn) @ (outcome == value) for value in (1, 0))
    low, high = betaincinv(cases + 0.5, others + 0.5, [0.0005, 0.9995]).tolist()
    least, most = _limits(outcome, weight)
    return (max(low, least), min(high, most)) if max(low, least) < min(high, most) else None


def _limits(outcome: np.ndarray, weight: np.ndarray | None) -> tuple[float, float]:
    """The prevalence if no unknown outcome is a case, and if all are."""
    return float(np.average(outcome == 1, weights=weight)), float(np.average(outcome != 0, weights=weight))

"""Which prevalences the observed outcomes allow."""

import numpy as np
from scipy.special import betaincinv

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
    least = float(np.average(outcome == 1, weights=weight))
    most = float(np.average(outcome != 0, weights=weight))
    slack = ROUNDING if least == most else 0.0
    if high < least - slack or low > most + slack:
        raise ValueError(
            f"A prevalence of {low:g}{f' to {high:g}' if high > low else ''} is impossible: {least:.2%} of all rows "
            f"are known to have the outcome, and {most - least:.2%} have no known outcome. Give the share among all "
            f"rows, tested or not, between {least:.4f} and {most:.4f}."
        )
    return min(max(low, least), most), max(min(high, most), least)


def range_from_random(outcome: np.ndarray, random: np.ndarray) -> tuple[float, float] | None:
    """A wide interval (Jeffreys, 99.9%) from the rows tested at random. Their own likelihood narrows it."""
    cases, others = (outcome[random] == 1).sum(), (outcome[random] == 0).sum()
    low, high = betaincinv(cases + 0.5, others + 0.5, [0.0005, 0.9995]).tolist()
    low, high = max(low, float((outcome == 1).mean())), min(high, float((outcome != 0).mean()))
    return (low, high) if cases + others >= MIN_RANDOM_ROWS and low < high else None

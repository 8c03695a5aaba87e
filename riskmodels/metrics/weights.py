"""Statistics of the population that weighted rows stand for. Only the weights' ratios matter, and None means alike."""

from typing import Any

import numpy as np


def as_weights(weight: Any, rows: int) -> np.ndarray:
    return np.ones(rows) if weight is None else np.asarray(weight, dtype=float)


def part(weight: np.ndarray | None, rows: Any) -> np.ndarray | None:
    return None if weight is None else weight[rows]


def effective_size(weight: np.ndarray) -> float:
    """Kish's: how many rows of equal weight would give a mean as precisely."""
    return float(weight.sum() ** 2 / (weight @ weight)) if weight.any() else 0.0


def design_effect(weight: np.ndarray, residual: np.ndarray) -> float:
    """How much the weights inflate the variance of a mean, given each row's `residual` from it.

    Kish's figure is too low where the heavy rows are also the odd ones. The sandwich estimate sees that, but is too
    low where no heavy row happens to be odd. So this is the larger of the two.
    """
    squares = weight * residual**2
    sandwich = (weight @ squares) / squares.sum() if squares.any() else 0.0
    return float(max(sandwich, (weight @ weight) / weight.sum()) / weight.mean())


def as_counts(weight: np.ndarray) -> np.ndarray:
    """In units of the lightest row. Whole numbers come out exact in any unit, so that rounding moves no cut."""
    return (weight / weight.min(where=weight > 0, initial=np.inf)).round(9)


def mass_below(score: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the weight of the rows with a lower score, and of those with the same."""
    ranks = np.unique(score, return_inverse=True)[1]
    mass = np.bincount(ranks, weight)
    return (mass.cumsum() - mass)[ranks], mass[ranks]


def median(values: np.ndarray, weight: np.ndarray | None = None) -> float:
    """As of repeated rows: where exactly half lie on either side of a gap, its middle."""
    if weight is None:
        return float(np.median(values))
    order = np.argsort(values)
    through = np.cumsum(weight[order]) / weight.sum()
    # Allows for the rounding of the sum.
    return float(values[order[through.searchsorted([0.5 - 1e-12, 0.5 + 1e-12])]].mean())
